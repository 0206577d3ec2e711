"""Holds a batch to the feed's earlier ones."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from sqlalchemy import Connection, select

from tidegate.engines.workspace import Workspace
from tidegate.quality.classification.table_masks import masker_for
from tidegate.quality.monitors.history import MOST_LOADS, Answers, History, StoredLoad, batches_before, history_of
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.types import Batch, BatchState, Outcome, Result
from tidegate.storage.records import batches
from tidegate.storage.records.allowances import Allowances
from tidegate.storage.records.answers import Answer

if TYPE_CHECKING:
    from tidegate.quality.monitors.judging import Monitors


def whole_loads(tx: Connection, context: Context, feed: str) -> list[Batch]:
    """Return the latest batches that a feed without partitions has accepted, even if others have replaced them."""
    if context.project.tables[feed].grain or not context.home.settings.monitors.enforces(feed):
        return []
    return once_accepted(tx, feed)


def once_accepted(tx: Connection, feed: str) -> list[Batch]:
    columns = schema.batches.c
    ids = select(columns.id).where(columns.feed == feed, columns.accepted_at.is_not(None), ~columns.found_bad)
    found = batches.find(tx, columns.id.in_(ids.order_by(columns.id.desc()).limit(2 * MOST_LOADS)))
    return sorted((batch for batch in found if batch.state is not BatchState.REJECTED), key=lambda batch: batch.id)


def history_for(
    context: Context,
    feed: str,
    partition: str,
    name: str,
    held: Sequence[Batch],
    given: Answers,
    allowances: Allowances,
) -> History | None:
    """Return None where monitors are off. `held` are the feed's accepted batches."""
    settings, table = context.home.settings.monitors, context.project.tables[feed]
    if not settings.watches(feed):
        return None
    earlier, whole, is_part = batches_before(table, partition, name, held)
    return history_of(table, partition, earlier, settings.of(feed), given, allowances, whole=whole, is_part=is_part)


def profile_ahead(context: Context, space: Workspace, feed: str, files: Sequence[str]) -> None:
    if files and context.home.settings.monitors.watches(feed):
        _monitors(context, space, feed).profile_ahead(files)


def _monitors(context: Context, space: Workspace, feed: str) -> "Monitors":
    # A run that takes nothing in does not load them.
    from tidegate.quality.monitors.judging import Monitors

    return Monitors(space, context.store, context.project.tables[feed], masker_for(context, feed).hides)


def monitor_batch(context: Context, space: Workspace, batch: Batch, rows: str, history: History | None) -> list[Result]:
    if history is None:
        return []
    from tidegate.quality.monitors.judging import explained

    monitors = _monitors(context, space, batch.feed)
    result = monitors.judge(StoredLoad(rows, batch.partition, batch.partition or "this load"), history).result
    answer = history.answers.get(batch.sha256)
    if result and result.outcome is Outcome.FAILED and answer in (Answer.ONCE, Answer.NORMAL):
        result = explained(result, f"answered: {answer}")
    return [result] if result else []
