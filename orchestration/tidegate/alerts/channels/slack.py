"""Slack, through an incoming webhook."""

import html
from typing import Any

from tidegate.alerts.channels.transport import request
from tidegate.alerts.messages import Message, shortened

_SECTION, _BLOCKS = 3000, 50


def _escaped(text: str, limit: int = _SECTION) -> str:
    # Cut first, so that no escape is cut in half. None is longer than five characters.
    whole = html.escape(text, quote=False)
    return whole if len(whole) <= limit else html.escape(shortened(text, limit // 5), quote=False)


def _plain(text: str) -> dict[str, Any]:
    return {"type": "plain_text", "text": text, "emoji": False}


def _content(message: Message) -> dict[str, Any]:
    sections = [_escaped(message.title), ""]
    for line in map(_escaped, message.lines):
        if len(sections[-1]) + len(line) >= _SECTION:
            sections.append("")
        sections[-1] += f"\n{line}" if sections[-1] else line
    sections = [text for text in sections if text.strip()]
    if len(sections) > _BLOCKS:
        sections = [*sections[: _BLOCKS - 2], "...", sections[-1]]
    blocks = [{"type": "section", "text": _plain(text)} for text in sections]
    quiet = {"mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
    return {"text": _escaped(message.title), "blocks": blocks, **quiet}


def to_webhook(url: str, message: Message) -> None:
    request("POST", url, _content(message), repeatable=False).close()
