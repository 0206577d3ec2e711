"""Carries one message over one route."""

import sys
from collections.abc import Callable
from typing import Any

from tidegate.alerts.channels import slack
from tidegate.alerts.channels.transport import ANSWER_SECONDS, SendError, filled, request
from tidegate.alerts.messages import Message, MessageAction, shortened
from tidegate.project.settings.routes import AlertSettings, Channel, Route

__all__ = ["SendError", "send"]

PAGERDUTY_URL = "https://events.pagerduty.com/v2/enqueue"
PAGERDUTY_SUMMARY = 1024


def send(route: Route, message: Message, settings: AlertSettings) -> str | None:
    """Return where the message stands, if it can be updated there."""
    try:
        return _SENDERS[route.channel](route, message, settings)
    except SendError:
        raise
    except Exception as error:
        # Whatever goes wrong with one route, the others and the fallback still have to be tried.
        raise SendError(f"it cannot be reached ({type(error).__name__})") from None


def _console(route: Route, message: Message, settings: AlertSettings) -> None:
    heading = f"[to {message.team or 'whoever reads this'}] {message.title}"
    lines = [heading, *(f"  {line}" for line in message.body.splitlines())]
    print("\n".join(lines), file=sys.stderr, flush=True)


def _slack(route: Route, message: Message, settings: AlertSettings) -> str | None:
    if not route.is_slack_channel:
        slack.to_webhook(filled(route.target), message)
        return None
    if settings.slack is None:
        raise SendError("alerts.slack is not set in tidegate.yaml", final=True)
    return slack.to_channel(route.target, message, settings.slack)


def _pagerduty(route: Route, message: Message, settings: AlertSettings) -> None:
    event: dict[str, Any] = {
        "routing_key": filled(route.target),
        "event_action": message.action,
        "dedup_key": message.thread,
    }
    if message.action is MessageAction.TRIGGER:
        event["payload"] = {
            "summary": shortened(message.title, PAGERDUTY_SUMMARY),
            "source": message.facts.get("table") or "tidegate",
            "severity": "critical" if message.page else "warning",
            "custom_details": {"message": shortened(message.body, 20_000)},
        }
        event |= {"links": [{"href": message.link, "text": message.link_label}]} if message.link else {}
    request("POST", filled(route.url or PAGERDUTY_URL), event).close()


def _webhook(route: Route, message: Message, settings: AlertSettings) -> None:
    named = ("id", "thread", "action", "page", "team", "title", "lines")
    body = {name: getattr(message, name) for name in named} | {"alert": message.facts or None}
    body |= {"link": message.link} if message.link else {}
    headers = {name: filled(value) for name, value in route.headers.items()}
    request("POST", filled(route.target), body, {"Idempotency-Key": message.id, **headers}).close()


def _email(route: Route, message: Message, settings: AlertSettings) -> None:
    from tidegate.alerts.channels import mail

    if settings.smtp is None:
        raise SendError("alerts.smtp is not set in tidegate.yaml", final=True)
    mail.send(filled(route.target), message, settings.smtp)


def _apprise(route: Route, message: Message, settings: AlertSettings) -> None:
    import apprise

    notifier = apprise.Apprise()
    if not notifier.add(target := filled(route.target)):
        raise SendError("Apprise does not understand its URL", final=True)
    for service in notifier:
        # By default it leaves a long message for the service to refuse, and calls a slow answer a failure.
        if "overflow=" not in target:
            service.overflow_mode = apprise.OverflowMode.SPLIT
        if "rto=" not in target:
            service.socket_read_timeout = ANSWER_SECONDS
    urgency = apprise.NotifyType.FAILURE if message.page else apprise.NotifyType.WARNING
    kind = {MessageAction.RESOLVE: apprise.NotifyType.SUCCESS, MessageAction.ACKNOWLEDGE: apprise.NotifyType.INFO}
    title, body = _without_mentions(message.title), _without_mentions(message.body or message.title)
    # Without a declared format, Apprise passes markup on as it is.
    if not notifier.notify(body, title, kind.get(message.action, urgency), body_format=apprise.NotifyFormat.TEXT):
        raise SendError("Apprise could not deliver it")


def _without_mentions(text: str) -> str:
    """Chat services act on @everyone and <!channel> even in plain text. A space of no width breaks them up."""
    return text.replace("@", "@\u200b").replace("<!", "<\u200b!")


_SENDERS: dict[Channel, Callable[[Route, Message, AlertSettings], str | None]] = {
    Channel.CONSOLE: _console,
    Channel.SLACK: _slack,
    Channel.PAGERDUTY: _pagerduty,
    Channel.WEBHOOK: _webhook,
    Channel.EMAIL: _email,
    Channel.APPRISE: _apprise,
}
