"""The commands about how feeds behave: `skip`, `sla`, `drift accept` and `replay`."""

from datetime import timedelta
from typing import Annotated

import typer

from tidegate import prose
from tidegate.errors import TidegateError, suggest
from tidegate.frontends.cli.commands import First, Folder, Last, Reason, opened, register
from tidegate.frontends.cli.containing import told
from tidegate.frontends.cli.output import Exit, Output, progress, table

TableName = Annotated[str, typer.Argument(metavar="TABLE", help="A feed's or a product's name.")]
AnyTable = Annotated[str | None, typer.Argument(metavar="[TABLE]", help="Only this one.")]


def skip(
    name: TableName,
    reason: Reason,
    partition: Annotated[str | None, typer.Argument(help="One partition, in place of --from and --to.")] = None,
    first: First = None,
    last: Last = None,
    project: Folder = None,
) -> Output:
    """Record an expected absence, so that it is no outage and spoils no baseline.

    Example: tidegate skip sales 2026-12-25 --reason "the shops are closed"
    """
    from tidegate.operations import actions

    start = partition or first
    if not start or (partition and first):
        raise TidegateError("Say what to skip: one partition, or --from and --to.")
    return told(actions.skip(opened(project), name, start, last, reason))


def sla(name: AnyTable = None, project: Folder = None) -> Output:
    """Show each table's age, missing partitions, latency, availability and quality, and what it is missing.

    Example: tidegate sla sales
    """
    from tidegate.frontends.cli.views import miss_view
    from tidegate.operations.runs import wording
    from tidegate.pipeline.service_levels.measuring import PERCENTILES, find_misses
    from tidegate.pipeline.service_levels.misses import read_records
    from tidegate.storage.records.state import read_state

    context = opened(project)
    with context.ledger.read() as tx:
        state = read_state(tx)
        records = read_records(
            tx, context, state, [context.project.table(name).name] if name else context.project.tables
        )
    missed = {record.table.name: list(find_misses(context.project, state, record)) for record in records}

    def seconds(length: timedelta | None) -> float | None:
        return None if length is None else length.total_seconds()

    value = [
        {
            "table": record.table.name,
            "age_seconds": seconds(record.age),
            "missing": record.missing,
            "latency_seconds": {f"p{percentile}": seconds(record.latency(percentile)) for percentile in PERCENTILES},
            "availability": record.availability,
            "quality": record.quality,
            "misses": list(map(miss_view, missed[record.table.name])),
        }
        for record in records
    ]
    rows = [
        (
            record.table.name,
            *(
                None if each is None else prose.duration(each)
                for each in (record.age, *map(record.latency, PERCENTILES))
            ),
            *(None if share is None else f"{share:.1f}%" for share in (record.availability, record.quality)),
            wording.spans(record.missing),
        )
        for record in records
    ]
    lines = [*table(("table", "age", "p50", "p95", "p99", "availability", "quality", "missing"), rows)]
    return Output(value, [*lines, *wording.miss_lines(miss for found in missed.values() for miss in found)])


def accept(
    name: TableName,
    partition: Annotated[str, typer.Argument(help="The first partition at the new level.")],
    reason: Reason,
    rule: Annotated[str | None, typer.Option(help="Default: each drift rule that the partition broke.")] = None,
    project: Folder = None,
) -> Output:
    """Accept that the data has really moved. The baseline starts again there.

    Example: tidegate drift accept sales 2026-03-22 --reason "forty new shops"
    """
    from tidegate.operations import actions

    return told(actions.accept_shift(opened(project), name, partition, rule, reason))


def replay(
    feed: Annotated[str | None, typer.Argument(help="Only this feed.")] = None,
    first: First = None,
    last: Last = None,
    project: Folder = None,
) -> Output:
    """Run today's rules over the archived batches, and say which would have breached. It changes nothing.

    Example: tidegate replay sales --from 2026-01-01
    """
    from dataclasses import replace

    from tidegate.frontends.cli.views import result_view
    from tidegate.pipeline.intake import replay as replaying
    from tidegate.project.settings.settings_file import find_project
    from tidegate.quality.classification.table_masks import masker_for
    from tidegate.storage.context import try_context
    from tidegate.storage.ledger.types import Outcome

    with progress() as tell:
        context = replace(try_context(find_project(project)), progress=tell)
        if feed and feed not in context.project.feeds:
            raise TidegateError(f"{feed} is no feed. {suggest(feed, context.project.feeds)}")
        period = context.project.calendar.between(first, last)
        replayed = [
            replace(each, results=tuple(masker_for(context, name).results(each.results)))
            for name in ([feed] if feed else context.project.feeds)
            for each in replaying.replay(context, name, period)
        ]
    breached = [each for each in replayed if each.breaches]
    skipped = sorted(
        {r.message for each in replayed if not each.breaches for r in each.results if r.outcome is Outcome.SKIPPED}
    )
    rows = [
        (each.batch.feed, each.batch.partition, result.rule, "blocks" if result.blocks else "warns", result.message)
        for each in breached
        for result in each.breaches
    ]
    breaches = [
        {
            "batch": b.id,
            "feed": b.feed,
            "partition": b.partition or None,
            "results": list(map(result_view, each.breaches)),
        }
        for each in breached
        for b in [each.batch]
    ]
    lines = [*table(("feed", "partition", "rule", "effect", "finding"), rows)] if rows else []
    lines += [*skipped, f"{len(breached)} of {prose.count(len(replayed), 'batch', 'batches')} would have breached."]
    value = {"batches": len(replayed), "breaches": breaches, "skipped": skipped}
    return Output(value, lines, Exit.DATA_SAID_NO if breached else Exit.FINE)


def add_to(app: typer.Typer) -> None:
    register(app, skip, "Every day")
    register(app, sla, "Every day")
    register(app, replay, "Learning")
    drift = typer.Typer(help="Decide about shifts in the data.", no_args_is_help=True)
    register(drift, accept)
    app.add_typer(drift, name="drift", rich_help_panel="Containing")
