"""A file's or relation's cells before conversion, and which of them feed which of a contract's columns."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from tidegate.engines.readers import limits
from tidegate.engines.readers.results import RowFilters, UnreadableFile
from tidegate.project.contracts.tables import Table
from tidegate.prose import count, quoted


@dataclass(frozen=True)
class SourceColumn:
    header: str
    # SQL over the source's relation.
    expression: str
    type: str = "VARCHAR"


@dataclass(frozen=True)
class SourceTable:
    name: str
    relation: str
    fields: tuple[SourceColumn, ...]
    # SQL for a row's line. Without it, rows stand on consecutive lines from `first_line`.
    line: str | None = None
    first_line: int = 1
    # What messages call a line.
    unit: str = "line"
    # Whether the format can tell empty text from no value.
    has_nulls: bool = False
    # SQL that is true for an empty row, which takes up a line and is then left out.
    blank: str | None = None
    filters: RowFilters = field(default_factory=dict)


def fold(header: str) -> str:
    """Reduce a header to what is left when case and spacing do not count."""
    return re.sub(r"[\s_\-.\ufeff\u200b]+", "", unicodedata.normalize("NFKC", header).casefold())


def known_headers(table: Table) -> frozenset[str]:
    return frozenset(fold(header) for column in table.columns for header in (column.name, *column.aliases))


def recognised(headers: Iterable[str], known: frozenset[str]) -> int:
    return len({fold(header) for header in headers} & known)


def check_width(width: int, name: str) -> None:
    if width > limits.COLUMNS:
        raise UnreadableFile(
            f"{name} has {count(width, 'column')}, and the limit is {limits.COLUMNS:,}. Export fewer columns."
        )


def match(fields: Sequence[SourceColumn], table: Table, name: str) -> dict[str, SourceColumn]:
    """Return the field of each contract column that has one."""
    owners: dict[str, list[str]] = {}
    # A contract may hold both `a_b` and `ab`, so the closest spelling decides whose a header is.
    spellings: tuple[Callable[[str], str], ...] = (str, str.casefold, fold)
    for level, spell in enumerate(spellings):
        for column in table.columns:
            for header in dict.fromkeys(map(spell, (column.name, *column.aliases))):
                owners.setdefault(f"{level}{header}", []).append(column.name)
    matched: dict[str, SourceColumn] = {}
    for each in fields:
        keys = (f"{level}{spell(each.header)}" for level, spell in enumerate(spellings))
        columns = next((owners[key] for key in keys if key in owners), [])
        if len(columns) > 1:
            raise UnreadableFile(
                f"{name} has a column {quoted(each.header)}, which could be {' or '.join(columns)}. "
                "Spell it as the contract does, or list it under the aliases of one of them."
            )
        if columns and matched.setdefault(columns[0], each) is not each:
            raise UnreadableFile(
                f"{name} has two columns for {columns[0]}: {quoted(matched[columns[0]].header)} and "
                f"{quoted(each.header)}. Remove or rename one of them."
            )
    return matched
