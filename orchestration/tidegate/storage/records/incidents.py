"""Incidents, their timelines and their pinned evidence: reading and writing the rows."""

from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, Connection, select, update

from tidegate import clock
from tidegate.errors import TidegateError
from tidegate.next_action import REASON, NextAction
from tidegate.project.settings.incidents import Detection, IncidentClass
from tidegate.storage.context import Context
from tidegate.storage.ledger.query_cache import cached_query
from tidegate.storage.ledger.rows import add, records
from tidegate.storage.ledger.schema.incidents import entries, incidents, pins
from tidegate.storage.records import audit_log
from tidegate.storage.records.state import active_holds


class IncidentState(StrEnum):
    OPEN = "open"
    CLOSED = "closed"
    # A person decided that nothing was wrong.
    DISMISSED = "dismissed"


class EntryKind(StrEnum):
    OBSERVATION = "observation"
    HYPOTHESIS = "hypothesis"
    DECISION = "decision"


class Topic(StrEnum):
    OPENED = "opened"
    NOTE = "note"
    SYMPTOM = "symptom"
    EXPECTED = "expected"
    REPORTED = "reported"
    REPEAT = "repeat"
    WIDENED = "widened"
    CHANGED = "changed"
    SEVERITY = "severity"
    ROLE = "role"
    CONTAINMENT = "containment"
    ROOT_CAUSE = "root cause"
    STEP = "step"
    READER = "reader"
    # What a reader has, or whether more can reach it, has changed.
    COPY = "copy"
    NOTICE = "notice"
    MEASURED = "measured"
    RETRIED = "retried"
    AGREED = "agreed"
    IRREVERSIBLE = "irreversible"
    REVIEWED = "reviewed"
    UNKNOWN = "unknown"
    ANSWERED = "answered"
    BREACH = "breach"
    REFUSED = "refused"
    CLOSED = "closed"
    DISMISSED = "dismissed"
    REOPENED = "reopened"


@dataclass(frozen=True)
class Incident:
    id: int
    title: str
    # A feed or a product, and its first and last bad partition. Both are empty for a table without partitions.
    subject: str
    first: str
    last: str
    failure: IncidentClass
    state: IncidentState
    detected_by: Detection
    owner: str | None
    tables: list[str]
    # 1 is the worst.
    severity: int
    declared_severity: int
    peak_severity: int
    opened_at: datetime
    detected_at: datetime
    crisis: bool = False
    personal_data: bool = False
    # A blocking breach opened it.
    automatic: bool = False
    figure: str = ""
    unit: str = ""
    error_percent: str = ""
    landed_at: datetime | None = None
    published_at: datetime | None = None
    # When a rule first failed or a service level was first missed, whether or not anyone saw it.
    signalled_at: datetime | None = None
    contained_at: datetime | None = None
    corrected_at: datetime | None = None
    closed_at: datetime | None = None


@dataclass(frozen=True)
class TimelineEntry:
    id: int
    at: datetime
    actor: str
    kind: EntryKind
    topic: Topic
    # The role, step, reader or item that it concerns.
    about: str
    text: str
    facts: dict[str, Any]


class PinKind(StrEnum):
    BATCH = "batch"
    VERSION = "version"
    CODE = "code"
    RESULTS = "results"
    COPY = "copy"


# The note on a pin that a person, and not a rule, called bad.
DECLARED = "declared"


@dataclass(frozen=True)
class Pin:
    kind: PinKind
    name: str
    # The id of the batch, version or audit, or the digest of the project.
    ref: str
    files: list[str]
    # It is what went wrong, and not only what that was made from.
    bad: bool = False
    note: str = ""


def find(tx: Connection, *conditions: ColumnElement[bool]) -> list[Incident]:
    return records(Incident, tx, select(incidents).where(*conditions).order_by(incidents.c.id))


@cached_query
def still_open(tx: Connection) -> list[Incident]:
    return find(tx, incidents.c.state == IncidentState.OPEN)


@cached_query
def get(tx: Connection, incident_id: int) -> Incident:
    found = find(tx, incidents.c.id == incident_id) if 0 < incident_id < 2**31 else []
    if not found:
        listing = NextAction("incident list", all=True)
        raise TidegateError(f"There is no incident {incident_id}. See them all with: {listing}")
    return found[0]


def check_open(tx: Connection, incident_id: int) -> Incident:
    incident = get(tx, incident_id)
    if incident.state is not IncidentState.OPEN:
        reopen = NextAction("incident reopen", incident_id, reason=REASON)
        raise TidegateError(f"Incident {incident_id} is {incident.state}. To reopen it: {reopen}")
    return incident


def change(tx: Connection, incident: Incident, **values: Any) -> Incident:
    if new := {name: value for name, value in values.items() if getattr(incident, name) != value}:
        tx.execute(update(incidents).where(incidents.c.id == incident.id).values(new))
    return replace(incident, **new)


@cached_query
def timeline(tx: Connection, incident_id: int, *topics: Topic) -> list[TimelineEntry]:
    own = select(entries).where(entries.c.incident_id == incident_id).order_by(entries.c.id)
    return records(TimelineEntry, tx, own.where(entries.c.topic.in_(topics)) if topics else own)


def write(
    tx: Connection,
    context: Context,
    incident_id: int,
    kind: EntryKind,
    topic: Topic,
    text: str,
    about: str = "",
    **facts: Any,
) -> int:
    if kind is EntryKind.DECISION:
        audit_log.append(tx, context, f"decided: {topic}", f"incident {incident_id}", reason=text)
    said = {"kind": kind, "topic": topic, "text": text, "about": about, "facts": facts}
    return add(tx, entries, incident_id=incident_id, at=clock.now(), actor=context.actor, **said)


@cached_query
def pinned(tx: Connection, incident_id: int) -> list[Pin]:
    return records(Pin, tx, select(pins).where(pins.c.incident_id == incident_id).order_by(pins.c.id))


def holds_placed_by(tx: Connection, incident_id: int) -> set[int]:
    return {hold for entry in timeline(tx, incident_id, Topic.CONTAINMENT) for hold in entry.facts.get("holds", ())}


def adopted_holds(tx: Connection, incident_id: int) -> set[int]:
    """Return the holds on its tables, whoever placed them, but for those that contain another open incident."""
    tables = get(tx, incident_id).tables
    others = {hold for other in still_open(tx) if other.id != incident_id for hold in holds_placed_by(tx, other.id)}
    on_its_tables = {hold.id for hold in active_holds(tx) if hold.subject in tables}
    return on_its_tables - others | on_its_tables & holds_placed_by(tx, incident_id)
