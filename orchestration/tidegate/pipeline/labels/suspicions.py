"""The label `suspect`, put on published rows by a person when no batch is at fault."""

from collections.abc import Iterable

from sqlalchemy import Connection, select, update

from tidegate import clock, prose
from tidegate.errors import Refusal
from tidegate.next_action import NextAction
from tidegate.pipeline.labels import derivation
from tidegate.project.partitions import Period
from tidegate.storage.context import Context
from tidegate.storage.ledger.rows import add_all, in_chunks
from tidegate.storage.ledger.schema.restatements import suspicions
from tidegate.storage.ledger.types import Label, Version
from tidegate.storage.records import incidents, journal, releases
from tidegate.storage.records.releases import PartitionId

_IN_FORCE = select(suspicions).where(suspicions.c.lifted_at.is_(None))


def mark(context: Context, product: str, period: Period, reason: str, incident: int | None = None) -> list[PartitionId]:
    """Return the partitions that are suspect for it: the product's own, and those downstream whose label changed."""
    keys = context.project.calendar.overlapping(context.project.product(product).table.grain, period)
    reason = journal.required_reason(reason)
    with context.ledger.write() as tx:
        if incident is not None:
            incidents.check_open(tx, incident)
        by_partition = {key: entry for key, entry in releases.published(tx).get(product, {}).items() if key in keys}
        if not by_partition:
            raise Refusal(f"Nothing of {product} is published in that range. See: {NextAction('status')}")
        own = _IN_FORCE.where(suspicions.c.product == product, suspicions.c.incident == incident)
        known = {(row.partition, row.digest) for row in tx.execute(own)}
        if new := [key for key, entry in by_partition.items() if (key, entry.version.digest) not in known]:
            row = {"product": product, "reason": reason, "incident": incident}
            add_all(
                tx, suspicions, [row | {"partition": key, "digest": by_partition[key].version.digest} for key in new]
            )
            journal.note(tx, context, "found suspect", product, partition=prose.span(new[0], new[-1]), reason=reason)
        changed = [
            partition_id for partition_id, label in derivation.refresh(tx, context).items() if label is Label.SUSPECT
        ]
    return list(dict.fromkeys([*((product, key) for key in by_partition), *changed]))


def lift(context: Context, product: str, period: Period, reason: str) -> tuple[list[str], dict[PartitionId, Label]]:
    """Clear every version of the range, published or not. Return those partitions, and the labels that changed."""
    keys = context.project.calendar.overlapping(context.project.product(product).table.grain, period)
    reason = journal.required_reason(reason)
    with context.ledger.write() as tx:
        rows = [row for row in tx.execute(_IN_FORCE.where(suspicions.c.product == product)) if row.partition in keys]
        _lift(tx, [row.id for row in rows])
        if cleared := sorted({row.partition for row in rows}):
            span = prose.span(cleared[0], cleared[-1])
            journal.note(tx, context, "no longer suspect", product, partition=span, reason=reason)
        return cleared, derivation.refresh(tx, context)


def confirm(tx: Connection, incident: int, restated: Iterable[Version]) -> None:
    """Clear the rows that an incident's restatement gave again, unless another incident doubts them."""
    same = {(version.product, version.partition, version.digest) for version in restated}
    rows = (row for row in tx.execute(_IN_FORCE) if row.incident in (None, incident))
    _lift(tx, [row.id for row in rows if (row.product, row.partition, row.digest) in same])


def _lift(tx: Connection, ids: list[int]) -> None:
    for chunk in in_chunks(ids):
        tx.execute(update(suspicions).where(suspicions.c.id.in_(chunk)).values(lifted_at=clock.now()))
