"""Published rows, as readers see them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import duckdb
from sqlalchemy import Connection

from tidegate import sql
from tidegate.engine.database import Scratch, cause
from tidegate.engine.relations import stored_rows
from tidegate.errors import TidegateError
from tidegate.ledger import releases, revisions
from tidegate.ledger.context import Context, project_named
from tidegate.ledger.records import Label, Withdrawn
from tidegate.ledger.releases import Shelves, Slot
from tidegate.ledger.revisions import Revision
from tidegate.project.project import Project
from tidegate.project.tables import ADJUSTMENT, Table, VersionPolicy
from tidegate.project.types import as_native
from tidegate.publishing.labels import Labels, read_labels, without_any_rows
from tidegate.rules.surroundings import files_of
from tidegate.store.files import Store

LABELS_TABLE = "tidegate_labels"
LABEL_COLUMNS = {"product": "text", "partition": "text", "label": "text", "reason": "text", "release": "integer"}
REVISIONS_TABLE = "tidegate_revisions"
_REVISION_COLUMNS = {
    "product": "text",
    "partition": "text",
    "revision": "integer",
    "release": "integer",
    "reason": "text",
    "notice": "text",
}


def rows_as_read(table: Table, files: Sequence[Path]) -> str:
    rows, number = stored_rows(table.as_read, files), sql.name(ADJUSTMENT)
    if table.policy is not VersionPolicy.COMPENSATE:
        return rows
    return f"(select * replace (coalesce({number}, 0) as {number}) from {rows})"


@dataclass(frozen=True)
class Edition:
    """All that is published at one release."""

    release: int
    project: Project
    shelves: Shelves
    withdrawn: Mapping[Slot, Withdrawn] = field(default_factory=dict)
    revisions: Sequence[Revision] = ()
    # Why a partition has never been published.
    unpublished: Mapping[Slot, str] = field(default_factory=dict, kw_only=True)

    def files(self, product: str) -> tuple[str, ...]:
        held = [entry.version for entry in self.shelves.get(product, {}).values()]
        if self.project.tables[product].policy is VersionPolicy.COMPENSATE:
            return tuple(file for version in held if (file := version.adjusted or version.rows))
        return files_of(held)

    def rows(self, store: Store, product: str) -> str:
        return rows_as_read(self.project.tables[product], store.paths(self.files(product)))

    def native_rows(self, store: Store, product: str) -> str:
        """The same, in the types that dbt gave them."""
        return as_native(self.project.tables[product], self.rows(store, product))

    def labels(self) -> list[tuple[str, str, str, str, int]]:
        rows = {
            name: [
                (name, key, e.label.value, e.label_reason, e.release) for key, e in self.shelves.get(name, {}).items()
            ]
            for name in self.project.products
        }
        without_rows = [
            *((*slot, Label.WITHDRAWN.value, each.reason, each.release) for slot, each in self.withdrawn.items()),
            *((*slot, Label.STALE.value, why, 0) for slot, why in self.unpublished.items()),
        ]
        for row in without_rows:
            rows.get(row[0], []).append(row)
        return [row for own in rows.values() for row in sorted(own)]


def current_edition(tx: Connection, project: Project, labels: Labels | None = None) -> Edition:
    labels, number = labels or read_labels(tx, project), releases.latest_number(tx)
    withdrawn, revised = releases.withdrawn(tx), revisions.find(tx)
    return Edition(number, project, labels.shelves, withdrawn, revised, unpublished=labels.unpublished)


def read_edition(context: Context, number: int | None = None) -> Edition:
    with context.ledger.read() as tx:
        if number is None:
            return current_edition(tx, context.project)
        project, shelves = project_named(tx, releases.get(tx, number).project), releases.published_at(tx, number)
        withdrawn = releases.withdrawn(tx, number)
        unpublished = without_any_rows(project, {*shelves, *(name for name, _ in withdrawn)})
        return Edition(number, project, shelves, withdrawn, revisions.find(tx, number), unpublished=unpublished)


def create_tables(space: Scratch, store: Store, edition: Edition, kind: str, *database: str) -> None:
    """Create each product as a `table` or a `view` under its dbt name, and the labels beside them."""
    for name, product in edition.project.products.items():
        space.run(f"create schema if not exists {sql.name(*database, product.relation.schema)}")
        target = sql.name(*database, product.relation.schema, product.relation.identifier)
        space.run(f"create {kind} {target} as from {edition.native_rows(store, name)}")
    create_lists(space, edition, *database)


def create_lists(space: Scratch, edition: Edition, *database: str) -> None:
    _create_list(space, sql.name(*database, "main", LABELS_TABLE), LABEL_COLUMNS, edition.labels())
    if edition.revisions or any(table.policy is VersionPolicy.REVISE for table in edition.project.tables.values()):
        revised = [
            (each.product, changed.partition, each.number, each.release, each.reason, each.notice)
            for each in edition.revisions
            for changed in each.differences
        ]
        _create_list(space, sql.name(*database, "main", REVISIONS_TABLE), _REVISION_COLUMNS, revised)


def _create_list(space: Scratch, target: str, columns: Mapping[str, str], listed: Sequence[Sequence[object]]) -> None:
    # As one JSON text, because thousands of VALUES take seconds to parse.
    rows = f"select unnest(from_json({sql.text(json.dumps(listed))}, '[[\"text\"]]')) as cells"
    typed = (f"cells[{place}]::{type} as {sql.name(name)}" for place, (name, type) in enumerate(columns.items(), 1))
    space.run(f"create or replace table {target} as select {', '.join(typed)} from ({rows})")


def query(space: Scratch, store: Store, edition: Edition, statement: str) -> tuple[list[str], list[tuple[object, ...]]]:
    """Run one SELECT that can reach the edition's rows and nothing else. Return its columns and its rows."""
    create_tables(space, store, edition, "view")
    for name in edition.project.products:
        # A product can always be asked for by its contract's name, whatever schema and alias dbt gives it.
        space.run(f"create view if not exists {sql.name('main', name)} as from {edition.native_rows(store, name)}")
    files = [str(path) for name in edition.project.products for path in store.paths(edition.files(name))]
    allowed = sql.texts({*files, *map(sql.escape_pattern, files)})
    space.run(f"set TimeZone = {sql.text(edition.project.calendar.timezone)}; set allowed_paths = [{allowed}]")
    space.run("set enable_external_access = false; set lock_configuration = true")
    try:
        parsed = space.db.extract_statements(statement)
        if [each.type for each in parsed] != [duckdb.StatementType.SELECT]:
            raise TidegateError("A query can only read: write one SELECT statement.")
        cursor = space.db.execute(statement)
        return [column[0] for column in cursor.description], cursor.fetchall()
    except duckdb.Error as error:
        tables = ", ".join([*edition.project.products, LABELS_TABLE])
        raise TidegateError(
            f"The query failed: {cause(error)}\nIt can read these tables, and no file: {tables}."
        ) from None
