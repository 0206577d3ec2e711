"""Findings and their actions, and the two views that reviews are made from."""

from dataclasses import dataclass
from datetime import date, datetime

from sqlalchemy import ColumnElement, Connection, select

from tidegate.errors import TidegateError
from tidegate.next_action import NextAction
from tidegate.project.settings.incidents import ActionKind, Control, FailureMode
from tidegate.storage.ledger.rows import records
from tidegate.storage.ledger.schema.reviews import findings
from tidegate.storage.records import incidents


@dataclass(frozen=True)
class ControlFinding:
    id: int
    incident_id: int
    control: Control
    failure_mode: FailureMode
    text: str
    proposal: str | None = None
    action: str | None = None
    action_kind: ActionKind | None = None
    action_owner: str | None = None
    action_due: date | None = None
    done_at: datetime | None = None

    @property
    def is_open(self) -> bool:
        return bool(self.action and self.action_owner) and self.done_at is None


def find(tx: Connection, *conditions: ColumnElement[bool]) -> list[ControlFinding]:
    in_force = select(findings).where(findings.c.dropped_at.is_(None), *conditions)
    return records(ControlFinding, tx, in_force.order_by(findings.c.id))


def of_incident(tx: Connection, incident_id: int) -> list[ControlFinding]:
    return find(tx, findings.c.incident_id == incident_id)


def get(tx: Connection, number: int) -> ControlFinding:
    found = find(tx, findings.c.id == number) if 0 < number < 2**31 else []
    if not found:
        raise TidegateError(f"There is no finding {number}. See them with: {NextAction('finding list')}")
    return found[0]


@dataclass(frozen=True)
class FindingsView:
    # With their types in DuckDB.
    columns: dict[str, str]
    rows: list[tuple[object, ...]]


INCIDENTS_VIEW, FINDINGS_VIEW = "ops_data_incidents", "ops_incident_findings"


def views(tx: Connection) -> dict[str, FindingsView]:
    """An incident that was dismissed was none."""
    real = {each.id: each for each in incidents.find(tx) if each.state is not incidents.IncidentState.DISMISSED}
    times = dict.fromkeys(("landed_at", "detected_at", "contained_at"), "timestamptz")
    words = dict.fromkeys(("control", "failure_mode", "action", "action_owner"), "text")
    return {
        INCIDENTS_VIEW: FindingsView(
            {"incident_id": "integer", "data_product": "text", **times, "detected_by": "text"},
            [(i.id, i.subject, i.landed_at, i.detected_at, i.contained_at, str(i.detected_by)) for i in real.values()],
        ),
        FINDINGS_VIEW: FindingsView(
            {"incident_id": "integer", **words, "action_due": "date", "action_done": "boolean"},
            [
                (
                    *(f.incident_id, str(f.control), str(f.failure_mode)),
                    *(f.action, f.action_owner, f.action_due, f.done_at is not None),
                )
                for f in find(tx)
                if f.incident_id in real
            ],
        ),
    }
