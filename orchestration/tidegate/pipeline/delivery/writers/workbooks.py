"""Writes an Excel workbook in which text stays text, and no value loses a digit."""

import math
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell

from tidegate import sql
from tidegate.engines.export_text import with_text_replaced
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.errors import TidegateError
from tidegate.pipeline.labels.snapshots import LABEL_COLUMNS, LABELS_TABLE

DATA_SHEET = "data"
_MOST_ROWS, _MOST_CHARACTERS, _MOST_DIGITS = 2**20 - 1, 32_767, 15
# Before this day, spreadsheet programs disagree about which day a number is.
_FIRST_DAY = date(1900, 3, 1)
_AS_TEXT = ("VARCHAR", "JSON", "TIME", "TIMESTAMP WITH TIME ZONE")
# What XML cannot hold, and the carriage return, which it would turn into a line feed.
_NOT_IN_XML = (*range(9), *range(11, 32), 0xFFFE, 0xFFFF)


def write_workbook(space: LocalWorkspace, rows: str, labels: Iterable[Sequence[object]], path: Path) -> None:
    rows = with_text_replaced(space, rows, _escaped)
    types = space.columns(rows)
    _check_fits(space, rows, [name for name, type in types.items() if type in _AS_TEXT])
    book = Workbook(write_only=True)
    data, beside = book.create_sheet(DATA_SHEET), book.create_sheet(LABELS_TABLE)
    data.freeze_panes = "A2"
    data.append([_cell(data, name) for name in types])
    columns = ", ".join(sql.name(name) + ("::VARCHAR" if type in _AS_TEXT else "") for name, type in types.items())
    for row in space.stream(f"select {columns} from {rows}")[1]:
        data.append([_cell(data, value) for value in row])
    for label in (tuple(LABEL_COLUMNS), *labels):
        beside.append([_cell(beside, value) for value in label])
    book.save(path)


def _escaped(text: str) -> str:
    """Use the format's own escape, `_x000D_`, which spreadsheet programs undo."""
    escaped = f"regexp_replace({text}, '_(x[0-9A-Fa-f]{{4}})', '_x005F_\\1', 'g')"
    for code in _NOT_IN_XML:
        escaped = f"replace({escaped}, chr({code}), '_x{code:04X}_')"
    needs_it = sql.text(r"_x|[\x00-\x08\x0b-\x1f\x{FFFE}\x{FFFF}]")
    return f"case when regexp_matches({text}, {needs_it}) then {escaped} else {text} end"


def _check_fits(space: LocalWorkspace, rows: str, texts: Sequence[str]) -> None:
    """openpyxl would cut a long text without a word."""
    measures = ["count(*)", *(f"max(length({sql.name(name)}::VARCHAR))" for name in texts)]
    count, *lengths = space.row(f"select {', '.join(measures)} from {rows}")
    if count > _MOST_ROWS:
        raise TidegateError(f"A sheet holds {_MOST_ROWS:,} rows, not {count:,}. Choose fewer with `where`, or use CSV.")
    for name, length in zip(texts, lengths, strict=True):
        if length and length > _MOST_CHARACTERS:
            raise TidegateError(
                f"A cell holds {_MOST_CHARACTERS:,} characters, and {name} has a value of {length:,}. "
                "Leave it out with `columns`, or use CSV."
            )


def _cell(sheet: Any, value: object) -> object:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, datetime):
        if value.date() >= _FIRST_DAY and not value.microsecond:
            return value
    elif isinstance(value, date) and value >= _FIRST_DAY:
        return value
    cell = WriteOnlyCell(sheet, f"{value:f}" if isinstance(value, Decimal) else str(value))
    # Set by hand: openpyxl would take "=1+1" for a formula and "#N/A" for an error, and round a number.
    if _is_exact_as_a_number(value):
        cell.data_type = "n"
    else:
        cell.data_type, cell.number_format = "s", "@"
    return cell


def _is_exact_as_a_number(value: object) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    if not isinstance(value, int | Decimal):
        return False
    whole, _, fraction = f"{Decimal(value):f}".lstrip("-").partition(".")
    return len((whole + fraction.rstrip("0")).lstrip("0")) <= _MOST_DIGITS
