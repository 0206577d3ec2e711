"""Alerts and their history, as the ledger holds them."""

from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum

from sqlalchemy import ColumnElement, Connection, select

from tidegate.alerts.notices import Notice, Send, find_notices
from tidegate.errors import TidegateError
from tidegate.next_action import NextAction
from tidegate.project.settings.routes import AlertKind, AlertLevel
from tidegate.storage.ledger.rows import record
from tidegate.storage.ledger.schema.alerts import alert_events, alerts, notices


class AlertStep(StrEnum):
    RAISED = "raised"
    FAILED_AGAIN = "failed again"
    TOLD_AGAIN = "told again"
    ACKNOWLEDGED = "acknowledged"
    SNOOZED = "snoozed"
    ESCALATED = "escalated"
    RESOLVED = "resolved"
    # It turned out to follow from another cause, whose alert carries on.
    MERGED = "merged"


@dataclass(frozen=True)
class AlertEvent:
    """`level`, `rules` and `partitions` are the alert's at that time."""

    at: datetime
    step: AlertStep
    actor: str
    level: AlertLevel
    note: str
    rules: list[str]
    partitions: list[str]


@dataclass(frozen=True)
class Alert:
    """One spell of one cause. If the cause comes back after it is resolved, that is a new alert with the same key."""

    id: int
    key: str
    kind: AlertKind
    table: str
    level: AlertLevel
    title: str
    # The stored lines and details.
    words: str
    owner: str | None
    tier: int | None
    blocking: bool
    # As last seen; the history has earlier ones. `tables` is its own table, then those downstream.
    tables: list[str]
    rules: list[str]
    partitions: list[str]
    batch_ids: list[int]
    evidence: list[str]
    # When the ledger first showed the cause, and when a sweep noticed.
    since: datetime
    raised_at: datetime
    # The latest message that asked for an answer, and how far up it has gone since the team was last told.
    told_at: datetime | None = None
    escalations: int = 0
    # Cleared when the team has to be told again.
    acknowledged_at: datetime | None = None
    acknowledged_by: str | None = None
    snoozed_until: datetime | None = None
    resolved_at: datetime | None = None
    history: tuple[AlertEvent, ...] = ()
    notices: tuple[Notice, ...] = ()

    @property
    def state(self) -> str:
        if self.resolved_at:
            return "resolved"
        return "snoozed" if self.snoozed_until else "acknowledged" if self.acknowledged_at else "open"

    @property
    def sends(self) -> list[Send]:
        return [send for notice in self.notices for send in notice.sends]

    @property
    def first_answer(self) -> AlertEvent | None:
        """None if nobody ever acknowledged or snoozed it."""
        return next(iter(self.steps(AlertStep.ACKNOWLEDGED, AlertStep.SNOOZED)), None)

    def steps(self, *steps: AlertStep) -> list[AlertEvent]:
        return [event for event in self.history if event.step in steps]


def find_alerts(tx: Connection, *conditions: ColumnElement[bool]) -> list[Alert]:
    """Return alerts with their history, oldest first. Conditions are on the table `alerts`."""
    chosen = select(alerts.c.id).where(*conditions)
    history: dict[int, list[AlertEvent]] = {}
    events = select(alert_events).where(alert_events.c.alert_id.in_(chosen)).order_by(alert_events.c.id)
    for row in tx.execute(events).mappings():
        history.setdefault(row["alert_id"], []).append(record(AlertEvent, row))
    said: dict[int | None, list[Notice]] = {}
    for notice in find_notices(tx, notices.c.alert_id.in_(chosen)):
        said.setdefault(notice.alert_id, []).append(notice)
    return [
        replace(record(Alert, row), history=tuple(history.get(row["id"], ())), notices=tuple(said.get(row["id"], ())))
        for row in tx.execute(select(alerts).where(*conditions).order_by(alerts.c.id)).mappings()
    ]


def open_alerts(tx: Connection) -> list[Alert]:
    return find_alerts(tx, alerts.c.resolved_at.is_(None))


def get_alert(tx: Connection, number: int) -> Alert:
    found = find_alerts(tx, alerts.c.id == number) if 0 < number < 2**31 else []
    if not found:
        raise TidegateError(f"There is no alert {number}. See them all with: {NextAction('alert list', all=True)}")
    return found[0]
