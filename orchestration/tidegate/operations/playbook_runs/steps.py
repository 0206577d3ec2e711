"""The actions that a playbook can take, and how the ledger shows that one is no longer needed."""

from collections.abc import Collection

from tidegate.errors import Refusal
from tidegate.incidents.facts.case import Case, read_case, root_products
from tidegate.incidents.playbooks.definition import PlaybookAction, StepCondition
from tidegate.incidents.playbooks.effects import Effects
from tidegate.operations.definitions.containment import Resume, Suspect
from tidegate.operations.definitions.daily import Run
from tidegate.operations.definitions.incidents import CloseIncident, ContainIncident
from tidegate.operations.definitions.recovery import Deliver, Publish, RestateIncident
from tidegate.operations.execution import Call
from tidegate.operations.operation import Input
from tidegate.operations.playbook_runs import containment
from tidegate.operations.result import ExitStatus, OperationResult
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
    PlaybookAction.SERVE_EARLIER: "Go back to the last good release before the bad rows.",
    PlaybookAction.LABEL_SUSPECT: "Label the affected partitions suspect.",
    PlaybookAction.TRACE: "List who is affected, and what lineage cannot see.",
    PlaybookAction.DELIVER: "Write the managed copies that are behind, unless they are held.",
    PlaybookAction.TAKE_IN: "Take in what has arrived, and publish what passes.",
    PlaybookAction.RECOVER: "Take in what has arrived, and stop here unless that ends the gap.",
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
        roots = root_products(context.project, case) or [case.incident.subject]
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


def inputs_of(context: Context, case: Case, action: PlaybookAction) -> list[Input]:
    """Return the operations that make up an action."""
    number, reason = case.incident.id, containment.reason_of(case)
    match action:
        case PlaybookAction.LABEL_SUSPECT:
            # An earlier release that is served in their place is not in doubt.
            readable = {bad.product for bad in case.reach.wrong if bad.published[-1].until is None}
            marks: list[Input] = [
                Suspect(product=name, first=first, last=last, reason=reason, incident=number)
                for name, (first, last) in root_products(context.project, case).items()
                if name in readable
            ]
            return marks or [Deliver()]
        case PlaybookAction.TRACE:
            return []
        case PlaybookAction.DELIVER:
            return [Deliver()]
        case PlaybookAction.TAKE_IN | PlaybookAction.RECOVER:
            return [Run()]
        case PlaybookAction.RESTATE:
            return [RestateIncident(incident=number)]
        case PlaybookAction.PUBLISH:
            return [Publish(incident=number)]
        case PlaybookAction.RESUME:
            why = f"{reason} is corrected" if case.correction.done else reason
            subjects = dict.fromkeys(hold.subject for hold in _holds(context, case))
            return [Resume(product=name, reason=why) for name in subjects]
        case PlaybookAction.CLOSE:
            return [CloseIncident(incident=number)]
        case _:
            return [ContainIncident(incident=number, choice=Containment(action))]


def take(call: Call, case: Case, action: PlaybookAction) -> OperationResult:
    inputs = inputs_of(call.context, case, action)
    match action:
        case PlaybookAction.TRACE:
            readers = (f"{r.name} ({r.owner or 'no known owner'}, {r.basis})" for r in case.reach.readers)
            lines = [f"Affected: {', '.join(readers) or 'no known consumer'}.", *case.reach.impact.unknown]
            return OperationResult({}, lines)
        case PlaybookAction.TAKE_IN | PlaybookAction.RECOVER:
            lines = list(call.step(*inputs).lines)
            faults = read_case(call.context, case.incident.id).correction.lines()
            if action is PlaybookAction.RECOVER and faults:
                raise Refusal("\n".join([*faults, *lines]))
            return OperationResult({}, lines)
        case PlaybookAction.RESTATE | PlaybookAction.PUBLISH | PlaybookAction.CLOSE:
            return _passed(call.step(*inputs))
        case _:
            return containment.together(call, inputs)


def _passed(result: OperationResult) -> OperationResult:
    """A copy that was not written is no refusal: the runner finds that the step's effect is missing."""
    if result.report.data_said_no if result.report else result.status is ExitStatus.REFUSED:
        raise Refusal("\n".join(result.lines))
    return result


def _holds(context: Context, case: Case) -> list[Hold]:
    """Resuming lifts all of a table's holds, so a table that another incident holds too is left alone."""
    with context.ledger.read() as tx:
        own = incidents.holds_placed_by(tx, case.incident.id) | {hold.id for hold in case.adopted}
    shared = {hold.subject for hold in case.state.holds if hold.id not in own}
    return [hold for hold in case.state.holds if hold.subject not in shared]
