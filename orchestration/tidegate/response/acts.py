"""What on-call does with an incident's record. The command line and the Dagster jobs both call these."""

from dataclasses import asdict
from datetime import date

from tidegate.incidents import blame, closing, opening, recording
from tidegate.incidents.case import read_case
from tidegate.ledger import incidents
from tidegate.ledger.context import Context
from tidegate.ledger.incidents import Kind, Stage
from tidegate.pipeline.actions import Done, deliver
from tidegate.pipeline.aftermath import follow_up
from tidegate.project.incident_settings import Containment, Role
from tidegate.response import containing, reporting


def _told(context: Context, number: int, *lines: str, **facts: object) -> Done:
    later = follow_up(context)
    with context.ledger.read() as tx:
        return Done(reporting.summary(incidents.get(tx, number)) | facts, [*lines, *later])


def open_incident(context: Context, declared: opening.Declaration) -> Done:
    opened = opening.declare(context, declared)
    case = read_case(context, opened.id)
    readers = ", ".join(f"{reader.name} ({reader.owner or 'no known owner'})" for reader in case.reach.readers)
    holds = ", ".join(dict.fromkeys(hold.subject for hold in case.adopted))
    lines = [
        reporting.headline(case.incident),
        "It was open already, and this is added to it." if opened.repeat else "Its evidence is pinned.",
        f"Known consumers that it reached: {readers or 'none'}.",
        f"It adopts the hold on {holds}." if holds else "Opening it has contained nothing.",
        f"Next: tidegate incident next {opened.id}",
    ]
    return _told(context, opened.id, *lines, repeat=opened.repeat)


def widen(context: Context, number: int, suspect: opening.Suspect, reason: str) -> Done:
    opening.widen(context, number, suspect, reason)
    return _told(
        context, number, f"Incident {number} now covers {', '.join(read_case(context, number).incident.tables)}."
    )


def note(context: Context, number: int, kind: Kind, text: str, reported_by: str = "") -> Done:
    recording.note(context, number, kind, text, reported_by)
    return _told(context, number, f"The {kind} is on the timeline of incident {number}.")


def root_cause(context: Context, number: int, text: str) -> Done:
    recording.root_cause(context, number, text)
    return _told(
        context, number, f"The root cause of incident {number} is on record.", *blame.warnings(context, [text])
    )


def assign(context: Context, number: int, role: Role, holder: str) -> Done:
    recording.assign(context, number, role, holder)
    return _told(context, number, f"{holder} has {role} in incident {number}.")


def amend(context: Context, number: int, severity: int | None, reason: str, **values: object) -> Done:
    if severity:
        recording.set_severity(context, number, severity, reason)
    recording.amend(context, number, reason, **{name: value for name, value in values.items() if value is not None})
    done = _told(context, number)
    return Done(done.facts, [reporting.headline(read_case(context, number).incident), *done.lines])


def contain(context: Context, number: int, choice: Containment, copy: str | None, release: int | None) -> Done:
    with context.ledger.read() as tx:
        incidents.check_open(tx, number)
    done = containing.contain(context, read_case(context, number), choice, copy, release)
    told = _told(context, number, *done.lines)
    return Done(told.facts, told.lines, done.deliveries)


def sign_off(context: Context, number: int, reader: str, *, retried: bool, agreed: bool, reason: str) -> Done:
    recording.sign_off(context, number, reader, retried=retried, agreed=agreed, reason=reason)
    said = " and ".join(["its task was tried again"] * retried + ["its owner agrees"] * agreed)
    return _told(context, number, f"On record for {reader}: {said}.")


def irreversible(context: Context, number: int, text: str, owner: str) -> Done:
    key = recording.irreversible(context, number, text, owner)
    review = f"tidegate incident review {number} {key} --reason REASON"
    return _told(context, number, f"It is {key}. Before the incident closes, {owner} types: {review}", item=key)


def unknown(context: Context, number: int, what: str | None, owner: str | None, next_check: date | None) -> Done:
    keys = recording.unknown(context, number, what, owner, next_check)
    line = f"On record as unknown: {', '.join(keys)}." if keys else "Every unknown has an owner and a next check."
    return _told(context, number, line, items=keys)


def review(context: Context, number: int, key: str, reason: str) -> Done:
    recording.review(context, number, key, reason)
    return _told(context, number, f"{key} of incident {number} is settled.")


def close(context: Context, number: int) -> Done:
    """`left` in its facts is empty once the incident is closed."""
    # Deliveries and notices that are still queued would only show as things that are left.
    deliver(context)
    left, lines = closing.close(context, number)
    if left:
        lines = [f"Incident {number} stays open:", *(f"  {obstacle}" for obstacle in left)]
    return _told(context, number, *lines, left=list(map(asdict, left)))


def dismiss(context: Context, number: int, reason: str) -> Done:
    return _told(context, number, *closing.dismiss(context, number, reason))


def reopen(context: Context, number: int, reason: str) -> Done:
    closing.reopen(context, number, reason)
    return _told(context, number, f"Incident {number} is {Stage.OPEN}. Next: tidegate incident next {number}")
