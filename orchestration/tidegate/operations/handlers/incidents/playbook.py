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
    if given.preview:
        return planned(call, given)
    taken = containment.contain(call, read_case(context, number), given.choice, given.delivery, given.release)
    effects = Effects(context, case := read_case(context, number))
    left = effects.unfinished(PlaybookAction(given.choice))
    others = [each for each in effects.exposures if each.name not in {one.subject for one in left}]
    lines = [*taken.lines, *copy_wording.open_lines(context, case, others)]
    lines += [f"The containment is not complete. {each.message}" for each in left]
    result = about(context, number, *lines, unfinished=list(map(asdict, left)))
    return replace(result, status=runner.status_of(left), deliveries=taken.deliveries)
