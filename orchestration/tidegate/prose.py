"""Small pieces of English that messages share."""

import json
import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from decimal import Decimal


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def amount(number: Decimal, unit: str = "") -> str:
    """Round to two places, or to three significant digits where that is finer."""
    places = 0 if not number.is_finite() or number == number.to_integral_value() else max(2, 2 - number.adjusted())
    whole, point, fraction = f"{number:,.{places}f}".partition(".")
    return f"{unit} {whole}{point}{fraction[:2]}{fraction[2:].rstrip('0')}".strip()


def change(before: Decimal, after: Decimal) -> str:
    """Write `-1,200.50 (-3.10%)`. A share that would read 0.00% is left out."""
    if not (before.is_finite() and after.is_finite()):
        return "unknown"
    if not (step := after - before):
        return "none"
    share = f"{step / abs(before) * 100:+,.2f}" if before else "+0.00"
    return f"{'+' * (step > 0)}{amount(step)}{'' if share[1:] == '0.00' else f' ({share}%)'}"


def some(names: Iterable[str], most: int = 8) -> str:
    listed = list(names)
    return ", ".join(listed[:most]) + (f" and {len(listed) - most} more" if len(listed) > most else "")


def quoted(value: object, limit: int = 60) -> str:
    """Show a data value on one line, with its edges and control characters visible."""
    if value is None:
        return "empty"
    shown = str(value)
    return json.dumps(shown if len(shown) <= limit else shown[:limit] + "...", ensure_ascii=False)


def markdown(text: str) -> str:
    """Escape text for one line of Markdown. An underscore inside a word is no markup, and names are full of them."""
    return re.sub(r"[\\`*\[\]<>|&~$!#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def utc(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def duration(length: timedelta) -> str:
    days, minutes = divmod(round(length.total_seconds() / 60), 24 * 60)
    parts = ((days, "d"), (minutes // 60, "h"), (minutes % 60, "min"))
    return " ".join(f"{number} {unit}" for number, unit in parts if number) or "0 min"


def hours(length: timedelta) -> str:
    """An incident is counted in hours for its first days."""
    whole, minutes = divmod(round(length.total_seconds() / 60), 60)
    return f"{whole} h{f' {minutes} min' if minutes else ''}" if 24 <= whole < 100 else duration(length)


def ended(text: str) -> str:
    """Give it one full stop, unless it is a question."""
    return text if text.endswith("?") else text.rstrip(".") + "."


def span(first: str, last: str) -> str:
    return first if first == last else f"{first} to {last}"


def subject(table: str, partition: str) -> str:
    return f"{table} {partition}".strip()
