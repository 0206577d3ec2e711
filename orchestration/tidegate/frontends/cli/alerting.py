"""`alert list`, `show`, `ack` and `snooze`. They need only the settings and the ledger."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from tidegate.frontends.cli.commands import Folder, Reason, opened, register
from tidegate.frontends.cli.doctor import doctor
from tidegate.frontends.cli.output import Output, table

if TYPE_CHECKING:
    from tidegate.alerts.records import Alert
    from tidegate.storage.context import Context

AlertId = Annotated[int, typer.Argument(metavar="ID", help="The alert's number.")]
_SHOWN = (
    *("id", "state", "level", "kind", "title", "table", "owner", "tier", "rules", "partitions", "since", "raised_at"),
    *("escalations", "acknowledged_by", "acknowledged_at", "snoozed_until", "resolved_at"),
)


def _view(alert: "Alert") -> dict[str, object]:
    return {name: getattr(alert, name) for name in _SHOWN}


def _state(context: "Context", alert: "Alert") -> str:
    from tidegate.alerts.writer import local_time

    if alert.state == "snoozed" and alert.snoozed_until:
        return f"snoozed until {local_time(context, alert.snoozed_until)}"
    if alert.state == "acknowledged":
        return f"acknowledged by {alert.acknowledged_by}"
    return "escalated" if alert.state == "open" and alert.escalations else alert.state


def _read(context: "Context", number: int) -> "Alert":
    from tidegate.alerts.records import get_alert

    with context.ledger.read() as tx:
        return get_alert(tx, number)


def list_alerts(
    everything: Annotated[bool, typer.Option("--all", help="Also those that are resolved.")] = False,
    project: Folder = None,
) -> Output:
    """List the alerts that stand, and who has answered them.

    Example: tidegate alert list --all
    """
    from tidegate.alerts.records import find_alerts, open_alerts
    from tidegate.alerts.writer import local_time

    context = opened(project)
    with context.ledger.read() as tx:
        found = find_alerts(tx) if everything else open_alerts(tx)
    rows = [(a.id, a.level, _state(context, a), a.owner, local_time(context, a.since), a.title) for a in found]
    lines = list(table(("id", "level", "state", "owner", "since", "what"), rows))
    return Output(list(map(_view, found)), lines if found else [f"There is no {'' if everything else 'open '}alert."])


def show(number: AlertId, project: Folder = None) -> Output:
    """Show an alert's findings, its history, and what became of each message.

    Example: tidegate alert show 4
    """
    from tidegate.alerts.writer import local_time, words_of

    context = opened(project)
    alert = _read(context, number)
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
    return Output(_view(alert) | words | {"history": list(map(asdict, alert.history)), "sends": sends}, lines)


def ack(
    number: AlertId,
    note: Annotated[str, typer.Option("--note", "--reason", help="For those who were told.")] = "",
    project: Folder = None,
) -> Output:
    """Take an alert, so that it escalates no further.

    Example: tidegate alert ack 4 --note "asking payments for a new file"
    """
    from tidegate.pipeline.alerting import sweep

    context = opened(project)
    lines = sweep.acknowledge(context, number, note)
    return Output(_view(_read(context, number)), lines)


def snooze(
    number: AlertId,
    length: Annotated[str, typer.Option("--for", metavar="LENGTH", help="Such as 30m, 4h or 2d.")],
    reason: Reason,
    project: Folder = None,
) -> Output:
    """Quiet an alert for a while. If it still stands then, it is told again.

    Example: tidegate alert snooze 4 --for 8h --reason "payments resends in the morning"
    """
    from tidegate.pipeline.alerting import sweep

    context = opened(project)
    lines = sweep.snooze(context, number, length, reason)
    return Output(_view(_read(context, number)), lines)


def add_to(app: typer.Typer) -> None:
    group = typer.Typer(help="See and answer alerts.", no_args_is_help=True)
    register(group, list_alerts, name="list")
    for command in (show, ack, snooze):
        register(group, command)
    app.add_typer(group, name="alert", rich_help_panel="Containing")
    register(app, doctor, "Setting up")
