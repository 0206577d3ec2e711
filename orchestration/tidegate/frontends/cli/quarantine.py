"""`quarantine list | show | add | release | reject`."""

from dataclasses import asdict
from typing import Annotated

import typer

from tidegate import prose
from tidegate.frontends.cli.commands import Export, Folder, Limit, Reason, Unmasked, opened, register
from tidegate.frontends.cli.containing import told
from tidegate.frontends.cli.output import Output, table

BatchId = Annotated[int, typer.Argument(metavar="BATCH", help="The batch's number.")]


def list_batches(
    every: Annotated[bool, typer.Option("--all", help="List every batch, whatever its state.")] = False,
    project: Folder = None,
) -> Output:
    """List the batches in quarantine.

    Example: tidegate quarantine list --all
    """
    from tidegate.frontends.cli.views import batch_view
    from tidegate.storage.records import batches

    context = opened(project)
    with context.ledger.read() as tx:
        found = batches.find(tx) if every else batches.quarantined(tx)
    views = [batch_view(context, batch) for batch in found]
    header = ("id", "feed", "partition", "name", "state", "rows", "cause")
    return Output(
        views, table(header, ([v[name] for name in header] for v in views)) if views else ["Nothing is in quarantine."]
    )


def show(
    batch: BatchId, limit: Limit = 20, export: Export = None, unmasked: Unmasked = False, project: Folder = None
) -> Output:
    """Show a batch's results, its failing rows and its history.

    Example: tidegate quarantine show 17 --export failing.csv
    """
    from tidegate.frontends.cli.views import batch_view, exported, results_with_rows
    from tidegate.operations.runs import wording
    from tidegate.pipeline.intake import early_batches
    from tidegate.quality.classification import table_masks
    from tidegate.storage.ledger import schema
    from tidegate.storage.ledger.types import BatchState
    from tidegate.storage.records import batches, journal

    context = opened(project)
    with context.ledger.read() as tx:
        found = batches.get(tx, batch)
        events = journal.events(tx, schema.events.c.batch_id == found.id)
    context = table_masks.unmasked(context, [found.feed]) if unmasked else context
    results = wording.batch_results(context, found)
    views, details = results_with_rows(context, found.feed, results, found.name, limit)
    original = context.home.shown(context.store.place(found.original))
    unread = "not read" if found.is_early else "unreadable"
    rows = unread if found.row_count is None else prose.count(found.row_count, "row")
    owner = context.project.tables[found.feed].owner if found.feed in context.project.tables else None
    lines = [
        f"Batch {found.id}: {prose.subject(found.feed, found.partition)}, {found.name}, {rows}, {found.state}.",
        f"Judged by version {found.contract_version} of its contract. To be resolved by: {owner or 'no named owner'}.",
        f"Original bytes: {original}",
        *(f"{e.at:%Y-%m-%d %H:%M} UTC  {e.kind} ({e.actor}){': ' + e.reason if e.reason else ''}" for e in events),
        *details,
        *exported(context, found.feed, results, found.name, export),
    ]
    if found.state is BatchState.QUARANTINED and found.is_early:
        lines.append(f"It is judged when its time comes. {early_batches.remedy(found)}")
    elif found.state is BatchState.QUARANTINED:
        lines.append(
            f"Land a corrected {found.name}, or: tidegate quarantine release|reject {found.id} --reason REASON"
        )
    value = batch_view(context, found) | {
        "owner": owner,
        "original": original,
        "results": views,
        "events": list(map(asdict, events)),
    }
    return Output(value, lines)


def add(
    batch: Annotated[str, typer.Argument(metavar="BATCH|FEED", help="A batch's number, or a feed's name.")],
    reason: Reason,
    partition: Annotated[str | None, typer.Argument(help="With a feed: the partition whose batches are bad.")] = None,
    project: Folder = None,
) -> Output:
    """Quarantine a batch that was found bad after it was accepted, and label what was built from it suspect.

    Example: tidegate quarantine add sales 2026-03-01 --reason "the till sent test data"
    """
    from tidegate.operations import actions
    from tidegate.pipeline.intake.quarantine import accepted_in

    context = opened(project)
    found = [int(batch)] if batch.isdecimal() and not partition else accepted_in(context, batch, partition)
    return told(actions.add_to_quarantine(context, found, reason))


def release(
    batch: BatchId,
    reason: Reason,
    without_failing_rows: Annotated[
        bool, typer.Option("--without-failing-rows", help="Leave out the rows that break a rule.")
    ] = False,
    project: Folder = None,
) -> Output:
    """Accept a quarantined batch as it is. What is built from it is labelled provisional.

    Example: tidegate quarantine release 17 --reason "voided is a new, agreed status"
    """
    from tidegate.operations import actions

    return told(actions.release_batch(opened(project), batch, reason, without_failing_rows))


def reject(batch: BatchId, reason: Reason, project: Folder = None) -> Output:
    """Resolve a quarantine without the batch.

    Example: tidegate quarantine reject 17 --reason "sent by mistake"
    """
    from tidegate.operations import actions

    return told(actions.reject_batch(opened(project), batch, reason))


def build_app() -> typer.Typer:
    app = typer.Typer(help="See and resolve the batches that were stopped.", no_args_is_help=True)
    register(app, list_batches, name="list")
    for command in (show, add, release, reject):
        register(app, command)
    return app
