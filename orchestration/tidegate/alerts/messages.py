"""What a channel is given to carry, and an alert's words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from tidegate import prose
from tidegate.alerts.levels import Cause, Detail

_MOST_DETAILS = 6
_LONGEST_LINE = 600
# Control characters, line separators, and the marks that reverse the direction of text.
_UNSEEN = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class MessageAction(StrEnum):
    TRIGGER = "trigger"
    ACKNOWLEDGE = "acknowledge"
    RESOLVE = "resolve"


@dataclass(frozen=True)
class Message:
    # The same on every attempt, so that a receiver can drop a repeat.
    id: str
    # The same for all messages about one alert.
    thread: str
    action: MessageAction
    page: bool
    team: str | None
    title: str
    lines: Sequence[str]
    facts: dict[str, Any] = field(default_factory=dict)
    # Its page in the console. It is stored as a name, and becomes a URL, or nothing, when it is sent.
    link: str = ""
    # What a reader's own link vouches for. That link is made when sending, so no stored text has it.
    claims: Sequence[Any] = ()
    # For Slack's buttons: what a hold would do, if the alert offers one.
    hold_effect: str = ""
    # What is wrong, for an answer that takes the alert's place in Slack.
    findings: Sequence[str] = ()
    # Where the route has the alert's latest message, if a Slack app posted it.
    replaces: str = ""

    @property
    def link_label(self) -> str:
        return "See what this means for you, and answer" if self.claims else "Open it in Tidegate"

    @property
    def body(self) -> str:
        return "\n".join([*self.lines, *([f"{self.link_label}: {self.link}"] if self.link else [])])


def one_line(text: str) -> str:
    """Keep a value from starting a line of its own, a mail header or a terminal's escape sequence."""
    return _UNSEEN.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."


def some(names: Sequence[str], most: int = 5) -> str:
    return prose.some(names, most)


def partitions_in_words(partitions: Sequence[str]) -> str:
    keys = sorted(filter(None, partitions))
    return ", ".join(keys) if len(keys) <= 3 else f"{len(keys):,} partitions from {keys[0]} to {keys[-1]}"


def _detail_lines(detail: Detail) -> list[str]:
    facts = {"Rule": detail.rule, "Column": detail.column, "Expected": detail.expected, "Actual": detail.actual}
    listed = " ".join(f"{name}: {value}." for name, value in facts.items() if value)
    said = [prose.ended(shortened(detail.message, _LONGEST_LINE))] if detail.message else []
    return said + ([f"  {listed}"] if listed else [])


def cause_lines(cause: Cause) -> list[str]:
    lines = [line for detail in cause.details[:_MOST_DETAILS] for line in _detail_lines(detail)]
    if len(cause.details) > _MOST_DETAILS:
        lines.append(f"And {prose.count(len(cause.details) - _MOST_DETAILS, 'more finding')}.")
    if cause.downstream:
        lines.append(f"{'It stops' if cause.blocking else 'Downstream'}: {some(cause.downstream)}.")
    if cause.effects:
        lines.append(f"As a result: {some([effect.title for effect in cause.effects], 3)}.")
    facts = {"Owner": cause.owner or "none named", "Tier": cause.tier, "Last good load": cause.last_good}
    lines.append(" ".join(f"{name}: {value}." for name, value in facts.items() if value))
    return [*lines, f"Next: {cause.next_action}"]
