"""Batches, verdicts and reports in words: where, what is wrong, and what to do next."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import TYPE_CHECKING

from tidegate import prose
from tidegate.next_action import REASON, NextAction, Placeholder
from tidegate.operations.runs.restatement_wording import OBSERVING, outcome_lines, pending_lines
from tidegate.pipeline.gate.decision import HOLD, INPUTS, RESTATEMENT, REVISION, WITHDRAWN, Verdict
from tidegate.pipeline.gate.readiness import ARRIVED, QUARANTINE
from tidegate.pipeline.intake import early_batches
from tidegate.pipeline.intake.drift_shifts import persistent_breaches
from tidegate.project.contracts.rules import FINDING_PREFIX, Group
from tidegate.project.partitions import grain_of
from tidegate.quality.classification.table_masks import masker_for
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.types import Batch, BatchState, Miss, Outcome, Result
from tidegate.storage.records import audits, journal, misses
from tidegate.storage.records.state import read_state

if TYPE_CHECKING:
    from tidegate.operations.runs.report import RunReport
    from tidegate.pipeline.delivery.deliver import Delivery

_MOST_LINES = 12


def spans(partitions: Iterable[str]) -> str:
    """Write `03-01, 03-02, 03-03, 03-05` as `03-01 to 03-03, 03-05`."""
    runs: list[list[str]] = []
    for key in sorted(set(partitions) - {""}):
        if runs and grain_of(key).shift(key, -1) == runs[-1][1]:
            runs[-1][1] = key
        else:
            runs.append([key, key])
    written = [prose.span(*run) for run in runs]
    return ", ".join(written if len(written) <= 6 else [*written[:3], "...", *written[-2:]])


def by_table(partition_ids: Iterable[tuple[str, str]]) -> list[str]:
    grouped: dict[str, list[str]] = {}
    for table, partition in partition_ids:
        grouped.setdefault(table, []).append(partition)
    by_span: dict[str, list[str]] = {}
    for table, partitions in grouped.items():
        by_span.setdefault(spans(partitions), []).append(table)
    return [prose.subject(", ".join(tables), span) for span, tables in by_span.items()]


def batch_results(context: Context, batch: Batch) -> list[Result]:
    with context.ledger.read() as tx:
        results = audits.get(tx, batch.audit_id).worded(context.store)
    return masker_for(context, batch.feed).results(results)


def verdict_results(context: Context, verdict: Verdict) -> list[Result]:
    results = [result for audit in verdict.audits for result in audit.worded(context.store)]
    return masker_for(context, verdict.product).results(results) if results else []


def causes(results: Iterable[Result]) -> list[str]:
    """A skipped rule is only the echo of another's failure, if there is one."""
    blocking = [result for result in results if result.blocks]
    return [r.message for r in blocking if r.outcome is not Outcome.SKIPPED] or [r.message for r in blocking]


def quarantine_cause(context: Context, batch: Batch) -> str:
    if not batch.found_bad:
        found = causes(batch_results(context, batch))
        return "; ".join(found[:3]) + (f"; and {len(found) - 3} more" if len(found) > 3 else "")
    with context.ledger.read() as tx:
        event = journal.events(tx, schema.events.c.batch_id == batch.id, schema.events.c.kind == "found bad")[-1]
    return f"{event.actor} found it bad: {event.reason}"


def is_only_unusual(results: Iterable[Result]) -> bool:
    blocking = [result for result in results if result.blocks]
    return bool(blocking) and all(result.is_finding for result in blocking)


def how_to_answer(table: str, partition: str) -> str:
    once = NextAction("monitor once", table, partition or None, reason=REASON)
    normal, fault = NextAction("monitor normal"), NextAction("monitor fault")
    return f"If this was a one-off: {once}. Likewise {normal} if it will stay so, or {fault} if the rows are wrong."


def quarantine_lines(context: Context, batch: Batch) -> list[str]:
    from tidegate.pipeline.alerting.alert_context import AlertContext
    from tidegate.pipeline.intake.quarantine import correction

    table = context.project.tables.get(batch.feed)
    with context.ledger.read() as tx:
        state = read_state(tx)
        stopped = [each.partition for each in state.quarantined.get(batch.feed, ())]
        good = AlertContext(tx, context, state).last_good(batch.feed, stopped, is_stopped=True)
    advice = f"{correction(context, batch.feed)}, or see: {NextAction('quarantine show', batch.id)}"
    if not batch.found_bad and is_only_unusual(batch_results(context, batch)):
        advice = f"See: {NextAction('quarantine show', batch.id)}\n  {how_to_answer(batch.feed, batch.partition)}"
    if batch.is_early:
        advice = f"The batch will be checked when its partition begins. {early_batches.remedy(batch)}"
    return [
        f"{prose.subject(batch.feed, batch.partition)} is quarantined: {prose.ended(quarantine_cause(context, batch))}",
        f"  Owner: {(table and table.owner) or context.home.settings.alerts.default_team or 'none named'}. "
        f"Last good load: {good}. {advice}",
    ]


def objection_messages(context: Context, verdict: Verdict) -> list[str]:
    worded = {result.rule: result for result in verdict_results(context, verdict)}
    rules = causes(worded[objection.name] for objection in verdict.objections if objection.is_rule)
    return rules + [objection.message for objection in verdict.objections if not objection.is_rule]


def _is_about_columns(result: Result) -> bool:
    return result.outcome is Outcome.FAILED and (result.rule == "no_new_columns" or result.rule.endswith(".present"))


def next_step(context: Context, verdict: Verdict, last: str | None = None) -> str:
    names = {objection.name for objection in verdict.objections if not objection.is_rule}
    product, first = verdict.product, verdict.partition or None
    if rules := [objection for objection in verdict.objections if objection.is_rule]:
        show = NextAction("status", product, first)
        if any(result.blocks and _is_about_columns(result) for result in verdict.results):
            return f"If the model's columns were meant to change, run: {NextAction('contract update')}"
        if all(rule.name.startswith(FINDING_PREFIX) for rule in rules):
            return f"See: {show}\n  {how_to_answer(product, verdict.partition)}"
        made = context.project.products[product]
        seed = made.is_seed and f"the seed {context.project.nodes[made.node].file}"
        if not rules[0].inputs:
            return f"Correct {seed or 'the model'} and run again. For details, see: {show}"
        broken = " and ".join(rule.name for rule in rules)
        return f"Correct {seed or 'the data or the model'}, or waive {broken}. See: {show}"
    if RESTATEMENT in names:
        return (
            f"Release that restatement with `{NextAction('publish')}`, "
            f"or drop it with `{NextAction('publish', discard=True)}`."
        )
    if WITHDRAWN in names:
        return "If those rows are right, widen the backfill's range to include them."
    if HOLD in names:
        return f"When it is safe, lift the hold with: {NextAction('resume', Placeholder('NAME'), reason=REASON)}"
    if QUARANTINE in names or ARRIVED in names:
        return ""
    if REVISION in names:
        backfill = NextAction("backfill", product, from_=first, to=first and (last or first), reason=REASON)
        return f"To publish it as a revision: {backfill}"
    return "To build it from the new inputs, repeat the run or the backfill." if INPUTS in names else ""


def refusal_lines(context: Context, verdicts: Iterable[Verdict]) -> Iterator[str]:
    """One paragraph for neighbouring partitions that are stopped for the same kinds of reason."""
    refused = [verdict for verdict in verdicts if verdict.objections]
    waiting: dict[tuple[str, str], list[str]] = {}
    for product, own in groupby(refused, lambda verdict: verdict.product):
        groups = [list(group) for _, group in groupby(own, lambda verdict: [o.name for o in verdict.objections])]
        for group in groups[:_MOST_LINES]:
            first, span = group[0], spans(verdict.partition for verdict in group)
            example = f". On {first.partition}," if len(group) > 1 else ":"
            why = prose.ended(f"{example} {'; '.join(objection_messages(context, first))}")
            if first.is_waiting:
                waiting.setdefault((span, why), []).append(product)
                continue
            yield f"{prose.subject(product, span)} is blocked{why}"
            if step := next_step(context, first, group[-1].partition):
                yield f"  {step}"
        if len(groups) > _MOST_LINES:
            yield f"More partitions of {product} are stopped. See: {NextAction('status', product)}"
    for (span, why), products in waiting.items():
        yield f"{prose.subject(', '.join(products), span)} {'is' if len(products) == 1 else 'are'} waiting{why}"


def persistent_lines(context: Context, feeds: Iterable[str]) -> Iterator[str]:
    with context.ledger.read() as tx:
        found = {feed: persistent_breaches(tx, context, feed) for feed in sorted(feeds)}
    for feed, breaches in found.items():
        for rule, keys in breaches:
            yield f"{feed} has broken {rule} in the same way {len(keys)} times running, since {keys[0]}."
            accept = NextAction("drift accept", feed, keys[0], rule=rule, reason=REASON)
            yield f"  If that is the new normal: {accept}"


def miss_lines(missed: Iterable[Miss]) -> Iterator[str]:
    for _, group in groupby(missed, lambda miss: (miss.subject, miss.kind)):
        first, *more = group
        others = f", and {prose.count(len(more), 'later partition')} too" if more else ""
        yield f"{'Warning' if first.kind in misses.WARNINGS else 'Missed'}: {first.message}{others}."


def delivery_lines(deliveries: "Iterable[Delivery]") -> Iterator[str]:
    for delivery in deliveries:
        yield from delivery.lines()


def _remarks(subjects: Iterable[tuple[tuple[str, str], list[Result]]]) -> Iterator[str]:
    """One line for each rule that was broken without stopping anything."""
    broken: dict[tuple[str, str], list[tuple[str, Result]]] = {}
    for (table, partition), results in subjects:
        for result in results:
            if result.warns or (
                result.outcome is Outcome.FAILED and result.group is Group.SCHEMA and not result.failed_rows
            ):
                broken.setdefault((table, result.rule), []).append((partition, result))
    for (table, _), found in broken.items():
        partition, result = found[0]
        example = f". On {partition}," if len(found) > 1 else ":"
        subject = prose.subject(table, spans(key for key, _ in found))
        what = f"went through, and broke {result.rule}" if result.warns else "differs from its contract"
        yield f"{subject} {what}{example} {prose.ended(result.message)}"
        if result.is_finding:
            yield f"  {how_to_answer(table, partition)}"
    if any(found[0][1].rule == "no_new_columns" for found in broken.values()):
        yield f"  To take new columns in: {NextAction('contract update')}"


def report_lines(context: Context, report: "RunReport") -> Iterator[str]:
    decision = report.decision
    if context.home.settings.mode == "observe":
        yield OBSERVING
    accepted = [batch for batch in report.taken if batch.state is BatchState.ACCEPTED]
    if accepted:
        listed = "; ".join(by_table((batch.feed, batch.partition) for batch in accepted))
        yield f"Accepted {prose.count(len(accepted), 'batch', 'batches')}: {listed}."
    for batch in accepted:
        if batch.rejected_count:
            rejected = f"{prose.count(batch.rejected_count, 'row')} of {prose.subject(batch.feed, batch.partition)}"
            yield f"Rejected {rejected}, and kept the rest. See: {NextAction('quarantine show', batch.id)}"
    yield from report.notes
    yield from report.errors
    for batch in report.quarantined[:_MOST_LINES]:
        yield from quarantine_lines(context, batch)
    if len(report.quarantined) > _MOST_LINES:
        yield (
            f"{len(report.quarantined) - _MOST_LINES} more batches are quarantined. "
            f"See: {NextAction('quarantine list')}"
        )
    passing = [(version.product, version.partition) for version in decision.passing]
    yield from _remarks(
        [((batch.feed, batch.partition), batch_results(context, batch)) for batch in accepted]
        + [(partition_id, verdict_results(context, decision.verdicts[partition_id])) for partition_id in passing]
    )
    yield from persistent_lines(context, {batch.feed for batch in (*report.taken, *report.quarantined)})
    yield from refusal_lines(context, decision.verdicts.values())
    yield from miss_lines(report.misses)
    if not report.request.publish and passing:
        yield f"Built and audited, and not published: {'; '.join(by_table(passing))}."
    elif unchanged := [partition_id for partition_id in passing if partition_id not in decision.released]:
        yield f"Rebuilt, with the same rows as before: {'; '.join(by_table(unchanged))}."
    if decision.release:
        listed = "; ".join(by_table(partition_id for partition_id in passing if partition_id in decision.released))
        yield f"Release {decision.release.id} published {listed}."
    elif report.request.scope.backfill and report.data_said_no:
        yield "Nothing was published: a backfill releases all of its partitions or none."
    elif not report.waiting:
        yield "Nothing new was published."
    yield from outcome_lines(context, decision)
    yield from delivery_lines(report.deliveries)
    yield from pending_lines(report.pending)
