"""Emails, phone numbers and card numbers in text."""

import re
from collections.abc import Callable, Iterator

from tidegate.project.data_classes import PersonalPattern

REDACTED = "***"
# Whatever holds one of the three matches this, which DuckDB can test quickly.
CANDIDATE = "|".join(
    (
        r"@|%40|%2540",
        r"(\+|%2[bB])[1-9](([ .()-]|%20){0,2}[0-9]){7}",
        r"[0-9]{3}[ .)-]+[0-9]{3}[ .-][0-9]{4}|0[1-9][0-9]{1,3} [0-9]{3,4} ?[0-9]{3}",
        r"(?i:tel|phone|mobile|call)[ :=.]{1,3}[0-9]{10}",
        r"(^|[^0-9A-Za-z_]|%20|%3[dD])[2-6][0-9]{3}(([ +-]|%20)?[0-9]){11}",
    )
)
# One that is shorter than this has one of these marks.
SHORTEST_NUMBER, EMAIL_MARKS = 9, "@%"

_FILE_ENDINGS = ("png", "jpg", "jpeg", "gif", "svg", "webp", "avif", "css", "js", "csv", "json", "parquet", "pdf")
_EMAIL = re.compile(r"[\w.+%'-]{1,64}?(?:@|%40|%2540)(?:[^\W_][\w-]{0,62}\.){1,8}([^\W\d_]{2,24})(?!\w)")
# In a URL a space is `+` or `%20`, and what comes before a number can end in a digit.
_GAP = r"(?:[ +-]|%20)"
_START, _END = r"(?:(?<![\w.+%-])|(?<=%20)|(?<=%3[dD])|(?<=[^\W\d][.+]))", r"(?!\w|[.-]\w)"
_CARD = re.compile(
    rf"{_START}(?:\d{{15,16}}|\d{{4}}({_GAP})(?:\d{{4}}\1\d{{4}}\1\d{{4}}|\d{{6}}\1\d{{5}})){_END}",
)
_ISSUER = re.compile(r"(?:4\d{3}|5[1-5]\d\d|2[2-7]\d\d|6011|65\d\d|35\d\d)\d{12}|3[47]\d{13}")
_PHONE = re.compile(
    rf"(?:(?<![\w+])\+|%2[bB])[1-9](?:(?:[ .()-]|%20){{0,2}}\d){{7,14}}{_END}"
    rf"|{_START}(?:1[ .-])?(?:\([2-9]\d\d\) ?[2-9]\d\d[ .-]|[2-9]\d\d([ .-])[2-9]\d\d\1)\d{{4}}{_END}"
    rf"|{_START}0[1-9]\d{{1,3}} \d{{3,4}} ?\d{{3,4}}{_END}"
    rf"|(?i:\b(?:tel|telephone|phone|mobile|call)\b)[ :=.]{{1,3}}\d{{10,13}}{_END}"
)
_DECIMAL = re.compile(r"\+\d+\.\d+")


def _digits(match: re.Match[str]) -> str:
    return re.sub(r"%2[0bB]|\D", "", match[0])


def _is_card(match: re.Match[str]) -> bool:
    digits = _digits(match)
    luhn = sum(sum(divmod(int(digit) * (1 + place % 2), 10)) for place, digit in enumerate(reversed(digits)))
    return luhn % 10 == 0 and bool(_ISSUER.fullmatch(digits))


_TESTS: dict[PersonalPattern, tuple[re.Pattern[str], Callable[[re.Match[str]], bool]]] = {
    PersonalPattern.EMAIL: (_EMAIL, lambda match: match[1].lower() not in _FILE_ENDINGS),
    PersonalPattern.CARD: (_CARD, _is_card),
    PersonalPattern.PHONE: (_PHONE, lambda match: len(_digits(match)) >= 10 and not _DECIMAL.fullmatch(match[0])),
}


def traces(text: str) -> Iterator[tuple[PersonalPattern, re.Match[str]]]:
    for kind, (pattern, is_real) in _TESTS.items():
        if kind is not PersonalPattern.EMAIL or "@" in text or "%" in text:
            yield from ((kind, match) for match in pattern.finditer(text) if is_real(match))


def card_lookalikes(text: str) -> int:
    """Count the numbers that are written like a card's, and are none."""
    return sum(not _is_card(match) for match in _CARD.finditer(text))


def scrubbed(text: str) -> str:
    """Redact each email, phone number and card number."""
    pieces, end = [], 0
    for start, stop in sorted(match.span() for _, match in traces(text)):
        pieces += [text[end:start], REDACTED] if start >= end else []
        end = max(end, stop)
    return "".join((*pieces, text[end:]))
