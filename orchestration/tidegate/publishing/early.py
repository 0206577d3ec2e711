"""Takes back what was published ahead of its time, from a batch that has been rejected."""

from tidegate import clock
from tidegate.ledger import releases
from tidegate.ledger.context import Context
from tidegate.ledger.records import Batch, Label, ReleaseKind
from tidegate.ledger.releases import Slot
from tidegate.lineage import emitting
from tidegate.publishing import labels


def take_back(context: Context, batch: Batch, reason: str) -> list[Slot]:
    """Return the partitions that are gone. They need no hold and no label, since nothing is due there yet."""
    project, now = context.project, clock.now()
    if not (batch.found_bad and project.is_early(batch.feed, batch.partition, now)):
        return []
    with context.ledger.write() as tx:
        labels.refresh(tx, context)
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
            labels.refresh(tx, context, release)
            emitting.released(tx, context, release)
    return slots
