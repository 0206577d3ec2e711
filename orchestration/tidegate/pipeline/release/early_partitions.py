"""Takes back what was published ahead of its time, from a batch that has been rejected."""

from tidegate import clock
from tidegate.pipeline.labels import derivation
from tidegate.quality.lineage import emitting
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Batch, Label, ReleaseKind
from tidegate.storage.records import releases
from tidegate.storage.records.releases import PartitionId


def take_back(context: Context, batch: Batch, reason: str) -> list[PartitionId]:
    """Return the partitions that are gone. They need no hold and no label, since nothing is due there yet."""
    project, now = context.project, clock.now()
    if not (batch.found_bad and project.is_early(batch.feed, batch.partition, now)):
        return []
    with context.ledger.write() as tx:
        derivation.refresh(tx, context)
        published = releases.published(tx)
        slots = [
            (name, key)
            for name in project.descendants(batch.feed)
            for key, entry in published.get(name, {}).items()
            if entry.label is Label.SUSPECT and project.is_early(name, key, now)
        ]
        if slots:
            why = f"batch {batch.id} is rejected: {reason}"
            release = releases.make(tx, context, ReleaseKind.ROLLBACK, why, dict.fromkeys(slots))
            derivation.refresh(tx, context, release)
            emitting.released(tx, context, release)
    return slots
