"""Seeing and resolving the batches that were stopped."""

from dataclasses import asdict

from tidegate import prose
from tidegate.next_action import REASON, NextAction
from tidegate.operations.definitions.containment import (
    ListBatches,
    QuarantineBatch,
    RejectBatch,
    ReleaseBatch,
    ShowBatch,
)
from tidegate.operations.execution import Call
from tidegate.operations.formatting import table
from tidegate.operations.handlers.views import batch_view, exported, partition_views, results_with_rows
from tidegate.operations.result import OperationResult
from tidegate.operations.runs import wording
from tidegate.pipeline.intake import early_batches, quarantine
from tidegate.pipeline.release import withdrawal
from tidegate.quality.classification import table_masks
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.types import Batch, BatchState
from tidegate.storage.records import batches, journal


def list_batches(call: Call, given: ListBatches) -> OperationResult:
    context = call.context
    with context.ledger.read() as tx:
        found = batches.find(tx) if given.all else batches.quarantined(tx)
    views = [batch_view(context, batch) for batch in found]
    header = ("id", "feed", "partition", "name", "state", "rows", "cause")
    return OperationResult(
        views, table(header, ([v[name] for name in header] for v in views)) if views else ["Nothing is in quarantine."]
    )


def show(call: Call, given: ShowBatch) -> OperationResult:
    context = call.context
    with context.ledger.read() as tx:
        found = batches.get(tx, given.batch)
        events = journal.events(tx, schema.events.c.batch_id == found.id)
    context = table_masks.unmasked(context, [found.feed]) if given.unmasked else context
    results = wording.batch_results(context, found)
    views, details = results_with_rows(context, found.feed, results, found.name, given.limit)
    original = context.home.shown(context.store.place_whole(found.original))
    unread = "not read" if found.is_early else "unreadable"
    rows = unread if found.row_count is None else prose.count(found.row_count, "row")
    owner = context.project.tables[found.feed].owner if found.feed in context.project.tables else None
    lines = [
        f"Batch {found.id}: {prose.subject(found.feed, found.partition)}, {found.name}, {rows}, {found.state}.",
        f"Judged by version {found.contract_version} of its contract. To be resolved by: {owner or 'no named owner'}.",
        f"Original bytes: {original}",
        *(f"{prose.utc(e.at)}  {e.kind} ({e.actor}){': ' + e.reason if e.reason else ''}" for e in events),
        *details,
        *exported(context, found.feed, results, found.name, given.export),
    ]
    if found.state is BatchState.QUARANTINED and found.is_early:
        lines.append(f"It is judged when its time comes. {early_batches.remedy(found)}")
    elif found.state is BatchState.QUARANTINED and not found.found_bad and wording.is_only_unusual(results):
        correct = quarantine.correction(context, found.feed, found.name)
        lines += [f"{correct}.", wording.how_to_answer(found.feed, found.partition)]
    elif found.state is BatchState.QUARANTINED:
        accept, refuse = (
            NextAction("quarantine release", found.id, reason=REASON),
            NextAction("quarantine reject", found.id, reason=REASON),
        )
        correct = quarantine.correction(context, found.feed, found.name)
        lines += [f"{correct}.", f"Or accept this one: {accept}", f"Or go on without it: {refuse}"]
    value = batch_view(context, found) | {
        "owner": owner,
        "original": original,
        "results": views,
        "events": list(map(asdict, events)),
    }
    return OperationResult(value, lines)


def add(call: Call, given: QuarantineBatch) -> OperationResult:
    is_number = given.batch.isdecimal() and not given.partition
    found = (
        [int(given.batch), *given.also]
        if is_number
        else quarantine.accepted_in(call.context, given.batch, given.partition)
    )
    suspect = list(quarantine.add(call.context, found, given.reason))
    with call.context.ledger.read() as tx:
        correct = quarantine.correction(call.context, batches.get(tx, found[0]).feed)
    lines = [
        f"Marked as bad: batch {', '.join(map(str, found))}.",
        f"Now labelled suspect: {'; '.join(wording.by_table(suspect))}." if suspect else "No label changed.",
        f"{correct}. To take published rows back meanwhile, see: {NextAction('rollback', help=True)}",
    ]
    return OperationResult({"batches": found, "suspect": partition_views(suspect)}, lines)


def _named(batch: Batch) -> str:
    return f"Batch {batch.id} ({prose.subject(batch.feed, batch.partition)})"


def release(call: Call, given: ReleaseBatch) -> OperationResult:
    accept = quarantine.release_without_failing_rows if given.without_failing_rows else quarantine.release
    batch = accept(call.context, given.batch, given.reason)
    without = f" without {prose.count(batch.rejected_count, 'row')}" if batch.rejected_count else ""
    label = ", as provisional" if batch.caveat else ""
    line = f"{_named(batch)} is accepted{without}. The next run publishes it{label}."
    return OperationResult({"batch": batch.id, "state": batch.state}, [line])


def reject(call: Call, given: RejectBatch) -> OperationResult:
    batch = quarantine.reject(call.context, given.batch, given.reason)
    line = f"{_named(batch)} is rejected. Its bytes are kept."
    if gone := withdrawal.take_back_early(call.context, batch, given.reason):
        line += f" Took back what it gave ahead of time: {'; '.join(wording.by_table(gone))}."
    return OperationResult({"batch": batch.id, "state": batch.state}, [line])
