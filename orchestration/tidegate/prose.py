"""Small pieces of English that messages share."""

import json


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def quoted(value: object, limit: int = 60) -> str:
    """Show a data value on one line, with its edges and control characters visible."""
    if value is None:
        return "empty"
    shown = str(value)
    return json.dumps(shown if len(shown) <= limit else shown[:limit] + "...", ensure_ascii=False)


def span(first: str, last: str) -> str:
    return first if first == last else f"{first} to {last}"


def subject(table: str, partition: str) -> str:
    return f"{table} {partition}".strip()
