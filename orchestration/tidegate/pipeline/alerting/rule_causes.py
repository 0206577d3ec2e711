"""The causes that are rules' results: quarantines, blocked versions, warnings, schema drift and empty loads."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import select

from tidegate import prose
from tidegate.alerts.levels import Cause, Detail
from tidegate.alerts.messages import partitions_in_words, some
from tidegate.alerts.records import open_alerts
from tidegate.alerts.redaction import detail_of
from tidegate.errors import TidegateError
from tidegate.grouping import grouped
from tidegate.next_action import NextAction
from tidegate.pipeline.alerting.alert_context import AlertContext
from tidegate.pipeline.alerting.waiting import unreplaced, waiting_for
from tidegate.pipeline.gate.blocks import read_blocks
from tidegate.pipeline.gate.breaking_changes import CONTRACT
from tidegate.pipeline.gate.timeliness import is_excused
from tidegate.project.contracts import rules
from tidegate.project.contracts.rules import Group, Severity
from tidegate.project.settings.routes import AlertKind
from tidegate.quality.classification.clearances import CLEARANCE
from tidegate.quality.classification.table_masks import masker_in
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.rows import in_chunks
from tidegate.storage.ledger.types import Batch, Outcome, Result, Version
from tidegate.storage.records import audits, journal, versions
from tidegate.storage.records.audits import Audit

FOUND_BAD = "found_bad"


@dataclass(frozen=True)
class _Judged:
    """A batch or a version, with its latest audits and those of their results that are at issue."""

    item: Batch | Version
    at: datetime
    audits: Sequence[Audit]
    broken: Sequence[Result] = ()

    def where(self, chosen: Callable[[Result], bool]) -> "_Judged":
        latest = {result.rule: result for audit in self.audits for result in audit.results}
        found = [result for result in latest.values() if chosen(result)]
        # A skipped rule is only the echo of another's failure, if there is one.
        return replace(self, broken=[result for result in found if result.outcome is not Outcome.SKIPPED] or found)


def _of_batches(alerting: AlertContext, held: Sequence[Batch]) -> list[_Judged]:
    ids = [batch.audit_id for batch in held]
    found = {a.id: a for chunk in in_chunks(ids) for a in audits.find(alerting.tx, schema.audits.c.id.in_(chunk))}
    return [_Judged(batch, batch.landed_at, [found[batch.audit_id]] if batch.audit_id else []) for batch in held]


def _of_versions(alerting: AlertContext, built: Sequence[Version]) -> list[_Judged]:
    in_order = sorted(audits.of_versions(alerting.tx, [each.id for each in built]).values(), key=lambda audit: audit.id)
    found = grouped(in_order, lambda audit: audit.version_id)
    return [_Judged(version, version.built_at, found.get(version.id, [])) for version in built]


def _details(alerting: AlertContext, table: str, judged: Sequence[_Judged]) -> tuple[Detail, ...]:
    """Give each rule's failure in the newest partition that broke it."""
    details, masker = [], masker_in(alerting.tx, alerting.project, table)
    newest = {result.rule: each for each in judged for result in each.broken}
    for rule, each in newest.items():
        results = [result for audit in each.audits for result in audit.results]
        # An alert must go out even if its evidence has been erased.
        with suppress(TidegateError):
            results = [result for audit in each.audits for result in audit.worded(alerting.context.store)]
        result = {result.rule: result for result in (*each.broken, *results)}[rule]
        detail = (
            Detail(result.message) if rule in (FOUND_BAD, CLEARANCE, CONTRACT) else detail_of(masker, result, results)
        )
        several = len({other.item.partition for other in judged}) > 1
        details.append(replace(detail, message=f"{each.item.partition}: {detail.message}") if several else detail)
    return tuple(details)


def _cause(
    alerting: AlertContext, kind: AlertKind, table: str, judged: Sequence[_Judged], said: str, which: str = ""
) -> Cause:
    """`said` follows the table and its partitions in the title, with `{}` for the rules."""
    partitions = tuple(sorted({each.item.partition for each in judged}))
    broken = tuple(dict.fromkeys(result.rule for each in judged for result in each.broken))
    batch_ids = tuple(each.item.id for each in judged if isinstance(each.item, Batch))
    where = partitions_in_words(partitions)
    return alerting.cause(
        kind,
        table,
        f"{table}{f' ({where})' if where else ''} {said.format(some(broken, 3))}",
        min(each.at for each in judged),
        which,
        partitions=partitions,
        rules=broken,
        blocking=kind in (AlertKind.QUARANTINE, AlertKind.BLOCKED_RULE),
        batch_ids=batch_ids,
        version_ids=tuple(each.item.id for each in judged if isinstance(each.item, Version)),
        evidence=tuple(str(each.item.id) for each in judged),
        details=_details(alerting, table, judged),
        next_action=NextAction("quarantine show", batch_ids[-1]) if batch_ids else NextAction("status", table),
    )


def quarantines(alerting: AlertContext) -> Iterator[Cause]:
    for feed in alerting.project.feeds:
        if held := _of_batches(alerting, alerting.state.quarantined.get(feed, [])):
            yield _cause(
                alerting, AlertKind.QUARANTINE, feed, [_stopped(alerting, each) for each in held], "is quarantined"
            )


def _stopped(alerting: AlertContext, judged: _Judged) -> _Judged:
    if not (isinstance(judged.item, Batch) and judged.item.found_bad):
        return judged.where(lambda result: result.blocks)
    events = schema.events.c
    event = journal.events(alerting.tx, events.batch_id == judged.item.id, events.kind == "found bad")[-1]
    said = f"{event.actor} found batch {judged.item.id} bad: {event.reason}"
    return replace(judged, at=event.at, broken=[_failure(FOUND_BAD, said)])


def _failure(rule: str, message: str) -> Result:
    return Result(rule, Group.SCHEMA, Severity.ERROR, Outcome.FAILED, message=message)


def blocked_rules(alerting: AlertContext) -> Iterator[Cause]:
    blocks = read_blocks(alerting.tx, alerting.project, alerting.state)
    refused = {block.version.id: {each.name: each.message for each in block.objections} for block in blocks}
    for name in alerting.project.products:
        own = [block.version for block in blocks if block.version.product == name]
        judged = [_refused(each, refused[each.item.id]) for each in _of_versions(alerting, own)]
        if judged := [each for each in judged if each.broken]:
            yield _cause(alerting, AlertKind.BLOCKED_RULE, name, judged, "is blocked by {}")


def moved_blocks(alerting: AlertContext, found: Sequence[Cause]) -> Iterator[Cause]:
    """An open alert of a block is not over while the product only waits for something else in its place."""
    in_force = {cause.key for cause in found}
    for alert in open_alerts(alerting.tx):
        if alert.kind is not AlertKind.BLOCKED_RULE or alert.key in in_force:
            continue
        marks = tuple(mark for mark in alert.evidence if mark.isdigit())
        partition_ids = unreplaced(alerting.state, versions.by_id(alerting.tx, map(int, marks)).values())
        if waits := waiting_for(alerting.tx, alerting.project, alerting.state, partition_ids):
            partitions = tuple(key for _, key in waits)
            where = partitions_in_words(partitions)
            yield alerting.cause(
                AlertKind.BLOCKED_RULE,
                alert.table,
                f"{alert.table}{f' ({where})' if where else ''} was blocked by {some(alert.rules, 3)}, and still waits",
                alert.since,
                partitions=partitions,
                rules=tuple(alert.rules),
                blocking=True,
                evidence=marks,
                details=tuple(Detail(why) for why in dict.fromkeys(waits.values())),
                next_action=NextAction("status", alert.table),
            )


def _refused(judged: _Judged, objections: Mapping[str, str]) -> _Judged:
    judged = judged.where(lambda result: result.blocks and result.rule in objections)
    conditions = [_failure(name, objections[name]) for name in (CLEARANCE, CONTRACT) if name in objections]
    return replace(judged, broken=[*judged.broken, *conditions])


def warnings(alerting: AlertContext) -> Iterator[Cause]:
    """One stands for as long as rows that broke the rule are accepted or published."""
    for name, table in alerting.project.tables.items():
        judged = _of_batches(alerting, [batch for batch in alerting.state.accepted.get(name, ()) if batch.caveat])
        judged += _of_versions(
            alerting, [e.basis for e in alerting.state.published.get(name, {}).values() if e.basis.caveat]
        )
        tests = {rule.id: rule.test for rule in table.rules}
        for rule, own in _by_rule([each.where(lambda result: result.warns) for each in judged]).items():
            cause = _cause(alerting, AlertKind.WARNING_RULE, name, own, "broke {}, and goes out as provisional", rule)
            empty = isinstance(tests.get(rule), rules.RowCount) and not all(each.item.row_count for each in own)
            reconciles = isinstance(tests.get(rule), rules.Reconcile) or "reconcil" in rule.casefold()
            yield replace(cause, grave=empty or reconciles)


def _by_rule(judged: Sequence[_Judged]) -> dict[str, list[_Judged]]:
    singly = (replace(each, broken=[result]) for each in judged for result in each.broken)
    return grouped(singly, lambda each: each.broken[0].rule)


def latest_loads(alerting: AlertContext) -> Iterator[Cause]:
    """What stops nothing and labels nothing is judged on a table's latest load, and ends with a clean one."""
    for name, table in alerting.project.tables.items():
        judged = _latest_load(alerting, name)
        shape = (rules.Present, rules.NoNewColumns, rules.SameTypes)
        of_shape = {rule.id for rule in table.rules if isinstance(rule.test, shape) and name in alerting.project.feeds}
        noted = [each.where(_is_minor) for each in judged]
        drifted = [replace(each, broken=[r for r in each.broken if r.rule in of_shape]) for each in noted]
        if drifted := [each for each in drifted if each.broken]:
            yield _cause(alerting, AlertKind.SCHEMA_DRIFT, name, drifted, "has other columns than its contract")
        for rule, own in _by_rule(noted).items():
            if rule not in of_shape:
                yield _cause(alerting, AlertKind.MINOR_RULE, name, own, "broke the minor rule {}", rule)
        # A contract that has a rule on the row count has said what it thinks of an empty load.
        if not any(isinstance(rule.test, rules.RowCount) for rule in table.rules):
            yield from _empty_load(alerting, name, judged)


def _is_minor(result: Result) -> bool:
    """Monitors that only record tell nobody."""
    return result.severity is Severity.INFO and result.outcome is Outcome.FAILED and result.group is not Group.MONITORS


def _latest_load(alerting: AlertContext, name: str) -> list[_Judged]:
    """Return a product's newest partition, or a feed's newest batch and those accepted in the same run."""
    if by_partition := alerting.state.published.get(name):
        return _of_versions(alerting, [by_partition[max(by_partition)].basis])
    if not (held := alerting.state.accepted.get(name)):
        return []
    columns = schema.audits.c
    runs = select(columns.run).where(columns.id.in_([held[-1].audit_id, max(held, key=lambda b: b.id).audit_id]))
    together: set[int] = set(alerting.tx.scalars(select(columns.id).where(columns.run.in_(runs.correlate(None)))))
    return _of_batches(alerting, [batch for batch in held if batch.audit_id in together])


def _empty_load(alerting: AlertContext, feed: str, judged: Sequence[_Judged]) -> Iterator[Cause]:
    filled = {batch.partition: batch for batch in alerting.state.accepted.get(feed, ()) if batch.row_count}
    empty = [
        each
        for each in judged
        if isinstance(each.item, Batch)
        and each.item.partition not in filled
        and not is_excused(alerting.project, alerting.state, feed, each.item.partition)
    ]
    if empty:
        usual = "No accepted batch has any"
        if filled:
            usual = f"The last load with rows had {prose.count(filled[max(filled)].row_count or 0, 'row')}"
        cause = _cause(alerting, AlertKind.EMPTY_LOAD, feed, empty, "arrived with no rows")
        yield replace(cause, grave=True, details=(Detail(usual, expected="at least 1 row", actual="0 rows"),))
