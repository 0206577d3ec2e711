"""The contract under which each product's rows were released, and the versions that owners have approved."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, exists, func, select

from tidegate.project.contracts.tables import Table
from tidegate.project.project import Project
from tidegate.storage.context import project_named
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.query_cache import cached_query, in_scope
from tidegate.storage.ledger.types import ReleaseKind
from tidegate.storage.records import releases

# The kind of a journal entry, which the version follows.
APPROVED = "approved version "
# A digest names one project for good, and reading one is slow.
_projects: dict[str, Project] = {}


@dataclass(frozen=True)
class PublishedContract:
    table: Table
    project: Project


@cached_query
def read(tx: Connection, release: int | None = None) -> dict[str, PublishedContract]:
    """Go by the newest release whose rows readers still have, so a rollback brings an earlier contract back."""
    changes, made = schema.changes.c, schema.releases.c
    withdrawn = [each.version.id for each in releases.withdrawn(tx, release).values()]
    published = select(schema.published.c.version_id).where(*in_scope(tx, schema.published.c.product))
    held: ColumnElement[bool] = changes.version_id.in_(published)
    if release:
        then, later = schema.changes.alias().c, schema.changes.alias().c
        since = (later.release_id > then.release_id) & (later.release_id <= release)
        replaced = exists().where(later.product == then.product, later.partition == then.partition, since)
        standing = select(then.version_id).where(then.release_id <= release, ~replaced)
        held = changes.version_id.in_(standing) & (made.id <= release)
    newest = (
        select(changes.product, func.max(made.id).label("release"))
        .join_from(schema.changes, schema.releases, changes.release_id == made.id)
        .where(held | changes.version_id.in_(withdrawn))
        .where(made.kind != ReleaseKind.ROLLBACK, *in_scope(tx, changes.product))
        .group_by(changes.product)
        .subquery()
    )
    rows = tx.execute(
        select(newest.c.product, made.project).join_from(newest, schema.releases, newest.c.release == made.id)
    )
    digests = {row.product: row.project for row in rows}
    projects = {digest: _projects.get(digest) or project_named(tx, digest) for digest in set(digests.values())}
    _projects.clear()
    _projects.update(projects)
    return {
        name: PublishedContract(projects[digest].tables[name], projects[digest]) for name, digest in digests.items()
    }


@cached_query
def approvals(tx: Connection) -> frozenset[tuple[str, str]]:
    """Return the names of tables, each with a version."""
    events = schema.events.c
    rows = tx.execute(select(events.subject, events.kind).where(events.kind.startswith(APPROVED)))
    return frozenset((row.subject, row.kind.removeprefix(APPROVED)) for row in rows)
