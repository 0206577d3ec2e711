"""The type of a column of text, where every one of its values plainly has that type."""

from collections.abc import Collection, Mapping, Sequence

from tidegate import sql
from tidegate.engines.compare import types
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.readers.values import numbers
from tidegate.engines.readers.values.expressions import matches
from tidegate.project.contracts.dialect import DecimalSeparator

_DAY = r"\d{4}-\d\d-\d\d"
_CLOCK = r"[T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?"
# In order of preference. A leading zero or plus marks a code, and so does the unsigned exponent of 12e3.
_PATTERNS = {
    "DECIMAL": r"-?(0|[1-9]\d*)(\.\d+)?",
    "DOUBLE": r"-?((0|[1-9]\d{0,14})(\.\d{1,20})?|\d(\.\d{1,16})?[eE][-+]\d{1,3})",
    "DATE": _DAY,
    "TIMESTAMP": f"{_DAY}({_CLOCK})?",
    "TIMESTAMPTZ": rf"{_DAY}{_CLOCK}(Z|[-+]\d\d(:?\d\d)?)",
    "BOOLEAN": "(?i)true|false",
}
_FIRST_ROWS = 1_000
# DuckDB is much quicker with decimals of up to this many digits.
_QUICK_DIGITS = 18


def plain_types(
    workspace: LocalWorkspace,
    relation: str,
    names: Sequence[str],
    key: Collection[str],
    separator: DecimalSeparator | None,
) -> dict[str, str]:
    """Return a type for each column that has one. In a key, 1.1 and 1.10 may be two things, so fractions stay text."""
    patterns = _PATTERNS | ({"DECIMAL": numbers.pattern(separator)} if separator else {})
    possible = [(name, type) for name in names for type in patterns]
    # The first rows rule out most types cheaply; only all rows can confirm one.
    possible = _surviving(workspace, f"(from {relation} limit {_FIRST_ROWS})", possible, patterns, if_empty=True)
    found: dict[str, str] = {}
    while possible:
        trying = list(dict(reversed(possible)).items())
        confirmed = dict(_surviving(workspace, relation, trying, patterns, if_empty=False))
        found |= _sized(workspace, relation, confirmed, separator or ".")
        possible = [each for each in possible if each not in trying and each[0] not in confirmed]
    return {name: type for name, type in found.items() if name not in key or numbers.scale(type) == 0}


def _surviving(
    workspace: LocalWorkspace,
    relation: str,
    trying: list[tuple[str, str]],
    patterns: Mapping[str, str],
    *,
    if_empty: bool,
) -> list[tuple[str, str]]:
    if not trying:
        return []
    tests = (f"coalesce(bool_and({matches(sql.name(name), patterns[type])}), {if_empty})" for name, type in trying)
    held = workspace.row(f"select {', '.join(tests)} from {relation}")
    return [each for each, holds in zip(trying, held, strict=True) if holds]


def _sized(workspace: LocalWorkspace, relation: str, found: Mapping[str, str], point: str) -> dict[str, str]:
    """Make each decimal wide enough for all of its digits. One that cannot be is left as text."""
    decimals = [name for name, type in found.items() if type == "DECIMAL"]
    sized = {name: type for name, type in found.items() if type != "DECIMAL"}
    if decimals:
        lengths = ", ".join(
            "[" + ", ".join(f"max(length(split_part({sql.name(name)}, '{point}', {part})))" for part in (1, 2)) + "]"
            for name in decimals
        )
        for name, (whole, places) in zip(decimals, workspace.row(f"select {lengths} from {relation}"), strict=True):
            if whole + places <= types.DIGITS:
                sized[name] = types.decimal(max(whole, _QUICK_DIGITS - places), places)
    return sized
