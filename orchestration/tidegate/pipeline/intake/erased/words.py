"""Finds whole values in text, by their first word. The time that it takes does not grow with their number."""

import html
import json
import re
from collections.abc import Iterator, Mapping
from urllib.parse import quote, quote_plus

# An escape such as \n or %20 ends a word, as the character that it stands for would.
WORD = re.compile(r"\\[nrt]|%[0-9A-F]{2}|([^\W_]+)")
_EMAIL = re.compile(r"[^\s@]+@[^\s@]+\.[^\s@]+")
_MORE_OF_AN_ADDRESS = re.compile(r"[\w-]|\.[^\W_]")
_A_TIME = re.compile(r"\d{4}-\d\d-\d\d.*")


def is_email(value: str) -> bool:
    return bool(_EMAIL.fullmatch(value))


def normal(value: str) -> str:
    """Only in an email address does case make no other person."""
    value = value.strip()
    return value.lower() if is_email(value) else value


def is_distinctive(value: str) -> bool:
    """Whether it can be told from a number, a date or an ordinary word wherever it stands."""
    digits, letters = sum(map(str.isdigit, value)), sum(map(str.isalpha, value))
    if is_email(value) or _A_TIME.fullmatch(value):
        return is_email(value)
    if letters:
        return len(value) >= 6 if digits else len(value) >= 8 and " " in value
    return digits >= 9 and bool(re.search(r"^\+|\d[ ()/-]", value))


def anchor(value: str) -> tuple[str, int] | None:
    """Return its first word, and where that starts."""
    return next(((found[1].lower(), found.start()) for found in WORD.finditer(value) if found[1]), None)


def needle(value: str) -> str:
    """Return a part that every spelling of the value has, in lower case, to rule most text out cheaply."""
    if value.isdigit():
        # A number may be written with separators.
        return value[-3:]
    return max(re.findall(r"[a-z0-9._-]+", value.lower().partition("@")[0]), key=len, default="")


def _spellings(value: str) -> set[str]:
    escaped = json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1]
    in_a_url = (encode(value, safe="", errors="replace") for encode in (quote, quote_plus))
    doubled = (value.replace(mark, mark * 2) for mark in "\"'")
    return {value, *escaped, *in_a_url, *doubled, html.escape(value), html.escape(value, quote=False)}


class Replacer:
    def __init__(self, stand_ins: Mapping[str, str]) -> None:
        self._by_anchor: dict[str, list[tuple[str, int, bool, str]]] = {}
        for value, stand_in in stand_ins.items():
            for spelling in _spellings(value):
                if found := anchor(spelling):
                    self._by_anchor.setdefault(found[0], []).append((spelling, found[1], is_email(value), stand_in))
        for candidates in self._by_anchor.values():
            candidates.sort(key=lambda candidate: -len(candidate[0]))
        self._needles = set(map(needle, stand_ins))

    def __call__(self, text: str) -> str:
        if len(self._needles) < 20 and not any(map(text.lower().__contains__, self._needles)):
            return text
        parts, done = [], 0
        for start, end, stand_in in self._matches(text):
            if start >= done:
                parts += [text[done:start], stand_in]
                done = end
        return "".join([*parts, text[done:]])

    def _matches(self, text: str) -> Iterator[tuple[int, int, str]]:
        for word in WORD.finditer(text):
            for value, lead, email, stand_in in self._by_anchor.get((word[1] or "").lower(), ()):
                start, end = word.start() - lead, word.start() - lead + len(value)
                if start >= 0 and _is_whole(text, start, end, value, email):
                    yield start, end, stand_in


def _is_whole(text: str, start: int, end: int, value: str, email: bool) -> bool:
    if not email:
        return text[start:end] == value and not text[end : end + 1].isalnum()
    # jo.ann@example.com and ann@example.com.au are other people.
    longer = re.search(r"[^\W_][._+-]$", text[max(start - 2, 0) : start]) or _MORE_OF_AN_ADDRESS.match(text, end)
    return text[start:end].lower() == value.lower() and not longer
