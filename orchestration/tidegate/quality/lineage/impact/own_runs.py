"""Follows bad data through Tidegate's own record: input sets, versions and releases."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import zip_longest

from sqlalchemy import Connection, select

from tidegate.errors import TidegateError
from tidegate.project.contracts.tables import Load
from tidegate.quality.lineage import steps
from tidegate.quality.lineage.impact.results import BadVersion, Span, merged
from tidegate.quality.lineage.steps import Build, Columns, either
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.rows import in_chunks
from tidegate.storage.ledger.types import Batch, Version
from tidegate.storage.records import versions

_members = schema.input_members
Spread = dict[tuple[str, Columns], list[int]]


@dataclass
class OwnRunsWalk:
    tx: Connection
    context: Context
    batches: dict[int, tuple[Batch, Columns]] = field(default_factory=dict)
    versions: dict[int, tuple[Version, Columns]] = field(default_factory=dict)
    flows: set[tuple[str, str]] = field(default_factory=set)
    unknown: set[str] = field(default_factory=set)
    _builds: dict[str, Build | None] = field(default_factory=dict)

    def add_batches(self, bad: Collection[Batch], columns: Columns) -> None:
        spread: Spread = {}
        for batch in bad:
            table = self.context.project.tables.get(batch.feed)
            # A wrong key makes a row replace another.
            replaces = table and table.load is Load.UPSERT and not set(table.key).isdisjoint(columns or ())
            reached = None if replaces else columns
            self.batches[batch.id] = batch, either(self.batches.get(batch.id, (batch, reached))[1], reached)
            spread.setdefault((batch.feed, reached), []).append(batch.id)
        self._spread(spread, "batch_id")

    def add_versions(self, bad: Collection[Version], source: str, columns: Columns) -> None:
        """`source` is where their badness starts: their product, or a model on the way to it."""
        self._spread(self._mark(bad, source, columns), "version_id")

    def _spread(self, spread: Spread, member: str) -> None:
        while spread:
            further: Spread = {}
            for (source, columns), ids in spread.items():
                sets = (select(_members.c.inputs).where(_members.c[member].in_(chunk)) for chunk in in_chunks(ids))
                found = (versions.find(self.tx, schema.versions.c.inputs.in_(reading)) for reading in sets)
                built = {version.id: version for some in found for version in some}
                for key, more in self._mark(built.values(), source, columns).items():
                    further.setdefault(key, []).extend(more)
            spread, member = further, "version_id"

    def _mark(self, built: Collection[Version], source: str, columns: Columns) -> Spread:
        """Return the versions that are newly bad, or bad in more columns."""
        keys = steps.keys_of(self.tx, [version.id for version in built]) if columns is not None else {}
        spread: Spread = {}
        memo: dict[tuple[str, str | None], Columns] = {}
        for version in (version for version in built if version.rows):
            made = version.product, keys.get(version.id)
            if made not in memo:
                memo[made] = self._reached(*made, source, columns)
            if (reached := memo[made]) == frozenset():
                continue
            self.flows |= {(source, version.product)} - {(source, source)}
            before = self.versions.get(version.id, (version, frozenset[str]()))[1]
            if (after := either(before, reached)) != before:
                self.versions[version.id] = version, after
                spread.setdefault((version.product, after), []).append(version.id)
        return spread

    def _reached(self, product: str, key: str | None, source: str, columns: Columns) -> Columns:
        if columns is None or source == product:
            reached = columns
        elif build := self.build(key):
            reached = build.reached({source: columns})
            self.unknown |= {
                f"The columns of {step.name} cannot be traced, because {step.unknown}. All count as affected."
                for step in build.steps
                if step.unknown
            }
        else:
            self.unknown.add(f"The SQL behind a version of {product} is not kept. All its columns count as affected.")
            return None
        table = self.context.project.tables.get(product)
        # A wrong date moves whole rows between partitions.
        return None if table and table.partition_column in (reached or ()) else reached

    def build(self, key: str | None) -> Build | None:
        if key and key not in self._builds:
            try:
                self._builds[key] = steps.read(self.context.store, key)
            except TidegateError as missing:
                self._builds[key] = None
                self.unknown.add(str(missing))
        return self._builds.get(key or "")

    def listed(self) -> list[BadVersion]:
        products = sorted({version.product for version, _ in self.versions.values()})
        spans, cleared = published_spans(self.tx, products), self._rebuilt_alike(products)
        order = {name: position for position, name in enumerate(self.context.project.products)}
        found = [
            BadVersion(v.product, v.partition, v.id, shown(columns), merged(spans.get(v.id, ())), cleared.get(v.id))
            for v, columns in self.versions.values()
        ]
        return sorted(found, key=lambda bad: (order.get(bad.product, -1), bad.product, bad.partition, bad.version))

    def _rebuilt_alike(self, products: list[str]) -> Mapping[int, int]:
        published_table = schema.published
        rows = self.tx.execute(
            select(published_table.c.version_id, published_table.c.basis_id).where(
                published_table.c.product.in_(products)
            )
        )
        return {row.version_id: row.basis_id for row in rows if row.basis_id not in self.versions}


def shown(columns: Columns) -> tuple[str, ...] | None:
    return None if columns is None else tuple(sorted(columns))


def published_spans(tx: Connection, products: list[str]) -> dict[int, list[Span]]:
    changes, releases = schema.changes, schema.releases
    listing = select(changes.c.product, changes.c.partition, changes.c.version_id, releases.c.made_at).join(releases)
    partition_ids: dict[tuple[str, str], list[tuple[int, Span]]] = {}
    for row in tx.execute(listing.where(changes.c.product.in_(products)).order_by(releases.c.id)):
        partition_ids.setdefault((row.product, row.partition), []).append((row.version_id, Span(row.made_at)))
    found: dict[int, list[Span]] = {}
    for history in partition_ids.values():
        for (version, span), following in zip_longest(history, history[1:]):
            found.setdefault(version, []).append(Span(span.since, following[1].since if following else None))
    return found
