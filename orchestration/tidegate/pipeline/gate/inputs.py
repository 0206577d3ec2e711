"""What each product partition is built from. Pure: it works on a state that was read already."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from operator import attrgetter
from typing import TypeVar

from tidegate import digests
from tidegate.pipeline.gate.breaking_changes import needs_rebuild
from tidegate.project.contracts.tables import Load
from tidegate.project.partitions import Calendar, Grain, KeyRange
from tidegate.project.project import Product, Project
from tidegate.quality.rules.parts import Files, Part, Parts
from tidegate.quality.rules.rule_context import files_of
from tidegate.storage.ledger.types import Batch, Version
from tidegate.storage.records.releases import PartitionId
from tidegate.storage.records.state import LedgerState

Held = TypeVar("Held", Batch, Version)
_ALL, _PARTITION = KeyRange(), attrgetter("partition")
_PLAIN_ORDER = attrgetter("partition", "name", "id")


@dataclass(frozen=True)
class Inputs:
    batches: tuple[Batch, ...]
    upstream: tuple[Version, ...]
    # Upstream versions count by their rows, so one that is rebuilt to the same rows changes nothing below it.
    digest: str
    # The part of them whose change rebuilds a published partition. Any other change only makes it outdated.
    triggers: str
    # Its published rows have other columns than its contract, after a breaking change. That rebuilds it too.
    needs_rebuild: bool = False


def places_within(held: Sequence[Held], keys: KeyRange) -> range:
    return range(bisect_left(held, keys.first, key=_PARTITION), bisect_right(held, keys.last, key=_PARTITION))


def within(held: Sequence[Held], keys: KeyRange) -> Sequence[Held]:
    places = places_within(held, keys)
    return held[places.start : places.stop]


def keys_within(in_order: Sequence[str], keys: KeyRange) -> Iterator[str]:
    places = range(bisect_left(in_order, keys.first), bisect_right(in_order, keys.last))
    return (in_order[place] for place in places)


def any_within(in_order: Sequence[str], keys: KeyRange) -> bool:
    return next(keys_within(in_order, keys), None) is not None


# Planning asks this of every partition, many times over.
@lru_cache(maxsize=100_000)
def _keys_around(calendar: Calendar, grain: Grain, partition: str, before: int, after: int, other: Grain) -> KeyRange:
    return calendar.overlapping(other, calendar.period(grain, partition, before, after))


def same_time(project: Project, product: Product, partition: str, other: str) -> KeyRange:
    """Return the partitions of another table that overlap one product partition in time."""
    own, theirs = product.table.grain, project.tables[other].grain
    return _keys_around(project.calendar, own, partition, 0, 0, theirs) if own and theirs else _ALL


def keys_read(project: Project, product: Product, partition: str, source: str) -> KeyRange:
    """Return the partitions of a feed or an upstream product that can bear on one product partition."""
    table = project.tables[source]
    if table.load is Load.UPSERT:
        # Any later batch may replace a row, and any earlier one may hold a row that still stands.
        return KeyRange()
    if table.load is Load.SNAPSHOT:
        return KeyRange(last=same_time(project, product, partition, source).last)
    own, reach = product.table.grain, product.table.window
    if not (own and reach and table.grain):
        return _ALL
    return _keys_around(project.calendar, own, partition, reach.before, reach.after, table.grain)


@dataclass
class ProjectedState:
    """The state as it would be if some candidates were published."""

    project: Project
    state: LedgerState
    candidates: Mapping[PartitionId, Version] = field(default_factory=dict)
    _versions: dict[str, list[Version]] = field(default_factory=dict)
    _inputs: dict[object, Inputs] = field(default_factory=dict)
    _unbuilt: dict[str, list[str]] = field(default_factory=dict)
    _wholes: dict[str, Files] = field(default_factory=dict)
    _parts: dict[str, tuple[Parts, Parts]] = field(default_factory=dict)
    _rebuilt: dict[str, bool] = field(default_factory=dict)

    def versions(self, product: str) -> list[Version]:
        if product not in self._versions:
            by_partition = {
                partition: entry.basis for partition, entry in self.state.published.get(product, {}).items()
            }
            by_partition |= {
                partition: version for (name, partition), version in self.candidates.items() if name == product
            }
            self._versions[product] = [by_partition[partition] for partition in sorted(by_partition)]
        return self._versions[product]

    def batches(self, feed: str, keys: KeyRange) -> list[Batch]:
        held = self.state.accepted.get(feed, [])
        if self.project.tables[feed].load is Load.SNAPSHOT and (places := places_within(held, keys)):
            keys = KeyRange(held[places[-1]].partition, keys.last)
        return list(within(held, keys))

    def whole(self, name: str) -> Files:
        if name not in self._wholes:
            is_product = name in self.project.products
            self._wholes[name] = files_of(self.versions(name) if is_product else self.batches(name, KeyRange()))
        return self._wholes[name]

    def around(self, product: str, partition: str) -> Parts:
        """Return what a candidate is judged against. Of two new partitions with one key, the later is at fault."""
        if product not in self._parts:
            held = [Part(v.partition, v.rows, f"the partition {v.partition}") for v in self.versions(product) if v.rows]
            staying = (part for part in held if (product, part.partition) not in self.candidates)
            self._parts[product] = Parts.of(held), Parts.of(staying)
        every, published = self._parts[product]
        return every.before(partition) + published.after(partition)

    def unbuilt(self, product: str) -> list[str]:
        """Return the partitions whose version has no rows, in order."""
        if product not in self._unbuilt:
            self._unbuilt[product] = [each.partition for each in self.versions(product) if each.rows is None]
        return self._unbuilt[product]

    def tested_against(self, product: Product) -> str:
        held = (
            [version.digest for version in self.versions(name)] if name in self.project.products else self.whole(name)
            for name in product.tested_against
        )
        return digests.of(*held)

    def inputs(self, product: Product, partition: str) -> Inputs:
        sources = (*product.feeds, *product.upstream, *self._behind_unpartitioned(product))
        ranges = {source: keys_read(self.project, product, partition, source) for source in sources}
        # Without a window, every partition has the same inputs.
        memo = (product.name, *ranges.values())
        if memo not in self._inputs:
            self._inputs[memo] = self._gather(product, ranges)
        return self._inputs[memo]

    def _needs_rebuild(self, product: Product) -> bool:
        if product.name not in self._rebuilt:
            self._rebuilt[product.name] = needs_rebuild(product.table, self.state.contracts)
        return self._rebuilt[product.name]

    def _behind_unpartitioned(self, product: Product) -> list[str]:
        """A late batch counts even where it reaches the product through a table without partitions."""
        tables = self.project.tables
        behind = {name for up in product.upstream if not tables[up].grain for name in self.project.ancestors(up)}
        return sorted(name for name in behind if name in self.project.feeds and tables[name].grain)

    def _gather(self, product: Product, ranges: Mapping[str, KeyRange]) -> Inputs:
        read = {name: self.batches(name, keys) for name, keys in ranges.items() if name in self.project.feeds}
        batches = [batch for name in product.feeds for batch in read[name]]
        upstream = [version for name in product.upstream for version in within(self.versions(name), ranges[name])]
        # Only an upsert's rows depend on the order of its files. Others keep the fingerprint that 0.1 gave them.
        read |= {
            name: sorted(held, key=_PLAIN_ORDER)
            for name, held in read.items()
            if self.project.tables[name].load is not Load.UPSERT
        }
        counted = [batch for name in product.feeds for batch in read[name]]
        digest = _fingerprint(counted, upstream)
        if not product.table.grain:
            return Inputs(tuple(batches), tuple(upstream), digest, digests.of(digest, product.code))
        dated = [batch for held in read.values() for batch in held if batch.partition]
        above = [version for version in upstream if version.partition]
        triggers = digest if (dated, above) == (counted, upstream) else _fingerprint(dated, above)
        return Inputs(tuple(batches), tuple(upstream), digest, triggers, self._needs_rebuild(product))


def _fingerprint(batches: Iterable[Batch], upstream: Iterable[Version]) -> str:
    return digests.of(
        [batch.id for batch in batches], [(version.product, version.partition, version.digest) for version in upstream]
    )
