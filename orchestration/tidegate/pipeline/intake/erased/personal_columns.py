"""Which columns hold a person's key and details. Pure."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tidegate.project.contracts.rules import Reference, Unique
from tidegate.project.contracts.tables import Column, Table, TableColumn
from tidegate.project.data_classes import level_of
from tidegate.project.project import Project
from tidegate.quality.lineage.steps import Build, UseKind

# Columns that are named like this in two tables seldom hold the same thing.
_VAGUE = {"id", "key", "code", "number", "no", "nr", "name", "ref", "uid", "pk"}


@dataclass(frozen=True)
class PersonalColumns:
    feed: str
    key: str
    # By each column of the feed that tells one person from all others: every column that holds its values.
    identifying: dict[str, frozenset[TableColumn]]
    # Text columns that are classified as personal, and those that models copy them into.
    details: frozenset[TableColumn]

    def owners(self, table: str) -> list[str]:
        """Return the columns that say whose a row is. Another in the feed itself, like `referred_by`, does not."""
        held = sorted(column for name, column in self.identifying[self.key] if name == table)
        return [self.key] if table == self.feed else held


def is_personal(column: Column) -> bool:
    return bool((level := level_of(column.classification)) and level.is_personal)


def references(project: Project) -> list[tuple[TableColumn, TableColumn]]:
    return [
        ((table.name, column), (rule.test.table, other))
        for table in project.tables.values()
        for rule in table.rules
        if isinstance(rule.test, Reference)
        for column, other in zip(rule.test.columns, rule.test.to_columns, strict=False)
    ]


def find_personal_columns(project: Project, feed: str, key: str, builds: Sequence[Build] = ()) -> PersonalColumns:
    """Without `builds`, it knows no more of products than their contracts say."""
    # The feed may have been renamed or dropped since an erasure.
    table, links = project.tables.get(feed) or Table(feed, ()), references(project)
    unique = {rule.test.columns for rule in table.rules if isinstance(rule.test, Unique)}
    referred_to = {target for _, target in links}
    others = [
        column.name
        for column in table.columns
        if is_personal(column)
        and not column.is_temporal
        and ((column.name,) in unique or (feed, column.name) in referred_to)
    ]
    identifying = {
        column: _copied(_referring(_named_alike(project, table, column), links), builds) for column in (key, *others)
    }
    # What joins rows has to stay the same on both sides.
    joining = {place for link in links for place in link} | {place for each in identifying.values() for place in each}
    details = {
        (each.name, column.name)
        for each in project.tables.values()
        for column in each.columns
        if is_personal(column) and column.type == "VARCHAR" and not column.codes and column.name not in each.key
    }
    return PersonalColumns(feed, key, identifying, _copied(details - joining, builds))


def _named_alike(project: Project, table: Table, column: str) -> set[TableColumn]:
    noun = table.name.lower().rpartition("_")[2]
    names = {_plain(f"{each}{column}") for each in (noun, noun.removesuffix("s"))}
    names |= {_plain(column)} - _VAGUE
    found = {
        (each.name, name) for each in project.tables.values() for name in each.column_names if _plain(name) in names
    }
    return {(table.name, column), *found}


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _referring(found: set[TableColumn], links: Sequence[tuple[TableColumn, TableColumn]]) -> set[TableColumn]:
    while more := {source for source, target in links if target in found} - found:
        found = found | more
    return found


def _copied(start: Iterable[TableColumn], builds: Sequence[Build]) -> frozenset[TableColumn]:
    found = set(start)
    copies = [
        ((step.name, column), (use.table, use.column))
        for build in builds
        for step in build.steps
        for column, uses in step.uses.items()
        for use in uses
        if use.kind is UseKind.IDENTITY
    ]
    return frozenset(_referring(found, copies))
