"""What each affected consumer's owner is told: at containment, at correction and at closure, once each."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from zoneinfo import ZoneInfo

from sqlalchemy import Connection

from tidegate import prose
from tidegate.alerts.notices import queue_notice
from tidegate.incidents.case import Case
from tidegate.ledger import incidents
from tidegate.ledger.context import Context
from tidegate.ledger.incidents import Incident, Kind, Stage, Topic
from tidegate.lineage.impact.results import Basis, Reader
from tidegate.policy.screens import screen_for
from tidegate.project.incident_settings import Failure


class Moment(StrEnum):
    CONTAINMENT = "containment"
    CORRECTION = "correction"
    CLOSURE = "closure"


@dataclass(frozen=True)
class Draft:
    moment: Moment
    reader: Reader
    title: str
    lines: list[str]


def key_of(case: Case, moment: Moment, reader: str) -> str:
    return f"incident/{case.incident.id}/{case.round}/{moment}/{reader}"


def due(context: Context, case: Case) -> list[Draft]:
    """A reader that is found late is told where things stand now, and not what it has missed."""
    incident = case.incident
    if incident.state is Stage.CLOSED:
        moment = Moment.CLOSURE
    elif case.correction.done:
        moment = Moment.CORRECTION
    elif incident.contained_at:
        moment = Moment.CONTAINMENT
    else:
        return []
    told = {entry.facts["key"] for entry in case.entries(Topic.NOTICE)}
    state = {Moment.CONTAINMENT: "is contained", Moment.CORRECTION: "is corrected", Moment.CLOSURE: "is closed"}[moment]
    return [
        Draft(
            moment,
            reader,
            f"{reader.name}: incident {incident.id} {state} ({incident.title})",
            [_received(context, case, reader), *_error(context, case, reader), _advice(context, case, reader, moment)],
        )
        for reader in case.reach.readers
        if reader.owner and key_of(case, moment, reader.name) not in told
    ]


def queue(tx: Connection, context: Context, case: Case, drafts: Sequence[Draft]) -> list[str]:
    lines = []
    for draft in drafts:
        name, owner = draft.reader.name, draft.reader.owner
        key = key_of(case, draft.moment, name)
        if owner and queue_notice(tx, context, key, owner, draft.title, draft.lines):
            lines.append(f"Notice of {draft.moment} to {owner}, for {name}.")
            facts = {"key": key, "moment": draft.moment, "owner": owner}
            incidents.write(tx, context, case.incident.id, Kind.DECISION, Topic.NOTICE, lines[-1], name, **facts)
    return lines


def call_off(tx: Connection, context: Context, case: Case, reason: str) -> None:
    """Whoever was warned has to hear that it was a false alarm."""
    incident = case.incident
    for name, entry in case.latest(Topic.NOTICE).items():
        title = f"{name}: incident {incident.id} is dismissed ({incident.title})"
        queue_notice(tx, context, key_of(case, Moment.CLOSURE, name), entry.facts["owner"], title, [reason])


def tell_of_reopening(tx: Connection, context: Context, incident: Incident, reason: str) -> None:
    key = f"incident/{incident.id}/{incidents.timeline(tx, incident.id)[-1].id}/reopened"
    title, lines = (
        f"Incident {incident.id} is reopened: {incident.title}",
        [reason, f"tidegate incident next {incident.id}"],
    )
    if incident.owner:
        queue_notice(tx, context, key, incident.owner, title, lines, page=incident.severity == 1)


def _received(context: Context, case: Case, reader: Reader) -> str:
    incident, zone = case.incident, ZoneInfo(context.project.calendar.timezone)
    since, until = reader.spans[0].since, reader.spans[-1].until
    lasted = prose.hours((until or case.state.now) - since)
    end = f"until {until.astimezone(zone):%Y-%m-%d %H:%M} ({lasted})" if until else f"until now ({lasted})"
    when = f"from {since.astimezone(zone):%Y-%m-%d %H:%M %Z} {end}"
    if incident.failure.is_absence and not reader.versions:
        lacking = prose.subject(incident.subject, prose.span(incident.first, incident.last))
        return f"{reader.name} has gone without {'current ' * (incident.failure is Failure.STALE)}{lacking} {when}."
    had: dict[str, list[str]] = {}
    for bad in case.reach.published:
        if bad.version in reader.versions:
            had.setdefault(bad.product, []).append(bad.partition)
    what = "; ".join(prose.subject(name, prose.span(min(keys), max(keys))) for name, keys in had.items())
    rows = "rows that should not have been shown" if incident.failure is Failure.EXPOSURE else "wrong rows"
    verb = "had" if reader.basis is Basis.OBSERVED else "could take"
    return f"{reader.name} {verb} {rows} of {what or ', '.join(reader.reads)}, {when}."


def _error(context: Context, case: Case, reader: Reader) -> Iterator[str]:
    incident = case.incident
    if not case.reach.wrong or incident.failure is Failure.EXPOSURE:
        return
    if not case.correction.done:
        estimate = f"about {float(incident.error_percent):.2f}%, by a first estimate" if incident.error_percent else ""
        yield f"The figures are off by {estimate}." if estimate else "How far the figures are off is not known yet."
        return
    from tidegate.incidents import figures

    copy = context.project.copies.get(reader.name)
    offsets = figures.totalled(figures.measure(context, case, reader.versions or None, copy))
    if not offsets:
        yield "No total has moved, though single rows may have."
    for each in sorted(offsets, key=lambda each: each.column != incident.figure)[:8]:
        if each.column != figures.ROWS and screen_for(context, each.product).hides(each.column):
            yield f"{each.product}: {each.column} was off. It is classified, so its figures are not quoted."
        else:
            yield f"{each.product}: {each.worded(incident.unit if each.column == incident.figure else '')}."


def _advice(context: Context, case: Case, reader: Reader, moment: Moment) -> str:
    incident, copy = case.incident, context.project.copies.get(reader.name)
    if moment is Moment.CLOSURE:
        return "There is nothing more to do. If you still see it, tell whoever is on call."
    if moment is Moment.CONTAINMENT:
        if incident.failure is Failure.EXPOSURE:
            return "Do not open it or pass it on, and list where it has gone."
        return "Do not use these figures until the correction, and list what was decided or sent on them."
    fresh = f"Release {case.correction.release} is right."
    take = "Tidegate delivers it to you." if copy and copy.managed and copy.target else "Refresh your data from it."
    agree = f"tidegate incident sign-off {incident.id} {shlex.quote(reader.name)} --retried"
    return f"{fresh} {take} Then repeat your task, and if it comes out right: {agree}"
