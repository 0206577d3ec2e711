"""Where an incident stands in its playbook, what to do now, and doing it."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from enum import StrEnum

from tidegate import prose
from tidegate.errors import Problem, Refusal, TidegateError, suggest
from tidegate.incidents import closing
from tidegate.incidents.case import Case, read_case
from tidegate.ledger import incidents, journal
from tidegate.ledger.context import Context
from tidegate.ledger.incidents import Kind, Stage, Topic
from tidegate.pipeline.actions import Done
from tidegate.project.incident_settings import Containment
from tidegate.response import steps
from tidegate.response.playbooks import Action, Circumstance, Step, playbook_for


class Progress(StrEnum):
    DONE = "done"
    SKIPPED = "skipped"
    TO_DO = "to do"


@dataclass(frozen=True)
class Place:
    step: Step
    progress: Progress
    # Whoever has the step's role, or else the role.
    who: str
    what: str

    def facts(self) -> dict[str, object]:
        return {"step": self.step.id, "progress": self.progress, "who": self.who, "what": self.what}


@dataclass(frozen=True)
class Guide:
    case: Case
    places: list[Place]
    problems: list[Problem]

    @property
    def next(self) -> Place | None:
        return next((place for place in self.places if place.progress is Progress.TO_DO), None)


def guide(context: Context, number: int) -> Guide:
    case = read_case(context, number)
    playbook, problems = playbook_for(context.home, case.incident.failure)
    holding = set(_circumstances(context, case))
    taken = {about: entry for about, entry in case.latest(Topic.STEP).items() if entry.id > case.round}
    holders = {role: entry.facts["holder"] for role, entry in case.latest(Topic.ROLE).items()}
    places = []
    for step in (step for step in playbook.steps if not step.when or step.when in holding):
        reached = step.until in holding or bool(step.choose and Circumstance.CONTAINED in holding)
        # An action that the ledger can judge is done when its goal holds, whatever anyone did or said.
        goal = steps.goal_holds(context, case, step.action, holding) if step.action else None
        if step.id in taken and taken[step.id].facts["progress"] == Progress.SKIPPED:
            progress = Progress.SKIPPED
        elif reached or goal or (goal is None and step.id in taken):
            progress = Progress.DONE
        else:
            progress = Progress.TO_DO
        places.append(Place(step, progress, holders.get(step.role, step.role), _worded(case, step)))
    return Guide(case, places, problems)


def _circumstances(context: Context, case: Case) -> Iterator[Circumstance]:
    incident, corrected = case.incident, case.correction.done
    waits_for_owners = {each.condition for each in closing.obstacles(context, case)} & {"task", "agreement"}
    holding = {
        Circumstance.CRISIS: incident.crisis,
        Circumstance.PERSONAL_DATA: incident.personal_data,
        Circumstance.FEED: case.bad_batches,
        Circumstance.CONTAINED: incident.contained_at or corrected,
        Circumstance.CAUSE_KNOWN: case.entries(Topic.ROOT_CAUSE),
        Circumstance.RESTATED: steps.is_restated(context, case),
        Circumstance.CORRECTED: corrected,
        Circumstance.AGREED: corrected and not waits_for_owners,
    }
    return (circumstance for circumstance, holds in holding.items() if holds)


def _worded(case: Case, step: Step) -> str:
    incident = case.incident
    text = step.task or (steps.MEANINGS[step.action] if step.action else f"Contain it: {' or '.join(step.choose)}.")
    values = {"id": incident.id, "table": incident.subject, "range": prose.span(incident.first, incident.last)}
    for name, value in values.items():
        text = text.replace(f"{{{name}}}", str(value))
    return text


def advise(context: Context, number: int) -> Done:
    """Say what to do now."""
    found = guide(context, number)
    case, place = found.case, found.next
    left = closing.obstacles(context, case) if case.incident.state is Stage.OPEN else []
    if case.incident.state is not Stage.OPEN:
        place, lines = None, [f"Incident {number} is {case.incident.state}. There is nothing to do."]
    elif case.reached_nobody:
        place, lines = None, [*_caught(case)]
    elif place is None or place.step.action is Action.CLOSE:
        lines = [*map(str, left), f"Verify and close it: tidegate incident close {number}"]
    else:
        position = f"Step {found.places.index(place) + 1} of {len(found.places)}, {place.step.id}, for {place.who}"
        lines = [f"{position}: {place.what}", *filter(None, [place.step.why]), *_commands(number, place.step)]
    facts: dict[str, object] = {"id": number, "next": place and place.facts(), "left": list(map(asdict, left))}
    return Done(facts, [*_faulty(found), *lines])


def _faulty(found: Guide) -> list[str]:
    return [f"A playbook cannot be used, and the default stands in for it. {problem}" for problem in found.problems]


def _caught(case: Case) -> Iterator[str]:
    yield "It was stopped before any reader had it, and closes itself when good data is published."
    yield from case.correction.lines()
    stopped = [batch.id for batch in case.bad_batches if batch.state == "quarantined"]
    if stopped:
        owner = case.incident.owner or "its producer"
        yield f"Have {owner} land a corrected file. See: tidegate quarantine show {stopped[0]}"
    else:
        yield "Correct the model or its inputs, and run again. See: tidegate status"


def _commands(number: int, step: Step) -> Iterator[str]:
    if step.choose:
        yield f"Choose: tidegate incident contain {number} {'|'.join(step.choose)}"
    elif step.task:
        yield f"Then: tidegate incident done {number} {step.id}"
    elif step.approve:
        yield f"{step.approve} Then: tidegate incident run {number} --approve {step.id}"
    else:
        yield f"Do it: tidegate incident run {number}"


def preview(context: Context, number: int) -> Done:
    found = guide(context, number)
    lines = [f"{place.progress:8} {place.step.id}: {place.what}" for place in found.places]
    facts: dict[str, object] = {"id": number, "steps": [place.facts() for place in found.places]}
    return Done(facts, [*_faulty(found), *lines, "Nothing was changed."])


def run(context: Context, number: int, choice: Containment | None = None, approved: str | None = None) -> Done:
    """Take each action in turn, and stop at the first step that needs a person. Running it again resumes there."""
    with context.ledger.read() as tx:
        incidents.check_open(tx, number)
    found = guide(context, number)
    if approved and approved not in (gated := [place.step.id for place in found.places if place.step.approve]):
        raise TidegateError(f"{approved} is no step that waits for approval. {suggest(approved, gated)}")
    taken: list[str] = []
    lines: list[str] = []
    while (place := found.next) and found.case.incident.state is Stage.OPEN and not found.case.reached_nobody:
        step = place.step
        if step.choose and choice and choice not in step.choose:
            raise TidegateError(f"The playbook does not offer {choice}. {suggest(choice, step.choose)}")
        action = Action(choice) if step.choose and choice else step.action
        # An approval is of what its giver has seen, so not of a candidate that this same run has built.
        if not action or step.id in taken or (step.approve and (approved != step.id or taken)):
            break
        try:
            said = steps.take(context, found.case, action)
        except Refusal as refusal:
            raise Refusal("\n".join([*lines, f"The step {step.id} is refused. {refusal}"])) from None
        lines += [f"{step.id}: {line}" for line in said]
        taken.append(step.id)
        _record(context, number, step.id, Progress.DONE, steps.MEANINGS[action])
        found = guide(context, number)
    advice = advise(context, number)
    return Done(advice.facts | {"taken": taken}, [*lines, *advice.lines])


def mark(context: Context, number: int, step_id: str, *, skip: bool, reason: str) -> Done:
    with context.ledger.read() as tx:
        incidents.check_open(tx, number)
    places = {place.step.id: place for place in guide(context, number).places}
    if step_id not in places:
        raise TidegateError(f"The playbook has no step {step_id}. {suggest(step_id, places)}")
    if not skip and not places[step_id].step.task:
        raise TidegateError(f"{step_id} is no task for a person. Run it, or pass over it with --skip.")
    progress = Progress.SKIPPED if skip else Progress.DONE
    if places[step_id].progress is not progress:
        _record(context, number, step_id, progress, journal.required_reason(reason) if skip else reason)
    return advise(context, number)


def _record(context: Context, number: int, step_id: str, progress: Progress, text: str) -> None:
    with context.ledger.write() as tx:
        said = f"The step {step_id} is {progress}. {text}".replace("{id}", str(number)).strip()
        incidents.write(tx, context, number, Kind.DECISION, Topic.STEP, said, step_id, progress=progress)
