"""Carries the contracts' classes along column lineage. Pure."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from tidegate.project.contracts.tables import Column, TableColumn
from tidegate.project.data_classes import DataClass, highest, level_of
from tidegate.project.project import Project
from tidegate.quality.classification.flows import Flow


@dataclass(frozen=True)
class Declassification:
    """Lowers what one column inherits. It covers the `origins` that were looked at, and never a new one."""

    id: int
    product: str
    column: str
    level: DataClass
    origins: dict[str, str]
    reason: str
    actor: str
    at: datetime

    def covers(self, origin: str, level: DataClass) -> bool:
        return origin in self.origins and not level.exceeds(DataClass(self.origins[origin]))


@dataclass(frozen=True)
class Classification:
    level: DataClass = DataClass.INTERNAL
    # Each `table.column` that says what this one is, with what it says.
    origins: Mapping[str, DataClass] = field(default_factory=dict)
    declassification: Declassification | None = None
    # The kinds of personal data that the scan found there, which raise it to pii.
    exposed: tuple[str, ...] = ()

    def above(self, clearance: DataClass) -> list[str]:
        return sorted(origin for origin, level in self.origins.items() if level.exceeds(clearance))


# By table and column.
Classified = dict[str, dict[str, Classification]]


def propagate(
    project: Project, flows: Mapping[str, Sequence[Flow]], declassified: Mapping[TableColumn, Declassification]
) -> Classified:
    """A product can have several `flows`, since its partitions can be built by different code."""
    found: Classified = {}
    for name in project.tables:
        found[name] = columns_of(project, name, flows.get(name, ()), declassified, found)
    return found


def columns_of(
    project: Project,
    name: str,
    flows: Sequence[Flow],
    declassified: Mapping[TableColumn, Declassification],
    upstream: Classified,
) -> dict[str, Classification]:
    found = {}
    for column in project.tables[name].as_read.columns:
        places = _sources(project, name, column.name, flows)
        sources = [upstream.get(table, {}).get(other, Classification()) for table, other in places]
        found[column.name] = _classify(name, column, sources, declassified.get((name, column.name)))
    return found


def _sources(project: Project, name: str, column: str, flows: Sequence[Flow]) -> Iterable[TableColumn]:
    if known := [flow.columns[column] for flow in flows if column in flow.columns]:
        return {place for places in known for place in places}
    # Until it is built, only its name can tell where a column comes from.
    product = project.products.get(name)
    read = (*product.feeds, *product.upstream) if product else ()
    places = ((table, other) for table in read for other in project.tables[table].column_names)
    return [(table, other) for table, other in places if other.casefold() == column.casefold()]


def _classify(
    table: str, column: Column, sources: Sequence[Classification], lowered: Declassification | None
) -> Classification:
    own, declared = f"{table}.{column.name}", level_of(column.classification)
    origins: dict[str, DataClass] = {}
    for origin, level in (each for source in sources for each in source.origins.items()):
        if not (lowered and lowered.covers(origin, level)):
            origins[origin] = highest((level, origins.get(origin, level)))
    if stated := [level for level in (declared, lowered.level if lowered else None) if level]:
        origins[own] = highest(stated)
    # A column that says nothing is internal by default, and a default does not overrule a contract further down.
    return Classification(highest(origins.values() if stated else (each.level for each in sources)), origins, lowered)
