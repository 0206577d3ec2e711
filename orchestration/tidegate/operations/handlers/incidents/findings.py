"""Findings, their actions, and the review across incidents."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

from tidegate import clock
from tidegate.incidents.facts.case import read_case
from tidegate.incidents.review import across_incidents, blame, findings
from tidegate.incidents.review.findings import still_proposed
from tidegate.incidents.review.schedule import review_of
from tidegate.next_action import NextAction, Placeholder
from tidegate.operations.definitions.learning import (
    AcceptFindings,
    AddFinding,
    DropFinding,
    FinishAction,
    ListFindings,
    PlanAction,
    Review,
)
from tidegate.operations.execution import Call
from tidegate.operations.formatting import table
from tidegate.operations.result import OperationResult
from tidegate.storage.records import findings as records
from tidegate.storage.records.findings import ControlFinding


def _lines(found: Sequence[ControlFinding]) -> Iterator[str]:
    for each in found:
        yield f"Finding {each.id}, of incident {each.incident_id}: {each.control} {each.failure_mode}. {each.text}"
        if each.action and each.action_due:
            state = "done" if each.done_at else "overdue" if each.action_due < clock.now().date() else "open"
            yield f"  To {each.action_kind}: {each.action} ({each.action_owner}, by {each.action_due}, {state})"


def list_findings(call: Call, given: ListFindings) -> OperationResult:
    context = call.context
    if given.incident is None:
        with context.ledger.read() as tx:
            found = [each for each in records.find(tx) if each.is_open]
        return OperationResult({"findings": list(map(asdict, found))}, [*_lines(found)] or ["No action is open."])
    case = read_case(context, given.incident)
    with context.ledger.read() as tx:
        found, proposed = records.of_incident(tx, given.incident), still_proposed(tx, context, case)
    review = review_of(context, case)
    lines = [*_lines(found), *(f"Proposed, {p.key}: {p.control} {p.failure_mode}. {p.text}" for p in proposed)]
    if proposed:
        lines.append(f"To accept them all, or some by name: {NextAction('finding accept', given.incident)}")
    value = {"findings": list(map(asdict, found)), "proposed": list(map(asdict, proposed)), "review": asdict(review)}
    return OperationResult(value, [*lines, "\n  ".join(review.lines())])


def accept(call: Call, given: AcceptFindings) -> OperationResult:
    found = findings.accept(call.context, given.incident, given.names)
    return OperationResult(list(map(asdict, found)), [*_lines(found)] or ["Nothing more is proposed."])


def add(call: Call, given: AddFinding) -> OperationResult:
    context = call.context
    found = findings.record(context, given.incident, given.control, given.failure_mode, given.text)
    return OperationResult(asdict(found), [*_lines([found]), *blame.warnings(context, [given.text])])


def action(call: Call, given: PlanAction) -> OperationResult:
    found = findings.plan_action(call.context, given.finding, given.text, given.kind, given.owner, given.due)
    return OperationResult(asdict(found), _lines([found]))


def done(call: Call, given: FinishAction) -> OperationResult:
    found = findings.finish_action(call.context, given.finding)
    return OperationResult(asdict(found), _lines([found]))


def drop(call: Call, given: DropFinding) -> OperationResult:
    found = findings.drop(call.context, given.finding, given.reason)
    return OperationResult(asdict(found), [f"Finding {given.finding} is dropped."])


def review(call: Call, given: Review) -> OperationResult:
    found = across_incidents.review(call.context, given.months)
    header = ("control", "failure mode", "incidents", "by consumers", "h to detect", "h to stop spread")
    rows = [tuple(vars(each).values()) for each in found.controls]
    lines = [
        f"Since {found.since:%Y-%m-%d}:",
        f"  Found by consumers  {found.found_by_consumers} of {found.incidents} incidents",
        f"  Not routed          {found.not_routed}",
        f"  Open actions        {found.open_actions}, over all time",
        *(["", *table((*header, "not stopped", "open actions"), rows)] if rows else []),
    ]
    if found.without_findings:
        see = NextAction("finding list", Placeholder("ID"))
        lines += [f"\n{found.without_findings} of them without a finding so far. See: {see}"]
    return OperationResult(asdict(found), lines)
