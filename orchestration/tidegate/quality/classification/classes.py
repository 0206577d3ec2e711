"""What is classified, as the ledger stands: the contracts' word, lineage, declassifications and the scan."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from sqlalchemy import Connection, select

from tidegate.project.contracts.tables import TableColumn
from tidegate.project.data_classes import DataClass, highest
from tidegate.project.project import Project
from tidegate.quality.classification import flows
from tidegate.quality.classification.flows import Flow
from tidegate.quality.classification.propagation import (
    Classification,
    Classified,
    Declassification,
    columns_of,
    propagate,
)
from tidegate.quality.lineage import steps
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.rows import records
from tidegate.storage.ledger.schema import lineage, policy
from tidegate.storage.ledger.types import Version
from tidegate.storage.records import releases
from tidegate.storage.records.releases import PublishedPartitions

# By column, then by kind of personal data: how many rows hold it.
Found = dict[str, dict[str, int]]


@dataclass(frozen=True)
class Classes:
    project: Project
    flows: Mapping[str, Sequence[Flow]]
    declassified: Mapping[TableColumn, Declassification]
    # By product, what the scan found in its files.
    found: Mapping[str, Sequence[Found]]

    @cached_property
    def marked(self) -> Classified:
        """Without the scan's word."""
        return propagate(self.project, self.flows, self.declassified)

    @cached_property
    def tables(self) -> Classified:
        return {name: self._scanned(name, own, self.found.get(name, ())) for name, own in self.marked.items()}

    def behind(self, table: str) -> set[str]:
        """Return its unmarked columns that fill one which only a product marks. They would show the same values."""
        return {column for source, column in self._behind if source == table}

    @cached_property
    def _behind(self) -> set[TableColumn]:
        tables, found = self.tables, set[TableColumn]()
        for product in reversed(self.project.products):
            for flow in self.flows.get(product, ()):
                for column, each in tables[product].items():
                    sources = [(t, c) for t, c in flow.columns.get(column, ()) if c in tables.get(t, ())]
                    explained = any(tables[t][c].level.is_classified for t, c in sources)
                    if (product, column) in found or (each.level.is_classified and not explained):
                        found.update(sources)
        return found

    def of_build(self, product: str, built: Sequence[Flow], found: Sequence[Found]) -> dict[str, Classification]:
        """Classify one version by itself, whatever the product's other partitions hold."""
        return self._scanned(product, columns_of(self.project, product, built, self.declassified, self.marked), found)

    def unmarked(self, table: str, found: Found, own: Mapping[str, Classification] | None = None) -> Found:
        """Leave out what was found in columns that are marked for it."""
        own = own or self.marked[table]
        left = {
            column.name: {kind: rows for kind, rows in found[column.name].items() if kind not in column.may_hold}
            for column in self.project.tables[table].columns
            if column.name in found and not own[column.name].level.is_personal
        }
        return {column: kinds for column, kinds in left.items() if kinds}

    def _scanned(self, table: str, own: dict[str, Classification], found: Sequence[Found]) -> dict[str, Classification]:
        raised = dict(own)
        for column, kinds in (pair for each in found for pair in self.unmarked(table, each, own).items()):
            exposed = tuple(sorted({*raised[column].exposed, *kinds}))
            raised[column] = replace(own[column], level=highest((own[column].level, DataClass.PII)), exposed=exposed)
        return raised


def classes_of(context: Context) -> Classes:
    """Classify what is published, and what each product's latest build would publish."""
    with context.ledger.read() as tx:
        return current_classes(tx, context.project)


def current_classes(tx: Connection, project: Project) -> Classes:
    latest = {product: key for product, (_, key) in steps.latest_keys(tx).items()}
    return read_classes(tx, project, versions_on(releases.published(tx)), latest)


def classes_ever(tx: Connection, project: Project) -> Classes:
    """Classify by every build there has been. Evidence can be of any version, published or not."""
    builds = select(schema.versions.c.product, lineage.builds.c.steps).join(lineage.builds).distinct()
    return _classes(tx, project, {(row.product, row.steps) for row in tx.execute(builds)}, {})


def versions_on(by_product: PublishedPartitions) -> Iterator[Version]:
    # The basis is the latest code to give the same rows, so its lineage is what they stand on now.
    for entry in (entry for by_partition in by_product.values() for entry in by_partition.values()):
        yield entry.version if entry.version.id == entry.basis.id else replace(entry.version, id=entry.basis.id)


def read_classes(
    tx: Connection, project: Project, versions: Iterable[Version], also: Mapping[str, str] | None = None
) -> Classes:
    """Classify these versions, and `also` one stored build of some products."""
    versions = list(versions)
    keys = steps.keys_of(tx, [version.id for version in versions])
    builds = {(version.product, keys[version.id]) for version in versions if version.id in keys}
    builds.update((also or {}).items())
    scanned = findings(tx)
    found: dict[str, list[Found]] = {}
    for version in versions:
        if (file := version.adjusted or version.rows) in scanned:
            found.setdefault(version.product, []).append(scanned[file])
    return _classes(tx, project, builds, found)


def _classes(
    tx: Connection, project: Project, builds: set[tuple[str, str]], found: Mapping[str, Sequence[Found]]
) -> Classes:
    known = flows.read(tx, {key for _, key in builds})
    by_product: dict[str, list[Flow]] = {}
    for product, key in sorted(builds):
        by_product.setdefault(product, []).extend([known[key]] if key in known else [])
    return Classes(project, by_product, {(each.product, each.column): each for each in in_force(tx)}, found)


def in_force(tx: Connection) -> list[Declassification]:
    table = policy.declassifications
    return records(Declassification, tx, select(table).where(table.c.revoked_at.is_(None)).order_by(table.c.id))


def findings(tx: Connection) -> dict[str, Found]:
    """Return, by stored file, what the scan found. Clean files are left out."""
    return {row.file: row.found for row in tx.execute(select(policy.scans).where(~policy.scans.c.clean))}
