"""What is said of a batch whose partition has not begun."""

from collections.abc import Collection

from tidegate import clock, prose
from tidegate.next_action import REASON, NextAction
from tidegate.project.project import Project
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.types import Batch, BatchState
from tidegate.storage.records import batches


def why_early(project: Project, batch: Batch) -> str:
    table = project.tables[batch.feed]
    assert table.grain
    zone = f" in the time zone {project.calendar.zone(table.grain)}"
    ahead = f", and the contract looks only {prose.count(table.look_ahead, table.grain)} ahead"
    return f"the {table.grain} {batch.partition} has not begun{zone}{ahead if table.look_ahead else ''}"


def remedy(batch: Batch) -> str:
    return (
        "If the feed delivers ahead of time, set `lookAhead` in its contract. "
        f"If the date is a mistake: {NextAction('quarantine reject', batch.id, reason=REASON)}"
    )


def accepted_early(context: Context, feeds: Collection[str]) -> list[str]:
    """Return a line for each feed with such a batch accepted, as under an earlier contract or release of Tidegate."""
    project, now, held = context.project, clock.now(), schema.batches.c
    lines = []
    with context.ledger.read() as tx:
        for feed in feeds:
            later = held.feed == feed, held.state == BatchState.ACCEPTED, held.partition > project.last_key(feed, now)
            if found := [each for each in batches.find(tx, *later) if project.is_early(feed, each.partition, now)]:
                last = found[-1]
                lines.append(f"Batch {last.id} of {feed} is accepted, but {why_early(project, last)}. {remedy(last)}")
    return lines
