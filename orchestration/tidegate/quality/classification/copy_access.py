"""The terms on which a copy gets its product: through a role's view, with grants for several, or not at all."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from sqlalchemy import Connection

from tidegate import digests, sql
from tidegate.engines.relations import stored_rows
from tidegate.errors import TidegateError
from tidegate.project.contracts.copies import Consent, Copy
from tidegate.project.project import Project
from tidegate.project.settings.access import AccessSettings, Mask
from tidegate.quality.classification.classes import Classes, read_classes
from tidegate.quality.classification.clearances import breach
from tidegate.quality.classification.role_views import RoleView, view_for
from tidegate.quality.rules.rule_context import files_of
from tidegate.storage.ledger.types import Version
from tidegate.storage.records.releases import PublishedPartitions
from tidegate.storage.store.files import Store


@dataclass(frozen=True)
class Grantee:
    database_role: str
    view: RoleView

    @property
    def flag(self) -> str:
        """The column that says whether a row is the role's."""
        return f"tidegate_for_{self.view.role}"


def hash_column(column: str) -> str:
    return f"tidegate_hash_{column}"


@dataclass(frozen=True)
class Consents:
    """The consent table as it is published now, whichever release's rows the copy has."""

    asked: Consent
    files: tuple[str, ...]

    def over(self, rows: str, project: Project, store: Store) -> str:
        """Silence is no consent, and neither is a row without an answer."""
        asked, given = self.asked, stored_rows(project.tables[self.asked.table], store.paths(self.files))
        agreeing = (
            f"select {sql.name(asked.key)}::varchar from {given} where purpose::varchar = {sql.text(asked.purpose)} "
            "group by all having bool_and(coalesce(granted, false))"
        )
        return f"(from {rows} where {sql.name(asked.column)}::varchar in ({agreeing}))"


def consents_for(copy: Copy, published: PublishedPartitions) -> Consents | None:
    """They keep the rows of people who do not agree to the copy's purpose out of it."""
    if not copy.consent:
        return None
    return Consents(copy.consent, files_of(entry.version for entry in published.get(copy.consent.table, {}).values()))


@dataclass(frozen=True)
class CopyAccess:
    view: RoleView | None = None
    grantees: tuple[Grantee, ...] = ()
    # Why the copy cannot be written.
    refusal: str = ""
    # The cause is its clearance, and not a mistake in the settings.
    is_breach: bool = False
    consents: Consents | None = None

    @property
    def digest(self) -> str:
        granted = [(each.database_role, each.view.digest) for each in self.grantees]
        consents = [self.consents] if self.consents else []
        return digests.of(self.view and self.view.digest, granted, self.refusal, *consents)

    def extras(self, columns: Iterable[str]) -> dict[str, str]:
        """Return the columns that the grants need beside the copy's own, as SQL.

        Filters and hashes are worked out here, so they mean what they do in `query`, and no server gets the key.
        """
        chosen = set(columns)
        hashed = {
            hash_column(column.name): each.view.value(column)
            for each in self.grantees
            for column in each.view.table.columns
            if column.name in chosen and each.view.masks.get(column.name) is Mask.HASH
        }
        return {each.flag: each.view.condition for each in self.grantees} | hashed

    def select(self, rows: str, columns: Iterable[str]) -> str:
        if self.refusal:
            raise TidegateError(self.refusal)
        chosen = list(columns)
        extras = (f", {value} as {sql.name(name)}" for name, value in self.extras(chosen).items())
        return f"select {sql.names(chosen)}{''.join(extras)} from {self.view.over(rows) if self.view else rows}"


def read_copy_access(
    tx: Connection, project: Project, access: AccessSettings, copy: Copy, versions: Iterable[Version]
) -> CopyAccess:
    """`versions` are those that the copy is due, and the published ones of other products. This never raises."""
    if not (copy.role or copy.roles or copy.clearance):
        return CopyAccess()
    versions = list(versions)
    terms = copy_access_by(read_classes(tx, project, versions), access, copy)
    # Taking every row back must not wait for a clearance.
    if terms.is_breach and not any(version.product == copy.product for version in versions):
        return CopyAccess(terms.view, terms.grantees)
    return terms


def copy_access_by(classes: Classes, access: AccessSettings, copy: Copy) -> CopyAccess:
    table, own = classes.project.tables[copy.product].as_read, classes.tables[copy.product]
    try:
        views = list(_views(classes, access, copy))
    except TidegateError as error:
        return CopyAccess(refusal=str(error))
    view = views[0] if copy.role else None
    grantees = tuple(Grantee(access.role(v.role).database_role or v.role, v) for v in views if copy.roles)
    bare = [name for name in copy.columns or table.column_names if not (view and name in view.masks)]
    words = breach(table, own, bare, copy.clearance) if copy.clearance else ""
    return CopyAccess(view, grantees, words and f"The gate refuses {copy.name}: {words}.", is_breach=bool(words))


def _views(classes: Classes, access: AccessSettings, copy: Copy) -> Iterator[RoleView]:
    for role in (copy.role,) if copy.role else copy.roles:
        view = view_for(access, role, classes.project.tables[copy.product], classes.tables[copy.product])
        if view is None:
            remedy = f"Add it to the role's `tables`, or take the role off {copy.name}."
            raise TidegateError(f"The role {role} may not read {copy.product}. {remedy}")
        yield view
