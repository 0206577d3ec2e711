"""Proof that alerting works: a test alert for people, and a heartbeat for an outside monitor."""

import uuid

from tidegate.alerts import routing
from tidegate.alerts.channels.transport import CONNECT_SECONDS, SendError, filled, request
from tidegate.alerts.messages import Message, MessageAction, one_line
from tidegate.alerts.notices import message_id
from tidegate.alerts.records import open_alerts
from tidegate.alerts.sending import note_health, send_on
from tidegate.errors import TidegateError, suggest
from tidegate.project.settings.routes import AlertKind, Channel
from tidegate.project.settings.settings_file import Settings
from tidegate.storage.context import Context

EVERY_ROUTE = "all"


def routes_named(settings: Settings, name: str) -> list[str]:
    known = routing.all_routes(settings)
    if name in known:
        return [name]
    if name in settings.teams:
        above = (route for _, routes in routing.escalation_steps(settings, name) for route in routes)
        return list(dict.fromkeys((*routing.audience(settings, name, page=False).routes, *above)))
    if name == EVERY_ROUTE:
        return list(known)
    raise TidegateError(f"{name} is not a team or route. {suggest(name, [*settings.teams, *known, EVERY_ROUTE])}")


def send_test(context: Context, route: str) -> str:
    """Say what is proved, or raise `SendError`. It bypasses the outbox, since the one who asks is waiting."""
    settings, thread = context.home.settings, message_id(uuid.uuid4())
    title, team = one_line(f"Test alert from {context.actor}"), routing.team_of_route(settings, route)
    lines = [f"Nothing is wrong. This shows that the route {route} works."]
    is_pagerduty = routing.all_routes(settings)[route].channel is Channel.PAGERDUTY
    page, link = is_pagerduty or route in routing.on_call(settings, team), settings.console.address or ""
    send_on(context, route, Message(thread, thread, MessageAction.TRIGGER, page, team, title, lines, link=link))
    with context.ledger.write() as tx:
        note_health(tx, route, None)
    if not is_pagerduty:
        return "The test alert was accepted."
    # Resolving it from here would call the page off before any phone rang.
    return (
        "PagerDuty accepted a critical test page, which should ring now. Resolve it there. "
        "If nobody is called, check the service's urgency, its escalation policy and the routing key."
    )


def send_heartbeat(context: Context) -> list[str]:
    """Stay silent while a dead route's own alarm can reach nobody: the monitor is then the last way out."""
    if not (url := context.home.settings.alerts.heartbeat):
        return []
    with context.ledger.read() as tx:
        alarms = [alert for alert in open_alerts(tx) if alert.kind is AlertKind.DEAD_CHANNEL and alert.told_at]
    for alarm in alarms:
        if not any(not send.error and send.channel is not Channel.CONSOLE for send in alarm.sends):
            return [f"No heartbeat is sent, because {alarm.title} and nobody could be told."]
    try:
        request("GET", filled(url), patience=CONNECT_SECONDS).close()
    except SendError as error:
        return [f"The heartbeat failed: {error}."]
    return []
