"""An incident's personal data check, and the register."""

import csv
from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime
from zoneinfo import ZoneInfo

from tidegate import clock, prose
from tidegate.errors import TidegateError
from tidegate.incidents.breaches import decisions
from tidegate.incidents.breaches.check import DISCLAIMER, BreachCheck, check_in
from tidegate.next_action import NextAction
from tidegate.operations.definitions.incidents import AssessBreach, BreachRegister, DecideBreach, ShowBreach
from tidegate.operations.execution import Call
from tidegate.operations.follow_up import follow_up
from tidegate.operations.formatting import spreadsheet_cell, table
from tidegate.operations.result import OperationResult
from tidegate.storage.context import Context
from tidegate.storage.records import incidents
from tidegate.storage.records.incidents import Incident, Topic


def show(call: Call, given: ShowBreach) -> OperationResult:
    return _shown(call.context, given.incident)


def assess(call: Call, given: AssessBreach) -> OperationResult:
    if bool(given.kind) == given.not_a_breach:
        raise TidegateError("Give either --kind or --not-a-breach.")
    aware_at = _in_project_time(call.context, given.aware_at)
    said = decisions.BreachAssessment(given.kind, given.reason, aware_at, given.columns, given.person)
    decisions.assess(call.context, given.incident, said)
    return _followed_up(call.context, given.incident)


def decide(call: Call, given: DecideBreach) -> OperationResult:
    said = decisions.BreachDecision(
        given.reason,
        given.risk,
        given.authority_notified,
        given.people_told,
        given.exemption,
        given.processor_notice,
        given.record_outdated,
        _in_project_time(call.context, given.authority_at),
        _in_project_time(call.context, given.people_at),
        given.delay_reason,
        given.remedial_action,
    )
    decisions.decide(call.context, given.incident, said)
    return _followed_up(call.context, given.incident)


def register(call: Call, given: BreachRegister) -> OperationResult:
    with call.context.ledger.read() as tx:
        checks = ((each, check_in(incidents.timeline(tx, each.id, Topic.BREACH))) for each in incidents.find(tx))
        found = [(incident, check) for incident, check in checks if check]
    entries = [_entry(*each) for each in found]
    if given.export:
        with given.export.open("w", encoding="utf-8-sig", newline="") as file:
            rows = [
                [spreadsheet_cell(", ".join(v) if isinstance(v, list | tuple) else v) for v in e.values()]
                for e in entries
            ]
            csv.writer(file).writerows([list(entries[0]) if entries else ["incident"], *rows])
    worded = {
        "breach": "Breach (Art. 4(12))",
        "authority": "Authority (Art. 33)",
        "remedy": "Remedial action (Art. 33(5))",
    }
    shown = [(i.id, f"{c.aware_at:%Y-%m-%d}", c.people, c.risk, *map(c.facts().get, worded.values())) for i, c in found]
    lines = list(table(("incident", "aware", "people", "risk", *worded), shown)) if shown else ["It is empty."]
    return OperationResult(entries, [*lines, *([f"Wrote {given.export}."] if given.export else [])])


def _in_project_time(context: Context, moment: datetime | None) -> datetime | None:
    """A time without an offset is in the project's time zone."""
    return moment and moment.replace(tzinfo=moment.tzinfo or ZoneInfo(context.project.calendar.timezone))


def _entry(incident: Incident, check: BreachCheck) -> dict[str, object]:
    """Return its line in the register."""
    about = {"incident": incident.id, "title": incident.title, "table": incident.subject, "state": incident.state}
    decided = {"is_breach": None if check.kinds is None else check.is_breach, "deadline": check.deadline}
    return about | decided | asdict(check) | {"authority_late": check.is_late}


def _shown(context: Context, number: int) -> OperationResult:
    with context.ledger.read() as tx:
        incident, check = incidents.get(tx, number), check_in(incidents.timeline(tx, number, Topic.BREACH))
    if check is None:
        start = f"To start one: {NextAction('incident update', number, personal_data=True)}"
        return OperationResult(
            {"incident": number, "aware_at": None}, [f"Incident {number} has no personal data check. {start}"]
        )
    gaps = {"lacking": check.lacking(number), "unrecorded": check.unrecorded(number)}
    left = {name: [what for what, _ in own] for name, own in gaps.items()}
    return OperationResult(_entry(incident, check) | left, [*_lines(number, check)])


def _lines(number: int, check: BreachCheck) -> Iterator[str]:
    yield f"The personal data check of incident {number}"
    yield from (f"  {label}: {text}" for label, text in check.facts().items())
    if check.clock_runs:
        left = check.deadline - clock.now()
        yield f"The 72 hours {'end in' if left.total_seconds() > 0 else 'are over by'} {prose.hours(abs(left))}."
    yield from (f"Say {what}: {command}" for what, command in (*check.lacking(number), *check.unrecorded(number)))
    yield from (*check.conflicts(), DISCLAIMER)


def _followed_up(context: Context, number: int) -> OperationResult:
    later, shown = follow_up(context), _shown(context, number)
    return OperationResult(shown.value, [*shown.lines, *later])
