"""The personal data check, in words and as JSON. The command line and the Dagster jobs both call these."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime
from zoneinfo import ZoneInfo

from tidegate import clock, prose
from tidegate.incidents.breaches import decisions
from tidegate.incidents.breaches.check import DISCLAIMER, BreachCheck, check_in
from tidegate.operations.actions import OperationResult
from tidegate.operations.follow_up import follow_up
from tidegate.storage.context import Context
from tidegate.storage.records import incidents
from tidegate.storage.records.incidents import Incident, Topic


def in_project_time(context: Context, moment: datetime | None) -> datetime | None:
    """A time without an offset is in the project's time zone."""
    return moment and moment.replace(tzinfo=moment.tzinfo or ZoneInfo(context.project.calendar.timezone))


def entry_of(incident: Incident, check: BreachCheck) -> dict[str, object]:
    """Return its line in the register."""
    about = {"incident": incident.id, "title": incident.title, "table": incident.subject, "state": incident.state}
    decided = {"is_breach": None if check.kinds is None else check.is_breach, "deadline": check.deadline}
    return about | decided | asdict(check) | {"authority_late": check.is_late}


def register(context: Context) -> list[tuple[Incident, BreachCheck]]:
    with context.ledger.read() as tx:
        found = ((each, check_in(incidents.timeline(tx, each.id, Topic.BREACH))) for each in incidents.find(tx))
        return [(incident, check) for incident, check in found if check]


def show(context: Context, number: int) -> OperationResult:
    with context.ledger.read() as tx:
        incident, check = incidents.get(tx, number), check_in(incidents.timeline(tx, number, Topic.BREACH))
    if check is None:
        start = f"To start one: tidegate incident update {number} --personal-data"
        return OperationResult(
            {"incident": number, "aware_at": None}, [f"Incident {number} has no personal data check. {start}"]
        )
    gaps = {"lacking": check.lacking(number), "unrecorded": check.unrecorded(number)}
    left = {name: [what for what, _ in own] for name, own in gaps.items()}
    return OperationResult(entry_of(incident, check) | left, [*_lines(number, check)])


def _lines(number: int, check: BreachCheck) -> Iterator[str]:
    yield f"The personal data check of incident {number}"
    yield from (f"  {label}: {text}" for label, text in check.facts().items())
    if check.clock_runs:
        left = check.deadline - clock.now()
        yield f"The 72 hours {'end in' if left.total_seconds() > 0 else 'are over by'} {prose.hours(abs(left))}."
    yield from (f"Say {what}: {command}" for what, command in (*check.lacking(number), *check.unrecorded(number)))
    yield from (*check.conflicts(), DISCLAIMER)


def assess(context: Context, number: int, said: decisions.BreachAssessment) -> OperationResult:
    decisions.assess(context, number, said)
    return _followed_up(context, number)


def decide(context: Context, number: int, said: decisions.BreachDecision) -> OperationResult:
    decisions.decide(context, number, said)
    return _followed_up(context, number)


def _followed_up(context: Context, number: int) -> OperationResult:
    later, shown = follow_up(context), show(context, number)
    return OperationResult(shown.facts, [*shown.lines, *later])
