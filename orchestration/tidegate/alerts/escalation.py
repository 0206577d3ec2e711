"""When an open alert has to be told again, or escalated. Pure."""

from datetime import datetime

from tidegate.alerts import routing
from tidegate.alerts.levels import Cause, level_of
from tidegate.alerts.messages import some
from tidegate.alerts.records import Alert
from tidegate.project.settings.routes import AlertLevel, Channel
from tidegate.project.settings.settings_file import Settings


def failed_again(alert: Alert, cause: Cause) -> bool:
    return not set(cause.evidence) <= set(alert.evidence)


def reason_to_tell_again(alert: Alert, cause: Cause, settings: Settings, now: datetime) -> str | None:
    level, repeat_after = level_of(cause, settings.alerts), settings.alerts.repeat_after
    if level is AlertLevel.SHOW or settings.mode == "observe":
        return None
    if alert.told_at is None:
        return "it had only been recorded"
    if level is AlertLevel.PAGE and alert.level is not AlertLevel.PAGE:
        return "it now pages"
    if cause.owner != (alert.owner or settings.alerts.default_team):
        return "its owner has changed"
    if new := sorted(set(cause.rules).difference(alert.rules, *(event.rules for event in alert.history))):
        return f"it now breaks {some(new)}"
    if alert.snoozed_until:
        return "its snooze has ended" if alert.snoozed_until <= now else None
    if failed_again(alert, cause) and repeat_after and now >= alert.told_at + repeat_after:
        return "it has failed again"
    return None


def is_with_pagerduty(alert: Alert, settings: Settings) -> bool:
    """PagerDuty escalates by itself, but only a page that has reached it. A warning may be of low urgency there."""
    taken = routing.escalation_steps(settings, alert.owner)[: alert.escalations]
    above = (route for _, routes in taken for route in routes)
    own = {*routing.audience(settings, alert.owner, page=True).routes, *above, *routing.fallback(settings)}
    last = {send.route: send for send in alert.sends if send.channel is Channel.PAGERDUTY and send.route in own}
    return alert.level is AlertLevel.PAGE and any(not send.error for send in last.values())


def escalation_due(alert: Alert, settings: Settings, now: datetime) -> tuple[str, tuple[str, ...]] | None:
    """Return who is to hear of it now, and their routes."""
    if alert.state != "open" or settings.mode == "observe" or is_with_pagerduty(alert, settings):
        return None
    wait = routing.escalation_delay(settings, alert.owner, alert.level)
    left = routing.escalation_steps(settings, alert.owner)[alert.escalations :]
    return left[0] if left and wait and alert.told_at and now >= alert.told_at + wait else None
