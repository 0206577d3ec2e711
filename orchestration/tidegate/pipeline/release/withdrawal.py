"""Takes a product's partitions, and what was built from them, away from readers in one release."""

from sqlalchemy import Connection

from tidegate.errors import Refusal
from tidegate.next_action import NextAction
from tidegate.pipeline.labels import derivation
from tidegate.pipeline.release import holds
from tidegate.project.partitions import Period
from tidegate.quality.lineage import emitting
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Hold, Release, ReleaseKind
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
        if not (slots := _reached(tx, context, product, period)):
            return None
        release = releases.make(tx, context, ReleaseKind.WITHDRAWAL, reason, dict.fromkeys(slots))
        hold = holds.place(tx, context, product, f"withdrawn in release {release.id}: {reason}")
        derivation.refresh(tx, context, release)
        emitting.released(tx, context, release)
    return release, hold, slots


def _reached(tx: Connection, context: Context, product: str, period: Period) -> list[PartitionId]:
    keys = context.project.calendar.overlapping(context.project.product(product).table.grain, period)
    published = releases.published(tx)
    slots = [(product, key) for key in published.get(product, {}) if key in keys]
    if not slots and not any(name == product and key in keys for name, key in releases.withdrawn(tx)):
        raise Refusal(f"Nothing of {product} is published in that range. See: {NextAction('status')}")
    for name in context.project.descendants(product):
        shelf, gone = published.get(name, {}), set(slots)
        members = versions.members_of(tx, {entry.basis.inputs for entry in shelf.values()})
        read = versions.by_id(tx, (other for each in members.values() for other in each.versions))
        reached = {
            inputs
            for inputs, each in members.items()
            if any((read[other].product, read[other].partition) in gone for other in each.versions)
        }
        slots += [(name, key) for key, entry in shelf.items() if entry.basis.inputs in reached]
    return slots
