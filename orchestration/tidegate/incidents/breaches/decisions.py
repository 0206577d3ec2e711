"""Starting the personal data check, recording its decisions, and reminding of its clock."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import Connection

from tidegate import clock, prose
from tidegate.errors import Refusal, TidegateError
from tidegate.incidents.breaches import scope
from tidegate.incidents.breaches.check import DEADLINE, STORED_AS, BreachCheck, check_in
from tidegate.incidents.consumers import incident_messages
from tidegate.incidents.facts.case import Case, read_case
from tidegate.next_action import REASON, NextAction, Placeholder
from tidegate.project.settings.incidents import BreachKind, Exemption, Risk
from tidegate.storage.context import Context
from tidegate.storage.records import incidents, journal
from tidegate.storage.records.incidents import EntryKind, Incident, Topic

_THREAD = "the personal data check"
_REMINDERS = tuple(timedelta(hours=hours) for hours in (0, 24, 48, 66, 72))


def due_start(context: Context, case: Case) -> dict[str, Any] | None:
    """Return the first facts of a check that has to be started."""
    why = None if check_in(case.timeline) else scope.why_check(context, case)
    return _beginning(context, case, why) if why else None


def _beginning(context: Context, case: Case, why: str) -> dict[str, Any]:
    counted = _counted(context, case, scope.touched_columns(context, case), ())
    return {"aware_at": clock.now(), "started_because": why, **counted}


def _counted(context: Context, case: Case, columns: Sequence[str], person: Sequence[str]) -> dict[str, Any]:
    people, by = scope.count_people(context, case, person or columns) or (None, "")
    return {"columns": sorted({*columns, *person}), "people": people, "counted_by": by}


def keep_up(tx: Connection, context: Context, incident: Incident, start: dict[str, Any] | None) -> list[str]:
    """Start the check if that is due, and send the reminder that its clock has reached."""
    lines = []
    if start and not _read(tx, incident.id):
        lines = [f"The personal data check has started: {start['started_because']}."]
        _write(tx, context, incident.id, lines[0], start)
    if (check := _read(tx, incident.id)) and check.clock_runs:
        passed = clock.now() - check.aware_at
        mark = max((mark for mark in _REMINDERS if mark <= passed), default=timedelta())
        left = f"{prose.hours(DEADLINE - passed)} left" if passed < DEADLINE else "the 72 hours are over"
        deadline = prose.utc(check.deadline)
        duty = f"If it is a breach, the authority is to be notified by {deadline}, unless a risk is unlikely."
        text = [duty, f"Next: {NextAction('breach show', incident.id)}"]
        key = f"incident/{incident.id}/breach/{check.aware_at.isoformat()}/{mark.total_seconds():.0f}"
        title = f"Incident {incident.id}: the personal data check is open, {left}"
        team, page = context.home.settings.incidents.privacy_team, mark >= _REMINDERS[3]
        incident_messages.tell(tx, context, incident, key, title, text, team=team, about=_THREAD, page=page)
    elif check:
        incident_messages.resolve(tx, context, incident, _THREAD)
    return lines


@dataclass(frozen=True)
class BreachAssessment:
    # Empty if it is no breach.
    kinds: Sequence[BreachKind]
    reason: str
    aware_at: datetime | None = None
    # Those that hold personal data without being classified, and the one that tells people apart.
    columns: Sequence[str] = ()
    person: str | None = None


def assess(context: Context, number: int, said: BreachAssessment) -> None:
    case, reason = read_case(context, number), journal.required_reason(said.reason)
    if said.aware_at and said.aware_at > clock.now():
        raise TidegateError(f"{prose.utc(said.aware_at)} has not come yet. Say when it became known.")
    before = check_in(case.timeline)
    columns = [*scope.touched_columns(context, case), *scope.resolve(context, case, said.columns)]
    person = scope.resolve(context, case, [said.person] if said.person else [])
    facts = {} if before else _beginning(context, case, "a person assessed it")
    facts |= _counted(context, case, [*columns, *(before.columns if before else ())], person)
    facts |= {"kinds": sorted(set(map(str, said.kinds))), "reason": reason}
    facts |= {"aware_at": said.aware_at} if said.aware_at else {}
    verdict = f"a breach of {' and '.join(facts['kinds'])}" if said.kinds else "no breach"
    with context.ledger.write() as tx:
        # Its decisions, and the reminders of its clock, need an open incident.
        incident = incidents.check_open(tx, number) if said.kinds else incidents.get(tx, number)
        if before and said.aware_at:
            _check_times(number, replace(before, aware_at=said.aware_at))
        if before is None or replace(before, **facts) != before:
            _write(tx, context, number, f"It is {verdict} of personal data: {reason}", facts)
        if said.kinds and incident.severity > 1:
            text = "Raised to SEV1: it is a breach of personal data."
            incidents.write(tx, context, number, EntryKind.DECISION, Topic.SEVERITY, text, level=1)
            incidents.change(tx, incident, severity=1, peak_severity=1)
            title, key = f"Incident {number}, SEV1: {incident.title}", f"incident/{number}/{case.round}/SEV1"
            incident_messages.tell(tx, context, incident, key, title, [text], page=True)


@dataclass(frozen=True)
class BreachDecision:
    reason: str = ""
    risk: Risk | None = None
    notify_authority: bool | None = None
    tell_people: bool | None = None
    exemption: Exemption | None = None
    processor_notice: str | None = None
    record_outdated: bool | None = None
    # When each was really told. A time implies that they were.
    authority_at: datetime | None = None
    people_at: datetime | None = None
    delay_reason: str = ""
    remedial_action: str = ""


# Each decision to tell, the field of its time, and what happened then.
_NOTIFICATIONS = (
    ("notify_authority", "authority_at", "the authority was notified"),
    ("tell_people", "people_at", "the people were told"),
)


def decide(context: Context, number: int, said: BreachDecision) -> None:
    given = {name: value.strip() if isinstance(value, str) else value for name, value in vars(said).items()}
    facts: dict[str, Any] = {name: value for name, value in given.items() if value not in (None, "")}
    facts.pop("reason", None)
    if not facts:
        raise TidegateError(f"Nothing was decided. See: {NextAction('breach decide', help=True)}")
    reasons = {"risk": "risk_reason", "notify_authority": "authority_reason", "tell_people": "people_reason"}
    with context.ledger.write() as tx:
        before = _read(tx, incidents.get(tx, number).id)
        if before is None or not before.is_breach:
            see = NextAction("breach assess", number, help=True)
            raise Refusal(f"Incident {number} is not on record as a breach. Assess it first. See: {see}")
        for told, time, what in _NOTIFICATIONS:
            if facts.get(told) is False and time in facts:
                raise TidegateError(
                    f"You gave a time when {what}, and also said that this did not happen. Drop one of the two."
                )
            if facts.get(told) is False:
                facts[time] = None
            elif time in facts:
                facts[time] = facts[time].astimezone(UTC)
                facts |= {} if getattr(before, told) else {told: True}
        facts |= {why: journal.required_reason(said.reason) for what, why in reasons.items() if what in facts}
        if facts.get("notify_authority", before.notify_authority) != before.notify_authority:
            facts["authority_recorded_at"] = clock.now()
        after = replace(before, **facts)
        _check_times(number, after)
        if "delay_reason" in facts and not after.is_late:
            raise TidegateError(
                "The record shows no notification after the 72 hours, so there is no delay to explain. "
                "Say when the authority was notified: "
                f"{NextAction('breach decide', number, authority_at=Placeholder('TIME'))}"
            )
        # A risk that has grown is always recorded, and closing then asks for the decisions again.
        if (said.notify_authority is False or said.tell_people is False) and (conflicts := list(after.conflicts())):
            raise Refusal(" ".join([*conflicts, "Nothing was recorded."]))
        changed = {label: text for label, text in after.facts().items() if text != before.facts().get(label)}
        if after != before:
            _write(tx, context, number, " ".join(f"{label}: {text}." for label, text in changed.items()), facts)


def _check_times(number: int, check: BreachCheck) -> None:
    for moment, what in ((getattr(check, time), what) for _, time, what in _NOTIFICATIONS):
        if moment and moment > clock.now():
            raise TidegateError(f"{prose.utc(moment)} has not come yet. Say when {what}, once that has happened.")
        # People give times to the minute.
        if moment and moment < check.aware_at.replace(second=0, microsecond=0):
            raise TidegateError(
                f"That would mean that {what} at {prose.utc(moment)}, before the breach became known at "
                f"{prose.utc(check.aware_at)}. "
                "Correct that time, or this one: "
                f"{NextAction('breach assess', number, aware_at=Placeholder('TIME'), reason=REASON)}"
            )


def _read(tx: Connection, number: int) -> BreachCheck | None:
    return check_in(incidents.timeline(tx, number, Topic.BREACH))


def _write(tx: Connection, context: Context, number: int, text: str, facts: dict[str, Any]) -> None:
    plain = {name: value.isoformat() if isinstance(value, datetime) else value for name, value in facts.items()}
    stored = {STORED_AS.get(name, name): value for name, value in plain.items()}
    incidents.write(tx, context, number, EntryKind.DECISION, Topic.BREACH, text, "", **stored)
