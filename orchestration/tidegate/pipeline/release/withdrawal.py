"""Takes a product's partitions, and what was built from them, away from readers in one release."""

from sqlalchemy import Connection

from tidegate import clock
from tidegate.errors import Refusal
from tidegate.next_action import NextAction
from tidegate.pipeline.labels import derivation
from tidegate.pipeline.release import holds
from tidegate.project.partitions import Period
from tidegate.quality.lineage import emitting
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Batch, Hold, Label, Release, ReleaseKind
from tidegate.storage.records import journal, releases, versions
from tidegate.storage.records.releases import PartitionId


def preview(context: Context, product: str, period: Period) -> list[PartitionId]:
    with context.ledger.read() as tx:
        return _reached(tx, context, product, period)


def withdraw(
    context: Context, product: str, period: Period, reason: str
) -> tuple[Release, Hold, list[PartitionId]] | None:
    """Return None if all of it is withdrawn already."""
    reason = journal.required_reason(reason)
    with context.ledger.write() as tx:
        if not (partition_ids := _reached(tx, context, product, period)):
            return None
        release = releases.make(tx, context, ReleaseKind.WITHDRAWAL, reason, dict.fromkeys(partition_ids))
        hold = holds.place(tx, context, product, f"withdrawn in release {release.id}: {reason}")
        derivation.refresh(tx, context, release)
        emitting.released(tx, context, release)
    return release, hold, partition_ids


def _reached(tx: Connection, context: Context, product: str, period: Period) -> list[PartitionId]:
    keys = context.project.calendar.overlapping(context.project.product(product).table.grain, period)
    published = releases.published(tx)
    partition_ids = [(product, key) for key in published.get(product, {}) if key in keys]
    if not partition_ids and not any(name == product and key in keys for name, key in releases.withdrawn(tx)):
        raise Refusal(f"Nothing of {product} is published in that range. See: {NextAction('status')}")
    for name in context.project.descendants(product):
        by_partition, gone = published.get(name, {}), set(partition_ids)
        members = versions.members_of(tx, {entry.basis.inputs for entry in by_partition.values()})
        read = versions.by_id(tx, (other for each in members.values() for other in each.versions))
        taken = {version.id for version in read.values() if (version.product, version.partition) in gone}
        reached = {inputs for inputs, each in members.items() if not taken.isdisjoint(each.versions)}
        partition_ids += [(name, key) for key, entry in by_partition.items() if entry.basis.inputs in reached]
    return partition_ids


def take_back_early(context: Context, batch: Batch, reason: str) -> list[PartitionId]:
    """Take back what was published ahead of its time from a rejected batch, and return those partitions.

    They need no hold and no label, since nothing is due there yet.
    """
    project, now = context.project, clock.now()
    if not (batch.found_bad and project.is_early(batch.feed, batch.partition, now)):
        return []
    with context.ledger.write() as tx:
        derivation.refresh(tx, context)
        published = releases.published(tx)
        partition_ids = [
            (name, key)
            for name in project.descendants(batch.feed)
            for key, entry in published.get(name, {}).items()
            if entry.label is Label.SUSPECT and project.is_early(name, key, now)
        ]
        if partition_ids:
            why = f"batch {batch.id} is rejected: {reason}"
            release = releases.make(tx, context, ReleaseKind.ROLLBACK, why, dict.fromkeys(partition_ids))
            derivation.refresh(tx, context, release)
            emitting.released(tx, context, release)
    return partition_ids
