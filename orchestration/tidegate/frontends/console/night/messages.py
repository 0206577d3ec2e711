"""An operation's lines as a page shows them, with links in place of its commands. Pure."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import groupby

from tidegate.frontends.console.night.links import Link
from tidegate.next_action import NextAction


@dataclass(frozen=True)
class Paragraph:
    parts: list[str | Link]
    is_indented: bool = False
    # Its lines are aligned, so they scroll and do not wrap.
    is_table: bool = False
    # The lines that are indented further beneath it. They are folded, to keep the button within reach.
    details: list["Paragraph"] = field(default_factory=list)


def paragraphs(
    lines: Iterable[str], actions: Mapping[str, NextAction], link: Callable[[NextAction], Link | None]
) -> list[Paragraph]:
    """Only the commands in `actions` become links, so what a user has typed stays text."""
    longest_first = "|".join(map(re.escape, sorted(actions, key=len, reverse=True))) or "(?!)"
    command = re.compile(rf"`?({longest_first})(?![\w-])`?")

    def is_table(line: str) -> bool:
        return "  " in line.strip() and not command.search(line)

    found: list[Paragraph] = []
    for aligned, own in groupby((line for text in lines for line in text.split("\n")), is_table):
        if aligned:
            found.append(Paragraph(["\n".join(own)], is_table=True))
            continue
        for line in filter(str.strip, own):
            pieces = enumerate(command.split(line.strip()))
            parts = [(link(actions[piece]) if position % 2 else None) or piece for position, piece in pieces if piece]
            is_detail = line.startswith("    ") and found and found[-1].is_indented
            (found[-1].details if is_detail else found).append(Paragraph(parts, line.startswith(" ")))
    return found
