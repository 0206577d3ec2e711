"""Where an incident stands in its playbook, what to do now, and doing it."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum

from tidegate import prose
from tidegate.errors import Problem, Refusal, TidegateError, suggest
from tidegate.incidents.consumers import copy_wording
from tidegate.incidents.facts import shared_input
from tidegate.incidents.facts.case import Case, read_case
from tidegate.incidents.facts.times import with_times
from tidegate.incidents.lifecycle import closing, report
from tidegate.incidents.playbooks.definition import PlaybookAction, PlaybookStep, StepCondition, playbook_for
from tidegate.incidents.playbooks.effects import Effects, Unfinished
from tidegate.next_action import NextAction, Placeholder
from tidegate.operations.execution import Call
from tidegate.operations.playbook_runs import steps
from tidegate.operations.result import ExitStatus, OperationResult, refused_if
from tidegate.pipeline.delivery.deliver import Delivery
from tidegate.pipeline.intake.quarantine import correction, corrections
from tidegate.project.settings.incidents import Containment, IncidentClass
from tidegate.storage.context import Context
from tidegate.storage.records import incidents, journal
from tidegate.storage.records.incidents import EntryKind, IncidentState, Topic

_CORRECTING = {PlaybookAction.PUBLISH, PlaybookAction.TAKE_IN, PlaybookAction.RECOVER}
# The actions after which a task can turn out to be finished.
_BROUGHT_BY = {
    StepCondition.CONTAINED: {*map(PlaybookAction, Containment), *_CORRECTING},
    StepCondition.RESTATED: {PlaybookAction.RESTATE, *_CORRECTING},
    StepCondition.CORRECTED: _CORRECTING,
    StepCondition.AGREED: _CORRECTING,
}


class StepProgress(StrEnum):
    DONE = "done"
    SKIPPED = "skipped"
    TO_DO = "to do"


@dataclass(frozen=True)
class StepStatus:
    step: PlaybookStep
    progress: StepProgress
    # Whoever has the step's role, or else the role.
    who: str
    what: str
    # Its own action, or the containment that was chosen for it.
    action: PlaybookAction | None = None
    # The action has been taken, and these keep it from being done.
    unfinished: Sequence[Unfinished] = ()

    def facts(self) -> dict[str, object]:
        return {"step": self.step.id, "progress": self.progress, "who": self.who, "what": self.what}


@dataclass(frozen=True)
class PlaybookState:
    case: Case
    effects: Effects
    places: list[StepStatus]
    problems: list[Problem]

    @property
    def next(self) -> StepStatus | None:
        return next((place for place in self.places if place.progress is StepProgress.TO_DO), None)


def playbook_state(context: Context, number: int, known: Case | None = None) -> PlaybookState:
    """`known` spares reading a case that was read just now."""
    case = with_times(context, known or read_case(context, number))
    playbook, problems = playbook_for(context.home, case.incident.failure)
    effects, holding = Effects(context, case), set(_circumstances(context, case))
    chosen = effects.chosen()
    if (
        chosen
        and chosen.about == Containment.STOP_DELIVERY
        and steps.goal_holds(effects, PlaybookAction.STOP_DELIVERY, holding) is None
    ):
        holding |= set() if effects.unfinished(PlaybookAction.STOP_DELIVERY) else {StepCondition.CONTAINED}
    said = {about: e.facts["progress"] for about, e in case.latest(Topic.STEP).items() if e.id > case.round}
    holders = {role: entry.facts["holder"] for role, entry in case.latest(Topic.ROLE).items()}
    places = []
    for step in (step for step in playbook.steps if not step.when or step.when in holding):
        action = step.action or (PlaybookAction(chosen.about) if step.choose and chosen else None)
        # An action that the ledger can judge is done when its goal holds, whatever anyone did or said.
        goal = steps.goal_holds(effects, action, holding) if action else None
        if step.choose:
            taken = goal is not False and bool(chosen or StepCondition.CONTAINED in holding)
        else:
            taken = bool(goal) or (goal is None and step.id in said)
        judged = action and taken and case.incident.state is IncidentState.OPEN
        left = effects.unfinished(action) if action and judged else []
        if said.get(step.id) == StepProgress.SKIPPED:
            progress, left = StepProgress.SKIPPED, []
        else:
            progress = StepProgress.DONE if (taken or step.until in holding) and not left else StepProgress.TO_DO
        places.append(
            StepStatus(step, progress, holders.get(step.role, step.role), _worded(context, case, step), action, left)
        )
    return PlaybookState(case, effects, places, problems)


def _circumstances(context: Context, case: Case) -> Iterator[StepCondition]:
    incident, corrected = case.incident, case.correction.done
    waits_for_owners = {each.condition for each in closing.obstacles(context, case)} & {"task", "agreement"}
    holding = {
        StepCondition.CRISIS: incident.crisis,
        StepCondition.PERSONAL_DATA: incident.personal_data,
        StepCondition.FEED: case.bad_batches,
        StepCondition.CONTAINED: incident.contained_at or corrected,
        StepCondition.CAUSE_KNOWN: case.entries(Topic.ROOT_CAUSE),
        StepCondition.RESTATED: steps.is_restated(context, case),
        StepCondition.CORRECTED: corrected,
        StepCondition.AGREED: corrected and not waits_for_owners,
    }
    return (circumstance for circumstance, holds in holding.items() if holds)


def _worded(context: Context, case: Case, step: PlaybookStep) -> str:
    incident = case.incident
    text = step.task or (steps.MEANINGS[step.action] if step.action else f"Contain it: {' or '.join(step.choose)}.")
    values = {"id": incident.id, "table": incident.subject, "range": prose.span(incident.first, incident.last)}
    values |= {"correct": corrections(context, incident.subject)} if "{correct}" in text else {}
    for name, value in values.items():
        text = text.replace(f"{{{name}}}", str(value))
    return text


def advise(context: Context, number: int) -> OperationResult:
    """Say what to do now, and which readers still have the bad rows."""
    found = playbook_state(context, number)
    case, place, exposures = found.case, found.next, found.effects.exposures
    left = closing.obstacles(context, case) if case.incident.state is IncidentState.OPEN else []
    named: set[str] = set()
    if case.incident.state is not IncidentState.OPEN:
        place, lines = None, [f"Incident {number} is {case.incident.state}. No step is left."]
    elif case.was_caught:
        place, lines = None, [*_caught(context, case)]
    elif place is None or place.step.action is PlaybookAction.CLOSE:
        named = {each.subject for each in left if each.condition == "proof"}
        lines = [*map(str, left), f"Verify and close it: {NextAction('incident close', number)}"]
    else:
        position = f"Step {found.places.index(place) + 1} of {len(found.places)}, {place.step.id}, for {place.who}"
        lines, named = [f"{position}: {place.what}"], {each.subject for each in place.unfinished}
        if place.unfinished:
            lines += [f"It is not done. {each.message}" for each in place.unfinished]
            lines.append(f"Then: {NextAction('incident run', number)}")
        else:
            lines += [*filter(None, [place.step.why]), *_commands(number, place.step)]
    readers = copy_wording.open_lines(context, case, [each for each in exposures if each.name not in named])
    facts: dict[str, object] = {"id": number, "next": place and place.facts(), "left": list(map(asdict, left))}
    return OperationResult(facts | report.readers_now(exposures), [*_faulty(found), *readers, *lines])


def _faulty(found: PlaybookState) -> list[str]:
    return [f"A playbook cannot be used, and the default stands in for it. {problem}" for problem in found.problems]


def _caught(context: Context, case: Case) -> Iterator[str]:
    if case.incident.failure is IncidentClass.EXPOSURE:
        close = NextAction("incident close", case.incident.id)
        yield f"None of it is published. Once it is removed or marked: {close}"
        yield from case.correction.lines()
        return
    if case.beside:
        yield f"The blocked rows reached no reader, but {shared_input.named(case.beside)} went out from the same input."
        yield "It closes itself when good data is published."
    else:
        yield "It was stopped before any reader had it, and closes itself when good data is published."
    yield from case.correction.lines()
    stopped = [batch for batch in case.bad_batches if batch.state == "quarantined"]
    if stopped:
        owner = case.incident.owner or "its producer"
        correct = correction(context, stopped[0].feed).lower()
        yield f"Have {owner} {correct}. See: {NextAction('quarantine show', stopped[0].id)}"
    elif any(fault.startswith("is waiting") for _, fault in case.correction.faults):
        yield f"See to what it waits for, and run again. See: {NextAction('status')}"
    else:
        yield f"{corrections(context, case.incident.subject)}. Then run again. See: {NextAction('status')}"


def _commands(number: int, step: PlaybookStep) -> Iterator[str]:
    if step.choose:
        yield f"Choose: {NextAction('incident contain', number, Placeholder('|'.join(step.choose)))}"
    elif step.task:
        yield f"Then: {NextAction('incident done', number, step.id)}"
    elif step.approve:
        yield f"{step.approve} Then: {NextAction('incident run', number, approve=step.id)}"
    else:
        yield f"Do it: {NextAction('incident run', number)}"


def preview(context: Context, number: int) -> OperationResult:
    found = playbook_state(context, number)
    lines = [f"{place.progress:8} {place.step.id}: {place.what}" for place in found.places]
    facts: dict[str, object] = {"id": number, "steps": [place.facts() for place in found.places]}
    return OperationResult(facts, [*_faulty(found), *lines], is_preview=True)


def run(call: Call, number: int, choice: Containment | None, approved: str | None) -> OperationResult:
    """Take each action in turn, and stop at the first step that needs a person. Running it again resumes there."""
    context = call.context
    with context.ledger.read() as tx:
        incidents.check_open(tx, number)
    found = playbook_state(context, number)
    if approved and approved not in (gated := [place.step.id for place in found.places if place.step.approve]):
        raise TidegateError(f"{approved} is no step that waits for approval. {suggest(approved, gated)}")
    taken: list[str] = []
    lines: list[str] = []
    deliveries: list[Delivery] = []
    left: Sequence[Unfinished] = ()
    while (
        (place := _next(found, choice))
        and found.case.incident.state is IncidentState.OPEN
        and not found.case.was_caught
    ):
        step = place.step
        if step.choose and choice and choice not in step.choose:
            raise TidegateError(f"The playbook does not offer {choice}. {suggest(choice, step.choose)}")
        action = PlaybookAction(choice) if step.choose and choice else place.action if place.unfinished else step.action
        only_delivers = bool(place.unfinished) and action is place.action
        # An approval is of what its giver has seen, so not of a candidate that this same run has built.
        if not action or step.id in taken or (step.approve and not only_delivers and (approved != step.id or taken)):
            break
        try:
            done = steps.take(call, found.case, PlaybookAction.DELIVER if only_delivers else action)
        except Refusal as refusal:
            raise Refusal("\n".join([*lines, f"The step {step.id} is refused. {refusal}"])) from None
        lines += [f"{step.id}: {line}" for line in done.lines]
        deliveries += done.deliveries
        left = _left_of(playbook_state(context, number), action)
        if left:
            _record(context, number, step.id, StepProgress.TO_DO, " ".join(each.message for each in left))
            lines.append(f"The step {step.id} is not done.")
            break
        taken.append(step.id)
        _record(context, number, step.id, StepProgress.DONE, steps.MEANINGS[action])
        found = playbook_state(context, number)
    advice = advise(context, number)
    facts = {"taken": taken, "unfinished": list(map(asdict, left))}
    # A containment names the readers that are left, and so does the advice.
    lines = [line for line in lines if line.partition(": ")[2] not in advice.lines]
    return OperationResult(advice.value | facts, [*lines, *advice.lines], status_of(left), deliveries=deliveries)


def actions_ahead(found: PlaybookState, choice: Containment | None, approved: str | None) -> list[PlaybookAction]:
    """Return the most that `run` would take from here. It stops sooner if an action does not have its effect."""
    ahead: list[PlaybookAction] = []
    first = _next(found, choice)
    if first is None or found.case.incident.state is not IncidentState.OPEN or found.case.was_caught:
        return ahead
    for place in found.places[found.places.index(first) :]:
        step = place.step
        if place is not first and place.progress is not StepProgress.TO_DO:
            continue
        if step.choose and choice:
            ahead.append(PlaybookAction(choice))
        elif place.unfinished:
            ahead.append(PlaybookAction.DELIVER)
        elif step.action and (not step.approve or (approved == step.id and not ahead)):
            ahead.append(step.action)
        elif not (step.until and _BROUGHT_BY.get(step.until, set()).intersection(ahead)):
            break
    return ahead


def status_of(left: Sequence[Unfinished]) -> ExitStatus:
    return ExitStatus.FAILED if any(each.failed for each in left) else refused_if(left)


def _next(found: PlaybookState, choice: Containment | None) -> StepStatus | None:
    """A choice that is asked for is carried out, even if the incident has been contained in another way."""
    chosen = found.effects.chosen()
    is_new = choice and not found.case.correction.done and not (chosen and chosen.about == choice)
    return next((p for p in found.places if p.progress is StepProgress.TO_DO or (p.step.choose and is_new)), None)


def _left_of(found: PlaybookState, action: PlaybookAction) -> list[Unfinished]:
    """Return what keeps an action that has just been taken from being done."""
    case, effects = found.case, found.effects
    if case.incident.state is not IncidentState.OPEN:
        return []
    if steps.goal_holds(effects, action, set(_circumstances(effects.context, case))) is False:
        return [Unfinished(case.incident.subject, " ".join(case.correction.lines()) or "It has had no effect.")]
    return effects.unfinished(action)


def mark(context: Context, number: int, step_id: str, *, skip: bool, reason: str) -> OperationResult:
    with context.ledger.read() as tx:
        incidents.check_open(tx, number)
    places = {place.step.id: place for place in playbook_state(context, number).places}
    if step_id not in places:
        raise TidegateError(f"The playbook has no step {step_id}. {suggest(step_id, places)}")
    if not skip and not places[step_id].step.task:
        raise TidegateError(f"{step_id} is no task for a person. Run it, or pass over it with --skip.")
    progress = StepProgress.SKIPPED if skip else StepProgress.DONE
    if places[step_id].progress is not progress:
        _record(context, number, step_id, progress, journal.required_reason(reason) if skip else reason)
    return advise(context, number)


def _record(context: Context, number: int, step_id: str, progress: StepProgress, text: str) -> None:
    with context.ledger.write() as tx:
        word = "not done" if progress is StepProgress.TO_DO else progress
        said = f"The step {step_id} is {word}. {text}".replace("{id}", str(number)).strip()
        earlier = [entry.text for entry in incidents.timeline(tx, number, Topic.STEP) if entry.about == step_id]
        if progress is StepProgress.TO_DO and earlier[-1:] == [said]:
            return
        incidents.write(tx, context, number, EntryKind.DECISION, Topic.STEP, said, step_id, progress=progress)
