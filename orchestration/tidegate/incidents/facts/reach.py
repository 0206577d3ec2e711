"""How far an incident's bad data, or its absence, has got."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from tidegate.pipeline.delivery.targets import WAREHOUSE
from tidegate.pipeline.labels import incident_data
from tidegate.quality.lineage.impact.results import BadVersion, Basis, Impact, Reader, Span
from tidegate.quality.lineage.impact.search import impact_of
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Batch, Version
from tidegate.storage.records import versions
from tidegate.storage.records.releases import PartitionId, PublishedPartitions


@dataclass(frozen=True)
class Reach:
    impact: Impact
    # But for those whose owner has denied it.
    readers: tuple[Reader, ...]

    @property
    def published(self) -> list[BadVersion]:
        return [bad for bad in self.impact.versions if bad.published]

    @property
    def wrong(self) -> list[BadVersion]:
        """The published versions, but for those that came out the same without the bad data."""
        return [bad for bad in self.published if bad.same_rows_as is None]

    @property
    def partition_ids(self) -> list[PartitionId]:
        return list(dict.fromkeys((bad.product, bad.partition) for bad in self.published))


def of_bad_data(
    context: Context,
    by_product: PublishedPartitions,
    incident_id: int,
    landed: Sequence[Batch],
    built: Sequence[Version],
) -> Reach:
    with context.ledger.read() as tx:
        restated = incident_data.first_restated(tx, incident_id, landed)
    if restated is None:
        return _of(context, by_product, landed, built)
    # The batch stays, and the models have learnt to cope with it. Only what they built before that is bad.
    whole = impact_of(context, landed, [])
    with context.ledger.read() as tx:
        earlier = versions.by_id(tx, (bad.version for bad in whole.versions if bad.version < restated))
    given = (
        entry.basis
        for by_partition in by_product.values()
        for entry in by_partition.values()
        if entry.basis.id >= restated
    )
    right = {(each.product, each.partition, each.digest) for each in given}
    wrong = [each for each in earlier.values() if (each.product, each.partition, each.digest) not in right]
    found = _of(context, by_product, [], [*built, *wrong])
    flows = tuple(dict.fromkeys((*whole.flows, *found.impact.flows)))
    return replace(found, impact=replace(found.impact, batches=whole.batches, flows=flows))


def _consumers(impact: Impact) -> tuple[Reader, ...]:
    """The warehouse is verified like any copy, and has no owner or task of its own."""
    return tuple(reader for reader in impact.readers if not reader.denied and reader.name != WAREHOUSE)


def _of(context: Context, by_product: PublishedPartitions, landed: Sequence[Batch], built: Sequence[Version]) -> Reach:
    built = incident_data.unconfirmed(built, by_product)
    # A green rerun gives a new version of the same bad rows.
    rows = {(version.product, version.partition, version.digest) for version in built}
    with context.ledger.read() as tx:
        same = versions.with_rows_of(tx, built)
    impact = impact_of(context, landed, [each for each in same if (each.product, each.partition, each.digest) in rows])
    return Reach(impact, _consumers(impact))


def of_absence(context: Context, by_product: PublishedPartitions, tables: Collection[str], span: Span) -> Reach:
    """Whoever reads a product has gone without what it lacks."""
    newest = [by_product[name][max(by_product[name])].version for name in tables if by_product.get(name)]
    impact = impact_of(context, [], newest)
    found = {reader.name: replace(reader, spans=(span,), versions=()) for reader in _consumers(impact)}
    for copy in context.project.copies.values():
        if read := tuple(name for name in copy.products if name in tables):
            found.setdefault(copy.name, Reader(copy.name, "copy", Basis.DECLARED, copy.owner, read, (span,)))
    return Reach(replace(impact, versions=()), tuple(found.values()))
