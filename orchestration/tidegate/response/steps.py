"""The actions that a playbook can take, and how the ledger shows that one is no longer needed."""

from collections.abc import Collection
from dataclasses import replace

from tidegate.errors import Refusal
from tidegate.incidents.case import Case, read_case
from tidegate.ledger import incidents, restatements
from tidegate.ledger.context import Context
from tidegate.ledger.incidents import Stage
from tidegate.ledger.records import Hold
from tidegate.pipeline import actions, requests, restating, runs, wording
from tidegate.pipeline.actions import Done
from tidegate.pipeline.requests import Request
from tidegate.pipeline.runs import Report
from tidegate.project.incident_settings import Containment
from tidegate.response import acts, containing
from tidegate.response.effects import Effects
from tidegate.response.playbooks import Action, Circumstance

MEANINGS = {
    Action.PAUSE: "Hold the affected products. What is published stays readable.",
    Action.QUARANTINE: "Quarantine the bad batches.",
    Action.STOP_DELIVERY: "Hold each affected copy. It keeps the rows that it has.",
    Action.WITHDRAW: "Take the affected partitions out of the warehouse and the managed copies.",
    Action.SERVE_EARLIER: "Go back to the last release before the bad rows.",
    Action.LABEL_SUSPECT: "Label the affected partitions suspect.",
    Action.TRACE: "List who is affected, and what lineage cannot see.",
    Action.DELIVER: "Write the managed copies that are behind, unless they are held.",
    Action.TAKE_IN: "Take in what has landed, and publish what passes.",
    Action.RECOVER: "Take in what has landed, and stop here unless that ends the gap.",
    Action.RESTATE: "Rebuild and audit the affected range, and show the difference.",
    Action.PUBLISH: "Release the restatement, all at once.",
    Action.RESUME: "Lift the holds that the incident has placed or adopted, where no other stands beside them.",
    Action.CLOSE: "Verify afresh, and close.",
}
_CONTAINING = (*Containment, Action.LABEL_SUSPECT)


def is_restated(context: Context, case: Case) -> bool:
    with context.ledger.read() as tx:
        return case.correction.done or any(each.incident == case.incident.id for each in restatements.waiting(tx))


def goal_holds(effects: Effects, action: Action, holding: Collection[Circumstance]) -> bool | None:
    """Judge an action's own part, without its deliveries. Return None where only the record can say."""
    context, case, corrected = effects.context, effects.case, Circumstance.CORRECTED in holding
    if action in _CONTAINING and corrected:
        return True
    if action is Action.PAUSE:
        held, ancestors = {hold.subject for hold in case.state.holds}, context.project.ancestors
        roots = containing.roots(context, case) or [case.incident.subject]
        return all(held.intersection((name, *ancestors(name))) for name in roots)
    if action is Action.STOP_DELIVERY:
        copies, tables = context.project.copies, set(case.incident.tables)
        held_copies = (copies[hold.subject] for hold in case.state.holds if hold.subject in copies)
        return None if any(tables.intersection(copy.products) for copy in held_copies) else False
    if action in (Action.WITHDRAW, Action.SERVE_EARLIER) and effects.still_published():
        return False
    return {
        Action.RESTATE: Circumstance.RESTATED in holding,
        Action.PUBLISH: corrected,
        Action.RECOVER: corrected,
        Action.RESUME: corrected and not _holds(context, case),
        Action.CLOSE: case.incident.state is not Stage.OPEN,
    }.get(action)


def take(context: Context, case: Case, action: Action) -> Done:
    number, reason, products = case.incident.id, containing.reason_of(case), containing.roots(context, case)
    match action:
        case Action.LABEL_SUSPECT:
            # An earlier release that is served in their place is not in doubt.
            readable = {bad.product for bad in case.reach.wrong if bad.published[-1].until is None}
            marked = [
                actions.suspect(context, n, *ends, reason, number) for n, ends in products.items() if n in readable
            ]
            return containing.together(marked or [actions.deliver(context)])
        case Action.TRACE:
            readers = (f"{r.name} ({r.owner or 'no known owner'}, {r.basis})" for r in case.reach.readers)
            return Done({}, [f"Affected: {', '.join(readers) or 'no known consumer'}.", *case.reach.impact.unknown])
        case Action.DELIVER:
            return actions.deliver(context)
        case Action.TAKE_IN | Action.RECOVER:
            return Done({}, _run(context, case, must_correct=action is Action.RECOVER))
        case Action.RESTATE:
            return Done({}, _restate(context, case))
        case Action.PUBLISH:
            return Done({}, _passed(context, restating.publish(context, incident=number)))
        case Action.RESUME:
            why = f"{reason} is corrected" if case.correction.done else reason
            subjects = dict.fromkeys(hold.subject for hold in _holds(context, case))
            return containing.together([actions.resume(context, name, why) for name in subjects])
        case Action.CLOSE:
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
    context = restating.with_todays_files(context)
    lines = list(wording.report_lines(context, runs.carry_out(context, requests.everything(context.project))))
    if must_correct and (faults := read_case(context, case.incident.id).correction.lines()):
        raise Refusal("\n".join([*faults, *lines]))
    return lines


def _restate(context: Context, case: Case) -> list[str]:
    context = restating.with_todays_files(context)
    if not (products := containing.roots(context, case)):
        raise Refusal(f"No product is built from {case.incident.subject}, so there is nothing to restate.")
    ends = [(name, key) for name, keys in products.items() for key in keys if key]
    scope = requests.backfill_scope(context.project, next(iter(products)), None, None, True, case.incident.id)
    period = requests.covering(context.project, ends) or scope.period
    scope = replace(scope, products=tuple(products), period=period, only_outdated=False)
    return _passed(context, runs.carry_out(context, Request(scope, publish=False)))


def _passed(context: Context, report: Report) -> list[str]:
    lines = list(wording.report_lines(context, report))
    if report.data_said_no:
        raise Refusal("\n".join(lines))
    return lines
