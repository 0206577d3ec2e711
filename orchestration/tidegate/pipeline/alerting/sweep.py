"""Brings the alerts in line with the causes, and sends what is due. Safe to call at any time, from any process."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from sqlalchemy import Connection, select

from tidegate import clock
from tidegate.alerts import escalation
from tidegate.alerts.levels import Cause
from tidegate.alerts.records import Alert, get_alert, open_alerts
from tidegate.alerts.sending import send_due
from tidegate.alerts.writer import AlertWriter, facts_of, local_time
from tidegate.errors import Refusal, TidegateError
from tidegate.pipeline.alerting.causes import read_causes
from tidegate.project.settings.routes import AlertLevel, read_duration
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.schema.alerts import dead_routes
from tidegate.storage.records import journal

LONGEST_SNOOZE = timedelta(days=30)


def sweep(context: Context) -> list[str]:
    """Return a line for each thing that happened. Nothing is written if nothing did."""
    dead = _dead_routes(context)
    lines = _reconcile(context) + send_due(context)
    # A route that has just died, or come back, is a cause like any other.
    return lines + (_reconcile(context) + send_due(context) if _dead_routes(context) != dead else [])


def _dead_routes(context: Context) -> set[str]:
    with context.ledger.read() as tx:
        return set(tx.scalars(select(dead_routes.c.route)))


def _turn(tx: Connection) -> int:
    turn: int = tx.execute(select(schema.turns.c.turn)).scalar_one()
    return turn


def _reconcile(context: Context) -> list[str]:
    with context.ledger.read() as tx:
        seen_at, causes, in_force = _turn(tx), read_causes(tx, context), open_alerts(tx)
    if not _has_news(context, causes, in_force):
        return []
    with context.ledger.write() as tx:
        if _turn(tx) != seen_at + 1:
            causes, in_force = read_causes(tx, context), open_alerts(tx)
        return list(_act(AlertWriter(tx, context), causes, in_force))


def _differs(context: Context, alert: Alert, cause: Cause) -> bool:
    return any(getattr(alert, name) != value for name, value in facts_of(cause, context).items())


def _has_news(context: Context, causes: Sequence[Cause], in_force: Sequence[Alert]) -> bool:
    by_key, settings, now = {cause.key: cause for cause in causes}, context.home.settings, clock.now()
    return by_key.keys() != {alert.key for alert in in_force} or any(
        _differs(context, alert, by_key[alert.key])
        or escalation.reason_to_tell_again(alert, by_key[alert.key], settings, now)
        or escalation.escalation_due(alert, settings, now)
        for alert in in_force
    )


def _act(writer: AlertWriter, causes: Sequence[Cause], in_force: Sequence[Alert]) -> Iterator[str]:
    settings, now = writer.context.home.settings, clock.now()
    gone, covering = {alert.key: alert for alert in in_force}, dict[str, Alert]()
    for cause in causes:
        if (alert := gone.pop(cause.key, None)) is None:
            alert = writer.raise_alert(cause)
            if alert.level is not AlertLevel.SHOW:
                yield f"Alert {alert.id} {_addressed(alert)}: {alert.title}."
        else:
            why = escalation.reason_to_tell_again(alert, cause, settings, now)
            if _differs(writer.context, alert, cause):
                alert = writer.bring_up_to_date(alert, cause)
            if why:
                alert = writer.tell_again(alert, why)
                yield f"Alert {alert.id} {_addressed(alert)}, because {why}: {alert.title}."
            elif step := escalation.escalation_due(alert, settings, now):
                alert = writer.escalate(alert, *step)
                yield f"Alert {alert.id} is unanswered, and goes to {step[0]}: {alert.title}."
        covering |= {key: alert for each in (cause, *cause.effects) for key in (each.key, each.grown_from)}
    for alert in gone.values():
        root = covering.get(alert.key)
        writer.resolve(alert, root)
        if alert.level is not AlertLevel.SHOW:
            yield f"Alert {alert.id} {f'goes on as alert {root.id}' if root else 'is resolved'}."


def _addressed(alert: Alert) -> str:
    if not alert.notices:
        return "is recorded and not sent, under `mode: observe`"
    if alert.notices[-1].unrouted:
        return "has no route to an owner"
    return f"{'pages' if alert.level is AlertLevel.PAGE else 'goes to'} {alert.owner or 'the fallback'}"


def _unresolved(tx: Connection, context: Context, number: int) -> Alert:
    alert = get_alert(tx, number)
    if alert.resolved_at:
        raise Refusal(f"Alert {number} ended at {local_time(context, alert.resolved_at)}, and needs no answer.")
    return alert


def acknowledge(context: Context, number: int, note: str = "") -> list[str]:
    with context.ledger.write() as tx:
        alert = _unresolved(tx, context, number)
        if alert.state == "acknowledged":
            return [f"Alert {number} is already acknowledged, by {alert.acknowledged_by}."]
        AlertWriter(tx, context).acknowledge(alert, note.strip())
    said = f"Alert {number} is yours, and escalates no further. It resolves when its cause is gone."
    return [said, *send_due(context)]


def snooze(context: Context, number: int, written: str, reason: str) -> list[str]:
    reason = journal.required_reason(reason)
    try:
        length = read_duration(written)
    except ValueError as error:
        raise TidegateError(f"A snooze cannot last {written!r}. {error}.") from None
    if length > LONGEST_SNOOZE:
        raise TidegateError(
            f"A snooze lasts {LONGEST_SNOOZE.days} days at most. To silence an alert permanently, use alerts.levels."
        )
    until = clock.now() + length
    with context.ledger.write() as tx:
        if (alert := _unresolved(tx, context, number)).told_at is None:
            raise Refusal(f"Alert {number} is only shown, and sent to nobody, so there is nothing to snooze.")
        AlertWriter(tx, context).snooze(alert, until, reason)
    said = f"Alert {number} is quiet until {local_time(context, until)}."
    return [f"{said} If the problem is still there then, the alert is sent again.", *send_due(context)]
