"""The actions that a playbook can take, and how the ledger shows that one is no longer needed."""

from collections.abc import Collection
from dataclasses import replace

from tidegate.errors import Refusal
from tidegate.incidents.facts.case import Case, read_case
from tidegate.incidents.playbooks.definition import PlaybookAction, StepCondition
from tidegate.incidents.playbooks.effects import Effects
from tidegate.operations import actions, acts
from tidegate.operations.actions import OperationResult
from tidegate.operations.playbook_runs import containment
from tidegate.operations.runs import pipeline_run, requests, restatement, wording
from tidegate.operations.runs.pipeline_run import RunReport
from tidegate.operations.runs.requests import RunRequest
from tidegate.project.settings.incidents import Containment
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Hold
from tidegate.storage.records import incidents, restatements
from tidegate.storage.records.incidents import IncidentState

MEANINGS = {
    PlaybookAction.PAUSE: "Hold the affected products. What is published stays readable.",
    PlaybookAction.QUARANTINE: "Quarantine the bad batches.",
    PlaybookAction.STOP_DELIVERY: "Hold each affected copy. It keeps the rows that it has.",
    PlaybookAction.WITHDRAW: "Take the affected partitions out of the warehouse and the managed copies.",
    PlaybookAction.SERVE_EARLIER: "Go back to the last release before the bad rows.",
    PlaybookAction.LABEL_SUSPECT: "Label the affected partitions suspect.",
    PlaybookAction.TRACE: "List who is affected, and what lineage cannot see.",
    PlaybookAction.DELIVER: "Write the managed copies that are behind, unless they are held.",
    PlaybookAction.TAKE_IN: "Take in what has landed, and publish what passes.",
    PlaybookAction.RECOVER: "Take in what has landed, and stop here unless that ends the gap.",
    PlaybookAction.RESTATE: "Rebuild and audit the affected range, and show the difference.",
    PlaybookAction.PUBLISH: "Release the restatement, all at once.",
    PlaybookAction.RESUME: "Lift the holds that the incident has placed or adopted, where no other stands beside them.",
    PlaybookAction.CLOSE: "Verify afresh, and close.",
}
_CONTAINING = (*Containment, PlaybookAction.LABEL_SUSPECT)


def is_restated(context: Context, case: Case) -> bool:
    with context.ledger.read() as tx:
        return case.correction.done or any(each.incident == case.incident.id for each in restatements.waiting(tx))


def goal_holds(effects: Effects, action: PlaybookAction, holding: Collection[StepCondition]) -> bool | None:
    """Judge an action's own part, without its deliveries. Return None where only the record can say."""
    context, case, corrected = effects.context, effects.case, StepCondition.CORRECTED in holding
    if action in _CONTAINING and corrected:
        return True
    if action is PlaybookAction.PAUSE:
        held, ancestors = {hold.subject for hold in case.state.holds}, context.project.ancestors
        roots = containment.roots(context, case) or [case.incident.subject]
        return all(held.intersection((name, *ancestors(name))) for name in roots)
    if action is PlaybookAction.STOP_DELIVERY:
        copies, tables = context.project.copies, set(case.incident.tables)
        held_copies = (copies[hold.subject] for hold in case.state.holds if hold.subject in copies)
        return None if any(tables.intersection(copy.products) for copy in held_copies) else False
    if action in (PlaybookAction.WITHDRAW, PlaybookAction.SERVE_EARLIER) and effects.still_published():
        return False
    return {
        PlaybookAction.RESTATE: StepCondition.RESTATED in holding,
        PlaybookAction.PUBLISH: corrected,
        PlaybookAction.RECOVER: corrected,
        PlaybookAction.RESUME: corrected and not _holds(context, case),
        PlaybookAction.CLOSE: case.incident.state is not IncidentState.OPEN,
    }.get(action)


def take(context: Context, case: Case, action: PlaybookAction) -> OperationResult:
    number, reason, products = case.incident.id, containment.reason_of(case), containment.roots(context, case)
    match action:
        case PlaybookAction.LABEL_SUSPECT:
            # An earlier release that is served in their place is not in doubt.
            readable = {bad.product for bad in case.reach.wrong if bad.published[-1].until is None}
            marked = [
                actions.suspect(context, n, *ends, reason, number) for n, ends in products.items() if n in readable
            ]
            return containment.together(marked or [actions.deliver(context)])
        case PlaybookAction.TRACE:
            readers = (f"{r.name} ({r.owner or 'no known owner'}, {r.basis})" for r in case.reach.readers)
            return OperationResult(
                {}, [f"Affected: {', '.join(readers) or 'no known consumer'}.", *case.reach.impact.unknown]
            )
        case PlaybookAction.DELIVER:
            return actions.deliver(context)
        case PlaybookAction.TAKE_IN | PlaybookAction.RECOVER:
            return OperationResult({}, _run(context, case, must_correct=action is PlaybookAction.RECOVER))
        case PlaybookAction.RESTATE:
            return OperationResult({}, _restate(context, case))
        case PlaybookAction.PUBLISH:
            return OperationResult({}, _passed(context, restatement.publish(context, incident=number)))
        case PlaybookAction.RESUME:
            why = f"{reason} is corrected" if case.correction.done else reason
            subjects = dict.fromkeys(hold.subject for hold in _holds(context, case))
            return containment.together([actions.resume(context, name, why) for name in subjects])
        case PlaybookAction.CLOSE:
            closed = acts.close(context, number)
            if closed.facts["left"]:
                raise Refusal("\n".join(closed.lines))
            return closed
        case _:
            return acts.contain(context, number, Containment(action), None, None)


def _holds(context: Context, case: Case) -> list[Hold]:
    """Resuming lifts all of a table's holds, so a table that another incident holds too is left alone."""
    with context.ledger.read() as tx:
        own = incidents.holds_placed_by(tx, case.incident.id) | {hold.id for hold in case.adopted}
    shared = {hold.subject for hold in case.state.holds if hold.id not in own}
    return [hold for hold in case.state.holds if hold.subject not in shared]


def _run(context: Context, case: Case, *, must_correct: bool) -> list[str]:
    context = restatement.with_todays_files(context)
    lines = list(wording.report_lines(context, pipeline_run.carry_out(context, requests.everything(context.project))))
    if must_correct and (faults := read_case(context, case.incident.id).correction.lines()):
        raise Refusal("\n".join([*faults, *lines]))
    return lines


def _restate(context: Context, case: Case) -> list[str]:
    context = restatement.with_todays_files(context)
    if not (products := containment.roots(context, case)):
        raise Refusal(f"No product is built from {case.incident.subject}, so there is nothing to restate.")
    ends = [(name, key) for name, keys in products.items() for key in keys if key]
    scope = requests.backfill_scope(context.project, next(iter(products)), None, None, True, case.incident.id)
    period = requests.covering(context.project, ends) or scope.period
    scope = replace(scope, products=tuple(products), period=period, only_outdated=False)
    return _passed(context, pipeline_run.carry_out(context, RunRequest(scope, publish=False)))


def _passed(context: Context, report: RunReport) -> list[str]:
    lines = list(wording.report_lines(context, report))
    if report.data_said_no:
        raise Refusal("\n".join(lines))
    return lines
