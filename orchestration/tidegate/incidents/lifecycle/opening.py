"""Opening an incident, and widening one. Neither contains anything."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from sqlalchemy import Connection

from tidegate import clock, prose
from tidegate.errors import TidegateError, suggest
from tidegate.incidents.facts import evidence, severity
from tidegate.incidents.facts.case import read_case
from tidegate.incidents.lifecycle.tracking import bring_up_to_date
from tidegate.project.partitions import WHOLE, KeyRange
from tidegate.project.project import Project
from tidegate.project.settings.incidents import Detection, IncidentClass
from tidegate.storage.context import Context
from tidegate.storage.ledger.rows import add
from tidegate.storage.ledger.schema.incidents import incidents as incidents_table
from tidegate.storage.ledger.types import Batch, Version
from tidegate.storage.records import batches, incidents, journal, releases
from tidegate.storage.records.incidents import EntryKind, Incident, IncidentState, Topic


@dataclass(frozen=True)
class BadData:
    """A range of a feed or product, as it is now or as it was at a release."""

    table: str
    first: str | None = None
    last: str | None = None
    release: int | None = None
    # In place of a range.
    batches: tuple[int, ...] = ()


@dataclass(frozen=True)
class Declaration:
    suspect: BadData
    failure: IncidentClass
    title: str
    detected_by: Detection | None = None
    symptom: str = ""
    expected: str = ""
    reported: str = ""
    severity: int | None = None
    crisis: bool = False
    personal_data: bool = False
    figure: str = ""
    unit: str = ""
    error_percent: float | None = None


@dataclass(frozen=True)
class Opened:
    id: int
    # It was open already, and this was added to it.
    repeat: bool


def declare(context: Context, declared: Declaration) -> Opened:
    """Open an incident by hand, or add to the open one of that class whose range it touches."""
    if not declared.title.strip():
        raise TidegateError("The title is empty. Say in a few words what is wrong.")
    table = context.project.table(declared.suspect.table)
    check_figure(context.project, table.name, declared.figure)
    first, last = _ends(context.project, declared.suspect)
    landed, built = ([], []) if declared.failure.is_absence else _bad_data(context, declared.suspect)
    with context.ledger.write() as tx:
        same = [
            other
            for other in incidents.still_open(tx)
            if (other.subject, other.failure) == (table.name, declared.failure)
            if other.first <= last and first <= other.last
        ]
        incident = same[0] if same else create(tx, context, declared, first, last, automatic=False)
        grew = include(tx, context, incident, table.name, (first, last), landed, built, by_hand=True)
        told = {entry.text for entry in incidents.timeline(tx, incident.id)}
        if same and (grew or declared.title.strip() not in told):
            incidents.write(tx, context, incident.id, EntryKind.OBSERVATION, Topic.REPEAT, declared.title.strip())
        if same:
            _write_accounts(tx, context, incident.id, declared, unless_in=told)
            flags = {name: True for name in ("crisis", "personal_data") if getattr(declared, name)}
            incidents.change(tx, incident, **flags)
    bring_up_to_date(context, read_case(context, incident.id))
    return Opened(incident.id, bool(same))


def widen(context: Context, incident_id: int, suspect: BadData, reason: str) -> None:
    """More is bad than was thought: other partitions, or the table upstream where it began."""
    reason, named = journal.required_reason(reason), _named_batches(context, suspect)
    keys = sorted(batch.partition for batch in named)
    ends = (keys[0], keys[-1]) if keys else _ends(context.project, suspect)
    with context.ledger.read() as tx:
        is_absence = incidents.check_open(tx, incident_id).failure.is_absence
    landed, built = ([], []) if is_absence else (named, []) if named else _bad_data(context, suspect)
    with context.ledger.write() as tx:
        incident = incidents.check_open(tx, incident_id)
        if include(tx, context, incident, suspect.table, ends, landed, built, by_hand=True):
            which = f" (batch {', '.join(map(str, suspect.batches))})" if named else ""
            text = f"{prose.subject(suspect.table, prose.span(*ends))}{which} is bad too: {reason}"
            incidents.write(tx, context, incident_id, EntryKind.OBSERVATION, Topic.WIDENED, text, suspect.table)
    bring_up_to_date(context, read_case(context, incident_id))


def _named_batches(context: Context, suspect: BadData) -> list[Batch]:
    if suspect.batches and (suspect.first or suspect.last or suspect.release):
        raise TidegateError("--batch names the bad data by itself. Leave out --from, --to and --release.")
    with context.ledger.read() as tx:
        named = [batches.get(tx, number) for number in suspect.batches]
    if other := next((batch for batch in named if batch.feed != suspect.table), None):
        raise TidegateError(f"Batch {other.id} is of {other.feed}, and not of {suspect.table}. Correct --product.")
    return named


def check_figure(project: Project, table: str, figure: str) -> None:
    below = (project.tables[name] for name in (table, *project.descendants(table)))
    numbers = {column.name for each in below for column in each.columns if column.is_numeric}
    if figure and figure not in numbers:
        raise TidegateError(f"{figure} is no number column of {table} or below it. {suggest(figure, numbers)}")


def _ends(project: Project, suspect: BadData) -> tuple[str, str]:
    if (grain := project.table(suspect.table).grain) is None:
        return WHOLE, WHOLE
    if not suspect.first:
        raise TidegateError(f"Say which partitions of {suspect.table} are affected, with --from and --to.")
    keys = project.calendar.overlapping(grain, project.calendar.between(suspect.first, suspect.last or suspect.first))
    if keys.last < project.first_key(grain):
        raise TidegateError(f"{keys.last} is before the project's start, {project.start}. Change the range.")
    return max(keys.first, project.first_key(grain)), keys.last


def _bad_data(context: Context, suspect: BadData) -> tuple[list[Batch], list[Version]]:
    first, last = _ends(context.project, suspect)
    with context.ledger.read() as tx:
        landed, built = evidence.in_force_in(tx, context, suspect.table, KeyRange(first, last), suspect.release)
    if not landed and not built:
        raise TidegateError(
            f"{prose.subject(suspect.table, prose.span(first, last))} holds nothing that could be wrong. Correct the "
            "range, name the release that had it with --release, or use the class missing-partition."
        )
    return landed, built


def create(tx: Connection, context: Context, declared: Declaration, first: str, last: str, automatic: bool) -> Incident:
    table, now = context.project.tables[declared.suspect.table], clock.now()
    level = declared.severity or severity.LOWEST
    incident = Incident(
        id=0,
        title=declared.title.strip(),
        subject=table.name,
        first=first,
        last=last,
        failure=declared.failure,
        state=IncidentState.OPEN,
        detected_by=declared.detected_by or Detection.CONSUMER,
        owner=table.owner or context.home.settings.alerts.default_team,
        tables=[],
        severity=level,
        declared_severity=level,
        peak_severity=level,
        opened_at=now,
        detected_at=now,
        crisis=declared.crisis,
        personal_data=declared.personal_data,
        automatic=automatic,
        figure=declared.figure,
        unit=declared.unit,
        error_percent="" if declared.error_percent is None else str(declared.error_percent),
    )
    number = add(tx, incidents_table, **{name: value for name, value in asdict(incident).items() if name != "id"})
    release = declared.suspect.release or releases.latest_number(tx)
    facts = {"release": release, "severity": declared.severity}
    incidents.write(tx, context, number, EntryKind.DECISION, Topic.OPENED, incident.title, "", **facts)
    _write_accounts(tx, context, number, declared, unless_in=set())
    held = f"{table.name} is held to version {table.contract_version} of the contract {table.contract} ({table.file})."
    incidents.write(tx, context, number, EntryKind.OBSERVATION, Topic.EXPECTED, held, "contract")
    journal.note(tx, context, "incident opened", table.name, reason=f"{number}: {incident.title}")
    return incidents.get(tx, number)


def _write_accounts(tx: Connection, context: Context, number: int, declared: Declaration, unless_in: set[str]) -> None:
    accounts = {Topic.SYMPTOM: declared.symptom, Topic.EXPECTED: declared.expected, Topic.REPORTED: declared.reported}
    for topic, text in accounts.items():
        if text.strip() and text.strip() not in unless_in:
            incidents.write(tx, context, number, EntryKind.OBSERVATION, topic, text.strip())


def include(
    tx: Connection,
    context: Context,
    incident: Incident,
    table: str,
    ends: tuple[str, str],
    landed: Sequence[Batch],
    built: Sequence[Version],
    *,
    by_hand: bool = False,
) -> bool:
    """Pin some bad data, and stretch the incident over it. Return whether it was new."""
    project = context.project
    tables = {*incident.tables, table, *project.descendants(table)}
    values: dict[str, object] = {"tables": [name for name in project.tables if name in tables]}
    if table == incident.subject:
        values |= {"first": min(incident.first, ends[0]), "last": max(incident.last, ends[1])}
    # What a rule stopped is cleared by passing that rule. What a person adds to its incident is not.
    note = incidents.DECLARED if by_hand and incident.automatic else ""
    pins = (replace(pin, note=note) if pin.bad else pin for pin in evidence.pins_for(tx, landed, built, ()))
    new = evidence.keep(tx, incident.id, pins)
    return incidents.change(tx, incident, **values) != incident or any(pin.bad for pin in new)
