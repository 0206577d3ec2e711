"""Slack: through an incoming webhook, or as an app, whose alerts have buttons and are updated in place."""

import html
import re
from dataclasses import replace
from typing import Any

from tidegate.alerts.channels.transport import SendError, filled, request
from tidegate.alerts.messages import Message, MessageAction, shortened
from tidegate.project.settings.routes import SlackApp

ACKNOWLEDGE, SNOOZE, HOLD = "acknowledge", "snooze-", "hold"
SNOOZES = ("1h", "8h")
_SECTION, _BLOCKS, _CONFIRMATION = 3000, 50, 300
_PASSING = {"ratelimited", "rate_limited", "internal_error", "fatal_error", "service_unavailable", "request_timeout"}


def escaped(text: str) -> str:
    # Cut first, so that no escape is cut in half. None is longer than five characters.
    whole = html.escape(text, quote=False)
    return whole if len(whole) <= _SECTION else html.escape(shortened(text, _SECTION // 5), quote=False)


def _plain(text: str) -> dict[str, Any]:
    return {"type": "plain_text", "text": text, "emoji": False}


def _content(message: Message, *last: dict[str, Any]) -> dict[str, Any]:
    sections = [escaped(message.title), ""]
    for line in map(escaped, message.lines):
        if len(sections[-1]) + len(line) >= _SECTION:
            sections.append("")
        sections[-1] += f"\n{line}" if sections[-1] else line
    if message.link:
        link = {"type": "mrkdwn", "text": f"<{escaped(message.link)}|{message.link_label}>"}
        last = ({"type": "section", "text": link}, *last)
    sections, room = [text for text in sections if text.strip()], _BLOCKS - len(last)
    if len(sections) > room:
        sections = [*sections[: room - 2], "...", sections[-1]]
    blocks = [{"type": "section", "text": _plain(text)} for text in sections]
    quiet = {"mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
    return {"text": escaped(message.title), "blocks": [*blocks, *last], **quiet}


def _buttons(message: Message) -> dict[str, Any]:
    def button(action: str, label: str, **more: object) -> dict[str, Any]:
        value = f"{message.facts['id']} {message.thread}"
        return {"type": "button", "action_id": action, "text": _plain(label), "value": value, **more}

    offered = [button(f"{SNOOZE}{length}", f"Snooze {length}") for length in SNOOZES]
    if message.action is MessageAction.TRIGGER:
        offered.insert(0, button(ACKNOWLEDGE, "Acknowledge", style="primary"))
    if message.hold_effect:
        effect = shortened(escaped(message.hold_effect), _CONFIRMATION)
        asked = {"title": "Put it on hold?", "text": effect, "confirm": "Hold", "deny": "Cancel"}
        offered.append(button(HOLD, "Hold", style="danger", confirm={key: _plain(text) for key, text in asked.items()}))
    return {"type": "actions", "elements": offered}


def to_webhook(url: str, message: Message) -> None:
    request("POST", url, _content(message), repeatable=False).close()


def to_channel(channel: str, message: Message, app: SlackApp) -> str:
    """Return where it stands. An edit notifies nobody, so whatever asks for an answer is a new message."""
    is_open_alert = message.facts and message.action is not MessageAction.RESOLVE
    buttons = [_buttons(message)] if is_open_alert and (app.signing_secret or app.app_token) else []
    content = _content(replace(message, lines=[*message.lines, *message.findings]), *buttons)
    if message.replaces and message.action is MessageAction.TRIGGER:
        _update(
            app, message.replaces, _content(replace(message, lines=["A later message takes the place of this one."]))
        )
    elif message.replaces and _update(app, message.replaces, content):
        return message.replaces
    answer = _call(app, "chat.postMessage", {"channel": channel, **content}, repeatable=False)
    return f"{answer['channel']} {answer['ts']}"


def _update(app: SlackApp, receipt: str, content: dict[str, Any]) -> bool:
    """Return False if Slack will never take it, as when someone has deleted the message."""
    channel, posted_at = receipt.split()
    place = {"channel": channel, "ts": posted_at, "parse": "none"}
    try:
        _call(app, "chat.update", {**place, "text": content["text"], "blocks": content["blocks"]}, repeatable=True)
    except SendError as error:
        if error.final:
            return False
        raise
    return True


def _call(app: SlackApp, method: str, body: dict[str, Any], *, repeatable: bool) -> dict[str, Any]:
    url, token = f"{filled(app.url).rstrip('/')}/{method}", {"Authorization": f"Bearer {filled(app.token)}"}
    with request("POST", url, body, token, repeatable=repeatable) as response:
        answer: dict[str, Any] = response.json()
    if answer.get("ok") is True:
        return answer
    # Slack refuses with 200 and a code, which is the only part of its answer that is safe to quote.
    code = code if re.fullmatch(r"[a-z_]{1,60}", code := str(answer.get("error"))) else "an error"
    hint = "; invite the app to the channel" if code in ("not_in_channel", "channel_not_found") else ""
    raise SendError(f"Slack answered {code}{hint}", final=code not in _PASSING)
