"""How feeds behave: expected absences, service levels, shifts, and rules tried on the past."""

from dataclasses import replace
from datetime import timedelta

from tidegate import prose
from tidegate.errors import TidegateError, suggest
from tidegate.operations.definitions.containment import AcceptShift
from tidegate.operations.definitions.daily import ServiceLevels, Skip
from tidegate.operations.definitions.learning import Replay
from tidegate.operations.execution import Call
from tidegate.operations.formatting import table
from tidegate.operations.handlers.views import miss_view, result_view
from tidegate.operations.result import OperationResult, refused_if
from tidegate.operations.runs import wording
from tidegate.pipeline.intake import drift_shifts, replay
from tidegate.pipeline.service_levels import misses
from tidegate.pipeline.service_levels.measuring import PERCENTILES, find_misses
from tidegate.pipeline.service_levels.misses import read_records
from tidegate.project.partitions import grain_of
from tidegate.project.settings.monitors import Sensitivity
from tidegate.quality.classification.table_masks import masker_for
from tidegate.storage.context import try_context
from tidegate.storage.ledger.types import Outcome
from tidegate.storage.records.state import read_state


def skip(call: Call, given: Skip) -> OperationResult:
    if not (first := given.partition or given.first) or (given.partition and given.first):
        raise TidegateError("Say what to skip: one partition, or --from and --to.")
    context, name = call.context, given.table
    partitions = misses.skip(context, name, context.project.calendar.between(first, given.last or first), given.reason)
    line = f"Nothing is expected of {name} {wording.spans(partitions)}: no wait, no missed deadline, no baseline."
    return OperationResult({"table": name, "partitions": partitions}, [line])


def accept_shift(call: Call, given: AcceptShift) -> OperationResult:
    if grain_of(given.partition) is not call.context.project.table(given.table).grain:
        raise TidegateError(f"{given.partition} is no partition of {given.table}. Name the first one at the new level.")
    rules = drift_shifts.accept_shift(call.context, given.table, given.partition, given.rule, given.reason)
    line = f"The baseline of {' and '.join(rules)} starts again at {given.table} {given.partition}."
    return OperationResult({"rules": rules}, [line, "The next run judges what it stopped from there on again."])


def sla(call: Call, given: ServiceLevels) -> OperationResult:
    context = call.context
    names = [context.project.table(given.table).name] if given.table else context.project.tables
    with context.ledger.read() as tx:
        records = read_records(tx, context, state := read_state(tx), names)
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
    rows = []
    for record in records:
        times = (
            None if each is None else prose.duration(each) for each in (record.age, *map(record.latency, PERCENTILES))
        )
        shares = (None if share is None else f"{share:.1f}%" for share in (record.availability, record.quality))
        rows.append((record.table.name, *times, *shares, wording.spans(record.missing)))
    lines = [*table(("table", "age", "p50", "p95", "p99", "availability", "quality", "missing"), rows)]
    return OperationResult(value, [*lines, *wording.miss_lines(miss for found in missed.values() for miss in found)])


def replay_rules(call: Call, given: Replay) -> OperationResult:
    context = replace(try_context(call.home), progress=call.caller.progress)
    if given.sensitivity:
        settings = context.home.settings
        monitors = settings.monitors.model_copy(update={"sensitivity": Sensitivity(given.sensitivity)})
        context = replace(
            context, home=replace(context.home, settings=settings.model_copy(update={"monitors": monitors}))
        )
    if given.feed and given.feed not in context.project.feeds:
        raise TidegateError(f"{given.feed} is no feed. {suggest(given.feed, context.project.feeds)}")
    period = context.project.calendar.between(given.first, given.last)
    replayed = [
        replace(each, results=tuple(masker_for(context, name).results(each.results)))
        for name in ([given.feed] if given.feed else context.project.feeds)
        for each in replay.replay(context, name, period)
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
        {"batch": each.batch.id, "feed": each.batch.feed, "partition": each.batch.partition or None}
        | {"results": list(map(result_view, each.breaches))}
        for each in breached
    ]
    lines = [*table(("feed", "partition", "rule", "effect", "finding"), rows)] if rows else []
    lines += [*skipped, f"{len(breached)} of {prose.count(len(replayed), 'batch', 'batches')} would have breached."]
    value = {"batches": len(replayed), "breaches": breaches, "skipped": skipped}
    return OperationResult(value, lines, refused_if(breached))
