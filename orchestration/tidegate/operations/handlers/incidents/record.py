"""Opening an incident, and adding to its record."""

from tidegate.incidents.facts.case import read_case
from tidegate.incidents.lifecycle import opening, recording, report
from tidegate.incidents.review import blame
from tidegate.next_action import NextAction
from tidegate.operations.definitions.incidents import (
    AssignRole,
    NoteIncident,
    OpenIncident,
    RecordCause,
    SeverityLevel,
    UpdateIncident,
    WidenIncident,
)
from tidegate.operations.execution import Call
from tidegate.operations.follow_up import follow_up
from tidegate.operations.handlers.incidents.summary import about
from tidegate.operations.result import OperationResult
from tidegate.storage.records.incidents import EntryKind


def _level(severity: SeverityLevel | None) -> int | None:
    return int(severity[-1]) if severity else None


def open_incident(call: Call, given: OpenIncident) -> OperationResult:
    declared = opening.Declaration(
        opening.BadData(given.product, given.first, given.last, given.release),
        given.failure,
        given.title,
        given.detected_by,
        given.symptom,
        given.expected,
        given.reported,
        severity=_level(given.severity),
        crisis=given.crisis,
        personal_data=given.personal_data,
        figure=given.figure or "",
        unit=given.unit or "",
        error_percent=given.error_percent,
    )
    opened = opening.declare(call.context, declared)
    case = read_case(call.context, opened.id)
    readers = ", ".join(f"{reader.name} ({reader.owner or 'no known owner'})" for reader in case.reach.readers)
    holds = ", ".join(dict.fromkeys(hold.subject for hold in case.adopted))
    lines = [
        report.headline(case.incident),
        "It was open already, and this is added to it." if opened.repeat else "Its evidence is pinned.",
        f"Known consumers that it reached: {readers or 'none'}.",
        f"It adopts the hold on {holds}, which takes no rows away." if holds else "Opening it has contained nothing.",
        f"Next: {NextAction('incident next', opened.id)}",
    ]
    return about(call.context, opened.id, *lines, repeat=opened.repeat)


def widen(call: Call, given: WidenIncident) -> OperationResult:
    context, number = call.context, given.incident
    bad = opening.BadData(given.product, given.first, given.last, given.release, tuple(given.batches))
    opening.widen(context, number, bad, given.reason)
    tables = read_case(context, number).incident.tables
    return about(context, number, f"Incident {number} now covers {', '.join(tables)}.")


def note(call: Call, given: NoteIncident) -> OperationResult:
    recording.note(call.context, given.incident, EntryKind(given.kind), given.text, given.reported_by)
    return about(call.context, given.incident, f"The {given.kind} is on the timeline of incident {given.incident}.")


def cause(call: Call, given: RecordCause) -> OperationResult:
    recording.root_cause(call.context, given.incident, given.text)
    line = f"The root cause of incident {given.incident} is on record."
    return about(call.context, given.incident, line, *blame.warnings(call.context, [given.text]))


def assign(call: Call, given: AssignRole) -> OperationResult:
    recording.assign(call.context, given.incident, given.role, given.holder)
    return about(call.context, given.incident, f"{given.holder} has {given.role} in incident {given.incident}.")


def update(call: Call, given: UpdateIncident) -> OperationResult:
    context, number = call.context, given.incident
    if level := _level(given.severity):
        recording.set_severity(context, number, level, given.reason)
    values = {name: getattr(given, name) for name in ("crisis", "personal_data", "detected_by", "figure", "unit")}
    values |= {"title": given.title or None}
    values |= {"error_percent": None if given.error_percent is None else str(given.error_percent)}
    recording.amend(context, number, given.reason, **{key: each for key, each in values.items() if each is not None})
    # First, because the matrix may raise the severity that the headline shows.
    later = follow_up(context)
    return about(context, number, report.headline(read_case(context, number).incident), *later)
