"""An incident's next step, from its playbook, with the form that takes it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from tidegate.frontends.console.night import links
from tidegate.frontends.console.night.forms import Form, Step
from tidegate.frontends.console.night.links import Link
from tidegate.frontends.console.night.messages import Paragraph
from tidegate.frontends.console.night.offers import Offers, step_of
from tidegate.frontends.web.formats import address
from tidegate.frontends.web.incident_page import tables_in_reach
from tidegate.incidents.consumers import copy_wording
from tidegate.incidents.facts.case import Case, root_products
from tidegate.incidents.lifecycle import closing
from tidegate.incidents.lifecycle.closing import Obstacle
from tidegate.incidents.playbooks.definition import PlaybookAction, StepCondition
from tidegate.next_action import REASON, NextAction, Placeholder, recording
from tidegate.operations.playbook_runs import runner
from tidegate.operations.playbook_runs.runner import PlaybookState, StepProgress, StepStatus
from tidegate.operations.playbook_runs.steps import MEANINGS
from tidegate.project.settings.incidents import Containment
from tidegate.quality.lineage.totals.kinds import figures_of
from tidegate.storage.records.incidents import IncidentState

_FILL = Placeholder("")
_BUTTONS = {
    PlaybookAction.PAUSE: "Pause it",
    PlaybookAction.WITHDRAW: "Withdraw it",
    PlaybookAction.RESTATE: "Restate",
    PlaybookAction.PUBLISH: "Publish",
}

# The effect of any other action can depend on the whole project.
_OF_ITS_OWN_TABLES = set(
    map(PlaybookAction, ["pause", "quarantine", "label-suspect", "trace", "restate", "publish", "resume", "close"])
)


@dataclass(frozen=True)
class NextStep:
    heading: str
    said: Sequence[Paragraph] = ()
    form: Form | None = None
    # Each is a way to take the step.
    choices: Sequence[Link] = ()
    # Who still has the bad rows.
    readers: Sequence[Paragraph] = ()
    others: Sequence[Link] = ()


def next_step(offers: Offers, number: int, known: Case | None) -> NextStep:
    context, facts = offers.context, offers.visit.facts
    incident = next(each for each in facts.incidents if each.id == number)
    if incident.subject in facts.tables:
        with facts.summary.only(context, tables_in_reach(context, facts, incident)) as part, recording():
            found = runner.playbook_state(part, number, known)
            if _OF_ITS_OWN_TABLES.issuperset(
                runner.actions_ahead(found, None, found.next.step.id if found.next else None)
            ):
                return _next_step(replace(offers, part=part), found)
    with recording():
        return _next_step(offers, runner.playbook_state(context, number))


def _next_step(offers: Offers, found: PlaybookState) -> NextStep:
    context, number = offers.context, found.case.incident.id
    with recording() as actions:
        incident, place = found.case.incident, found.next
        if incident.state is not IncidentState.OPEN:
            postmortem = Link("Answer the postmortem", address("postmortem", number))
            others = offers.links(NextAction("incident reopen", number, reason=REASON))
            choices = [postmortem] if incident.state is IncidentState.CLOSED else []
            return NextStep(f"Incident {number} is {incident.state}", choices=choices, others=others)
        others = list(_others(offers, found))
        if found.case.was_caught:
            return NextStep("What to do", offers.said(runner.advise(context, number).lines, actions), others=others)
        if place is None or place.step.action is PlaybookAction.CLOSE or place.step.until is StepCondition.AGREED:
            return replace(_closing(offers, found), others=others)
        named = {each.subject for each in place.unfinished}
        exposed = [each for each in found.effects.exposures if each.name not in named]
        readers = offers.said(copy_wording.open_lines(context, found.case, exposed), actions)
        what = place.what
        if place.step.until is StepCondition.CAUSE_KNOWN:
            what = what.replace(f"`{NextAction('incident cause', number)}`", "the form below")
        lines = [what, place.step.why, place.step.approve, *(each.message for each in place.unfinished)]
        # A playbook's author writes commands between backticks.
        written = {each: links.read_command(each) for each in re.findall(r"`([^`]+)`", place.what)}
        known = {command: action for command, action in written.items() if action}
        said = offers.said([*map(str, found.problems), *lines], actions | known)
    heading = f"Step {found.places.index(place) + 1} of {len(found.places)}: {place.step.id.replace('-', ' ')}"
    others += offers.links(NextAction("incident done", number, place.step.id, skip=True, reason=REASON))
    return NextStep(heading, said, _form(offers, found, place), list(_choices(offers, found, place)), readers, others)


def _form(offers: Offers, found: PlaybookState, place: StepStatus) -> Form | None:
    number, step = found.case.incident.id, place.step
    run = step_of(NextAction("incident run", number, approve=step.id if step.approve else None))
    if place.unfinished:
        return offers.form(run, label="Try again")
    if step.action:
        return offers.form(run, label=_BUTTONS.get(step.action, ""))
    if step.choose:
        return None
    if step.until is StepCondition.CAUSE_KNOWN:
        return offers.form(step_of(NextAction("incident cause", number, _FILL), "text"))
    done = step_of(NextAction("incident done", number, step.id))
    later = (each for each in found.places[found.places.index(place) + 1 :] if each.progress is StepProgress.TO_DO)
    if (after := next(later, None)) and after.step.action is PlaybookAction.RESTATE:
        return offers.form(done, run, label="It is corrected: restate")
    return offers.form(done, label="It is done")


def _choices(offers: Offers, found: PlaybookState, place: StepStatus) -> Iterator[Link]:
    number, chosen = found.case.incident.id, list[Link | None]()
    for choice in () if place.unfinished else place.step.choose:
        action = NextAction("incident run", number, choose=choice)
        if choice in (Containment.SERVE_EARLIER, Containment.STOP_DELIVERY):
            # These have more to choose: the release, or the copy.
            action = NextAction("incident contain", number, choice)
        chosen.append(offers.link(action, choice.replace("-", " ").capitalize(), MEANINGS[PlaybookAction(choice)]))
    if place.step.until is StepCondition.CAUSE_KNOWN:
        note = "See its total by release, and the batch or the code that moved it."
        chosen += [offers.link(action, note=note) for action in _explanations(offers, found)]
    return filter(None, chosen)


def _explanations(offers: Offers, found: PlaybookState) -> list[NextAction]:
    context, incident = offers.context, found.case.incident
    products = [incident.subject] if incident.subject in context.project.products else incident.tables
    for product in (name for name in products if name in context.project.products):
        if figures := list(figures_of(context, product)):
            return [NextAction("explain", product, incident.figure if incident.figure in figures else figures[0])]
    return []


def _closing(offers: Offers, found: PlaybookState) -> NextStep:
    """What can be answered here is one form, which closes the incident too if nothing else is left."""
    number, answers, rest = found.case.incident.id, [], []
    with recording() as actions:
        for each in closing.obstacles(offers.context, found.case):
            if (step := _answer(offers, number, each)) and offers.may(step):
                answers.append(step)
            else:
                rest.append(str(each))
    if rest:
        return NextStep("What is left", offers.said(rest, actions), offers.form(*answers, label="Record the answers"))
    said = offers.said(["Closing reads every affected copy back, and ends the incident only if they are right."], {})
    return NextStep("Close it", said, offers.form(*answers, step_of(NextAction("incident close", number))))


def _answer(offers: Offers, number: int, obstacle: Obstacle) -> Step | None:
    review = step_of(NextAction("incident review", number, obstacle.subject, reason=REASON), "reason")
    if obstacle.condition == "irreversible":
        return replace(review, heading=obstacle.message)
    if obstacle.condition == "unknown":
        hand_on = NextAction("incident unknown", number, obstacle.subject, owner=_FILL, next_check=_FILL)
        return replace(review, heading=obstacle.message, instead=offers.links(hand_on))
    if obstacle.subject == "whether it is a breach":
        assess = NextAction("breach assess", number, reason=REASON)
        return step_of(assess, "not_a_breach", "kind", "reason", heading=obstacle.message)
    return None


def _others(offers: Offers, found: PlaybookState) -> Iterator[Link]:
    incident = found.case.incident
    number, first, last = incident.id, incident.first or None, incident.last or None
    roots = root_products(offers.context.project, found.case).items()
    is_waiting = any(each.incident == number for each in found.case.state.reserved.values())
    yield from offers.links(
        NextAction("incident note", number, _FILL),
        *_explanations(offers, found),
        *(NextAction("incident contain", number, choice) for choice in Containment),
        NextAction("incident widen", number, product=_FILL, from_=first, to=last),
        *(NextAction("backfill", name, from_=a, to=b, incident=number) for name, (a, b) in roots),
        *[NextAction("publish", incident=number, discard=True, reason=REASON)] * is_waiting,
        NextAction("incident assign", number),
        NextAction("incident update", number, severity=_FILL),
        NextAction("incident close", number),
        NextAction("incident dismiss", number, reason=REASON),
    )
