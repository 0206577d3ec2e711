"""Carries one message over one route. Errors are in our own words: a library's or a server's can quote a secret."""

import html
import os
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any

from tidegate import clock
from tidegate.alerts.messages import Message, MessageAction, shortened
from tidegate.project.contracts.copies import VARIABLE
from tidegate.project.settings.routes import AlertSettings, Channel, Route, Smtp

PAGERDUTY_URL = "https://events.pagerduty.com/v2/enqueue"
_TIMEOUT_SECONDS = 5
# A pause up to the first is sat out on the spot. One beyond the second is cut short.
_SHORT_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 2, 3600
_SLACK_SECTION, _SLACK_BLOCKS, _PAGERDUTY_SUMMARY = 3000, 50, 1024


class SendError(Exception):
    """`final` is not worth another try. `passing` says nothing against the route, so nothing falls back at once."""

    def __init__(self, reason: str, *, final: bool = False, passing: bool = False, retry_after: int = 0) -> None:
        super().__init__(reason)
        self.final, self.passing, self.retry_after = final, passing, retry_after


def send(route: Route, message: Message, settings: AlertSettings) -> None:
    try:
        _SENDERS[route.channel](route, message, settings)
    except SendError:
        raise
    except Exception as error:
        # Whatever goes wrong with one route, the others and the fallback still have to be tried.
        raise SendError(f"it cannot be reached ({type(error).__name__})") from None


def filled(text: str) -> str:
    for name in VARIABLE.findall(text):
        if not os.environ.get(name):
            raise SendError(f"the environment variable {name} is not set")
    return VARIABLE.sub(lambda found: os.environ[found[1]].strip(), text)


def request(method: str, url: str, body: object = None, headers: Mapping[str, str] | None = None) -> None:
    import requests

    for first in (True, False):
        try:
            # A redirect would turn the POST into a GET, which could be answered with 200.
            with requests.request(
                method, url, json=body, headers=headers, timeout=_TIMEOUT_SECONDS, allow_redirects=False, stream=True
            ) as answer:
                status, asked = answer.status_code, answer.headers.get("Retry-After", "").strip()
        except (requests.RequestException, ValueError) as error:
            raise SendError(f"it cannot be reached ({type(error).__name__})") from None
        if 200 <= status < 300:
            return
        pause = min(int(asked), _LONGEST_PAUSE_SECONDS) if asked.isdecimal() else 0
        if not (first and status == 429 and 0 < pause <= _SHORT_PAUSE_SECONDS):
            break
        time.sleep(pause)
    final = status < 500 and status not in (408, 429)
    raise SendError(f"it answered {status}", final=final, passing=status == 429, retry_after=pause)


def _console(route: Route, message: Message, settings: AlertSettings) -> None:
    lines = [f"[to {message.team or 'whoever reads this'}] {message.title}", *(f"  {line}" for line in message.lines)]
    print("\n".join(lines), file=sys.stderr, flush=True)


def _slack(route: Route, message: Message, settings: AlertSettings) -> None:
    def escaped(text: str) -> str:
        # Cut first, so that no escape is cut in half. None is longer than five characters.
        whole = html.escape(text, quote=False)
        return whole if len(whole) <= _SLACK_SECTION else html.escape(shortened(text, _SLACK_SECTION // 5), quote=False)

    sections = [escaped(message.title), ""]
    for line in map(escaped, message.lines):
        if len(sections[-1]) + len(line) >= _SLACK_SECTION:
            sections.append("")
        sections[-1] += f"\n{line}" if sections[-1] else line
    sections = [text for text in sections if text.strip()]
    if len(sections) > _SLACK_BLOCKS:
        sections = [*sections[: _SLACK_BLOCKS - 2], "...", sections[-1]]
    blocks = [{"type": "section", "text": {"type": "plain_text", "text": text, "emoji": False}} for text in sections]
    quiet = {"mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
    request("POST", filled(route.target), {"text": escaped(message.title), "blocks": blocks, **quiet})


def _pagerduty(route: Route, message: Message, settings: AlertSettings) -> None:
    event: dict[str, Any] = {
        "routing_key": filled(route.target),
        "event_action": message.action,
        "dedup_key": message.thread,
    }
    if message.action is MessageAction.TRIGGER:
        event["payload"] = {
            "summary": shortened(message.title, _PAGERDUTY_SUMMARY),
            "source": message.facts.get("table") or "tidegate",
            "severity": "critical" if message.page else "warning",
            "custom_details": {"message": shortened(message.body, 20_000)},
        }
    request("POST", filled(route.url or PAGERDUTY_URL), event)


def _webhook(route: Route, message: Message, settings: AlertSettings) -> None:
    named = ("id", "thread", "action", "page", "team", "title", "lines")
    body = {name: getattr(message, name) for name in named} | {"alert": message.facts or None}
    headers = {name: filled(value) for name, value in route.headers.items()}
    request("POST", filled(route.target), body, {"Idempotency-Key": message.id, **headers})


def _email(route: Route, message: Message, settings: AlertSettings) -> None:
    from email.message import EmailMessage

    if settings.smtp is None:
        raise SendError("alerts.smtp is not set in tidegate.yaml", final=True)
    mail = EmailMessage()
    mail["From"], mail["To"], mail["Date"] = filled(settings.smtp.sender), filled(route.target), clock.now()
    # The library would decode what looks like an encoded word, line breaks and all.
    mail["Subject"] = shortened(message.title, 200).replace("=?", "= ?")
    mail["Message-ID"], mail["References"] = f"<{message.id}@tidegate>", f"<{message.thread}@tidegate>"
    mail["Auto-Submitted"] = "auto-generated"
    mail.set_content(f"{message.title}\n\n{message.body}", cte="quoted-printable")
    _hand_over(settings.smtp, mail)


def _hand_over(smtp: Smtp, mail: Any) -> None:
    import smtplib
    import ssl

    host, trusted = filled(smtp.host), ssl.create_default_context()
    try:
        with (
            smtplib.SMTP_SSL(host, smtp.port, timeout=_TIMEOUT_SECONDS, context=trusted)
            if smtp.security == "tls"
            else smtplib.SMTP(host, smtp.port, timeout=_TIMEOUT_SECONDS)
        ) as server:
            if smtp.security == "starttls":
                server.starttls(context=trusted)
            if smtp.user:
                server.login(filled(smtp.user), filled(smtp.password))
            server.send_message(mail)
        return
    except smtplib.SMTPNotSupportedError:
        raise SendError("the mail server lacks STARTTLS or logins; check alerts.smtp", final=True) from None
    except smtplib.SMTPRecipientsRefused as refused:
        code = min(code for code, _ in refused.recipients.values())
    except smtplib.SMTPResponseException as refused:
        code = refused.smtp_code
    raise SendError(f"the mail server answered {code}", final=code >= 500)


def _apprise(route: Route, message: Message, settings: AlertSettings) -> None:
    import apprise

    notifier = apprise.Apprise()
    if not notifier.add(filled(route.target)):
        raise SendError("Apprise does not understand its URL", final=True)
    urgency = apprise.NotifyType.FAILURE if message.page else apprise.NotifyType.WARNING
    kind = {MessageAction.RESOLVE: apprise.NotifyType.SUCCESS, MessageAction.ACKNOWLEDGE: apprise.NotifyType.INFO}
    title, body = _without_mentions(message.title), _without_mentions(message.body or message.title)
    # Without a declared format, Apprise passes markup on as it is.
    if not notifier.notify(body, title, kind.get(message.action, urgency), body_format=apprise.NotifyFormat.TEXT):
        raise SendError("Apprise could not deliver it")


def _without_mentions(text: str) -> str:
    """Chat services act on @everyone and <!channel> even in plain text. A space of no width breaks them up."""
    return text.replace("@", "@\u200b").replace("<!", "<\u200b!")


_SENDERS: dict[Channel, Callable[[Route, Message, AlertSettings], None]] = {
    Channel.CONSOLE: _console,
    Channel.SLACK: _slack,
    Channel.PAGERDUTY: _pagerduty,
    Channel.WEBHOOK: _webhook,
    Channel.EMAIL: _email,
    Channel.APPRISE: _apprise,
}
