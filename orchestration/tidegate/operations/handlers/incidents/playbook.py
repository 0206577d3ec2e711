"""Following an incident's playbook, and containing it."""

from dataclasses import asdict, replace

from tidegate.incidents.consumers import copy_wording
from tidegate.incidents.facts.case import read_case
from tidegate.incidents.playbooks.definition import PlaybookAction
from tidegate.incidents.playbooks.effects import Effects
from tidegate.operations.definitions.incidents import ContainIncident, FinishStep, NextStep, RunPlaybook
from tidegate.operations.execution import Call
from tidegate.operations.handlers.incidents.summary import about
from tidegate.operations.playbook_runs import containment, runner
from tidegate.operations.previews import planned
from tidegate.operations.result import OperationResult
from tidegate.project.settings.incidents import Containment
from tidegate.storage.records import incidents


def next_step(call: Call, given: NextStep) -> OperationResult:
    return runner.advise(call.context, given.incident)


def run(call: Call, given: RunPlaybook) -> OperationResult:
    if given.preview:
        listed, effect = runner.preview(call.context, given.incident), planned(call, given)
        return replace(listed, value=listed.value | effect.value, lines=[*listed.lines, *effect.lines])
    return runner.run(call, given.incident, given.choose, given.approve)


def done(call: Call, given: FinishStep) -> OperationResult:
    return runner.mark(call.context, given.incident, given.step, skip=given.skip, reason=given.reason)


def contain(call: Call, given: ContainIncident) -> OperationResult:
    context, number = call.context, given.incident
    with context.ledger.read() as tx:
        incidents.check_open(tx, number)
    confirm, shown = call.caller.confirm, list[str]()
    goes_back = given.choice is Containment.SERVE_EARLIER
    if given.preview:
        plan = planned(call, given)
        return replace(plan, value=plan.value | {"rollbacks": _rollbacks(call, given)}) if goes_back else plan
    if goes_back and confirm and not given.yes:
        shown = list(planned(call, given).lines)
        if not confirm("\n".join([*shown, "Go back?"])):
            return OperationResult({"id": number}, [], is_preview=True)
    taken = containment.contain(call, read_case(context, number), given.choice, given.delivery, given.release)
    effects = Effects(context, case := read_case(context, number))
    left = effects.unfinished(PlaybookAction(given.choice))
    others = [each for each in effects.exposures if each.name not in {one.subject for one in left}]
    lines = [*(line for line in taken.lines if line not in shown), *copy_wording.open_lines(context, case, others)]
    lines += [f"The containment is not complete. {each.message}" for each in left]
    result = about(context, number, *lines, unfinished=list(map(asdict, left)))
    return replace(result, status=runner.status_of(left), deliveries=taken.deliveries)


def _rollbacks(call: Call, given: ContainIncident) -> list[object]:
    inputs = containment.inputs_of(
        call.context, read_case(call.context, given.incident), given.choice, None, given.release
    )
    return [plan.value for _, plan in containment.planned_rollbacks(call, inputs)]
