"""Seeing and answering alerts."""

from dataclasses import asdict

from tidegate.alerts.records import Alert, find_alerts, get_alert, open_alerts
from tidegate.alerts.writer import local_time, words_of
from tidegate.operations.definitions.containment import AcknowledgeAlert, ListAlerts, ShowAlert, SnoozeAlert
from tidegate.operations.execution import Call
from tidegate.operations.formatting import table
from tidegate.operations.result import OperationResult
from tidegate.pipeline.alerting import sweep
from tidegate.storage.context import Context

_SHOWN = (
    *("id", "state", "level", "kind", "title", "table", "owner", "tier", "rules", "partitions", "since", "raised_at"),
    *("escalations", "acknowledged_by", "acknowledged_at", "snoozed_until", "resolved_at"),
)


def _view(alert: Alert) -> dict[str, object]:
    return {name: getattr(alert, name) for name in _SHOWN}


def _state(context: Context, alert: Alert) -> str:
    if alert.state == "snoozed" and alert.snoozed_until:
        return f"snoozed until {local_time(context, alert.snoozed_until)}"
    if alert.state == "acknowledged":
        return f"acknowledged by {alert.acknowledged_by}"
    return "escalated" if alert.state == "open" and alert.escalations else alert.state


def _read(context: Context, number: int) -> Alert:
    with context.ledger.read() as tx:
        return get_alert(tx, number)


def list_alerts(call: Call, given: ListAlerts) -> OperationResult:
    context = call.context
    with context.ledger.read() as tx:
        found = find_alerts(tx) if given.all else open_alerts(tx)
    rows = [(a.id, a.level, _state(context, a), a.owner, local_time(context, a.since), a.title) for a in found]
    lines = list(table(("id", "level", "state", "owner", "since", "what"), rows))
    return OperationResult(
        list(map(_view, found)), lines if found else [f"There is no {'' if given.all else 'open '}alert."]
    )


def show(call: Call, given: ShowAlert) -> OperationResult:
    context = call.context
    alert = _read(context, given.alert)
    words = words_of(alert, context)
    history = [(local_time(context, each.at), each.step, each.actor, each.note) for each in alert.history]
    sends = [
        {"queued_at": notice.queued_at, "route": send.route, "state": send.state, "error": send.error}
        for notice in alert.notices
        for send in notice.sends
    ]
    sent = [(local_time(context, n.queued_at), s.route, s.state, s.error) for n in alert.notices for s in n.sends]
    lines = [
        f"Alert {alert.id} ({alert.level}, {_state(context, alert)}): {alert.title}",
        *words["lines"],
        "",
        *table(("when", "what", "who", "note"), history),
        "",
        *(table(("queued", "route", "state", "error"), sent) if sent else ["No message was sent."]),
    ]
    return OperationResult(_view(alert) | words | {"history": list(map(asdict, alert.history)), "sends": sends}, lines)


def ack(call: Call, given: AcknowledgeAlert) -> OperationResult:
    lines = sweep.acknowledge(call.context, given.alert, given.note)
    return OperationResult(_view(_read(call.context, given.alert)), lines)


def snooze(call: Call, given: SnoozeAlert) -> OperationResult:
    lines = sweep.snooze(call.context, given.alert, given.length, given.reason)
    return OperationResult(_view(_read(call.context, given.alert)), lines)
