"""Where a table starts and ends among titles and notes, judged by its cells alone. Pure."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from statistics import median
from typing import NamedTuple

# What exports write for no value, in lower case.
NO_VALUE = (
    "n/a",
    "#n/a",
    "n.a.",
    "na",
    "nan",
    "null",
    "(null)",
    "\\n",
    "none",
    "-",
    "--",
    "\u2013",
    "\u2014",
    "?",
    ".",
)
_NUMBER = re.compile(r"[-+\u2212(]?[$€£¥]? ?[.,]?\d[\d\s.,'\u2019]*([eE][-+]?\d+)? ?[-)%€]?")
_YEAR = re.compile(r"(19|20)\d\d")
_DATE = re.compile(r"(?i)(\d+[-/. ]\w+[-/. ]\d\d+|[a-z]{3,9} \d\d?, \d{4}|\d{4}-\d\d|\d\d?:\d\d)([T :].*)?")
_MARKED = re.compile(r"[*#†‡©`]|\(\d+\) |\[\d+\] |[^\W\d][\w ]{0,30}: ")
_ROWS_TO_COMPARE = 20


class Row(NamedTuple):
    first_line: int
    last_line: int
    cells: Sequence[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell.strip()]


def _kind(cell: str) -> str:
    """Return "" for no value, "text" for words, and else what sort of value a cell has."""
    cell = cell.strip()
    if not cell or cell.lower() in NO_VALUE:
        return ""
    if _DATE.fullmatch(cell):
        return "date"
    if _NUMBER.fullmatch(cell):
        return "number"
    if cell.lower() in ("true", "false"):
        return "boolean"
    if re.fullmatch(r"\S+@\S+", cell):
        return "email"
    return "code " + re.sub(r"\d+", "9", cell) if re.search(r"\d", cell) else "text"


def _is_value(kind: str) -> bool:
    return kind in ("date", "number", "boolean", "email")


def _column(rows: Sequence[Row], index: int) -> list[str]:
    return [row.cells[index].strip() for row in rows if index < len(row.cells) and _kind(row.cells[index])]


def _contrasts(row: Row, below: Sequence[Row]) -> list[int]:
    """Return the columns in which a row has one kind of cell, and most of those below have another kind of value."""
    found = []
    for index, kind in enumerate(map(_kind, row.cells)):
        kinds = Counter(map(_kind, _column(below, index)))
        values = sum(count for each, count in kinds.items() if _is_value(each))
        if kind and 2 * kinds[kind] < values and 2 * values > kinds.total():
            found.append(index)
    return found


def holds_data(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row is like those below it, and so names no columns. Rows of nothing but words seldom show it."""
    cells, below = [cell.strip() for cell in row.cells], below[:_ROWS_TO_COMPARE]
    if _contrasts(row, below) or (len(cells) > 1 and cells == list(map(str, range(len(cells))))):
        return False
    alike = repeated = years = 0
    for index, cell in enumerate(cells):
        column, kind = _column([other for other in below if other.cells != row.cells], index), _kind(cell)
        if _YEAR.fullmatch(cell) and not any(map(_YEAR.fullmatch, column)):
            years += 1
        elif kind not in ("", "text"):
            alike += kind in map(_kind, column) if below else _is_value(kind)
        else:
            repeated += cell in column
    return bool(alike) or (not years and 2 * repeated >= len(row.filled))


def table_start(rows: Sequence[Row], last_line: int) -> int:
    """Return which of the rows that are not blank is a table's first. It starts on `last_line` at the latest."""
    start = 0
    for index, row in enumerate(rows):
        if index > start and row.first_line <= last_line and row.cells != rows[start].cells:
            below = rows[index + 1 : index + 1 + _ROWS_TO_COMPARE]
            if _is_fuller(row, rows[start:index], below) or _starts_anew(row, rows[start:index], below):
                start = index
    return start


def _is_fuller(row: Row, above: Sequence[Row], below: Sequence[Row]) -> bool:
    """Titles, details of the export and names of groups fill fewer cells than a header does."""
    fullest, previous = max(len(other.filled) for other in above), above[-1]
    if len(row.filled) <= fullest:
        return False
    is_next = row.first_line == previous.last_line + 1 and len(row.cells) == len(previous.cells)
    # A header may leave one column without a name, as pandas does for its index.
    if is_next and len(row.filled) == len(previous.filled) + 1 and (len(previous.filled) > 1 or not previous.cells[0]):
        return bool(_contrasts(row, below)) and len(previous.filled) > 1
    stays_fuller = not below or median(len(other.filled) for other in below) > fullest
    if holds_data(row, below):
        return stays_fuller and fullest == 1 and not _is_value(_kind(previous.filled[0]))
    return stays_fuller or bool(_contrasts(row, below))


def _starts_anew(row: Row, above: Sequence[Row], below: Sequence[Row]) -> bool:
    """A block above the table, such as an account's details, can be as wide as the table, or wider."""
    previous = above[-1]
    if not below or len(row.filled) < len(below[0].filled) - 1 or holds_data(row, below):
        return False
    if all(_is_remark(other) for other in above):
        return len(row.filled) > 1 or not _is_remark(row)
    is_apart, contrasts = row.first_line > previous.last_line + 1, _contrasts(row, below)
    if all(len(other.cells) != len(row.cells) for other in above) and len(row.cells) == len(below[0].cells):
        return len(above) <= len(below) + 1 and (is_apart or bool(contrasts)) and len(row.filled) > 1
    if not contrasts or list(map(_kind, previous.filled)) == list(map(_kind, below[0].filled)):
        return False
    # The block has a name and its value on each line, or else one line of names and one of values.
    has_values = any(_is_value(_kind(cell)) for other in above for cell in other.filled)
    has_names = all(_kind(other.cells[0]) == "text" for other in above) and 0 in contrasts
    is_list = all(other.cells[0].endswith(":") for other in above) or (has_names and (is_apart or has_values))
    is_record = len(above) == 2 and has_values and len(contrasts) > 1 and bool(_contrasts(previous, below))
    return is_list or is_record or (is_apart and len(above) <= len(below) + 1)


def _is_remark(row: Row) -> bool:
    first = row.filled[0]
    return bool(_MARKED.match(first)) and (len(row.filled) == 1 or ": " in first or len(first.split()) > 2)


def may_be_note(cells: Sequence[str], width: int) -> bool:
    """A note is one text. Unless it is quoted, its commas split it into cells that start with a space."""
    first, *rest = [cell for cell in cells if cell.strip()] or [""]
    is_marked = bool(_MARKED.match(first))
    signs = is_marked, len(cells) < width, all(cell.startswith(" ") for cell in rest)
    is_one_text = not rest or sum(signs) > 1
    return width > 1 and is_one_text and (is_marked or bool(re.search(r"[^\W\d]{2}", first)))


def without_footnotes(rows: Iterable[Row], width: int, notes: list[int]) -> Iterator[Row]:
    """Leave out the notes that end a table of rows that are not blank, and add their lines to `notes`."""
    above: list[Row] = []
    held: list[Row] = []
    for row in rows:
        if may_be_note(row.cells, width) and (held or _stands_out(row, above)):
            held.append(row)
            continue
        yield from (*held, row)
        above, held = [*above[-_ROWS_TO_COMPARE:], row], []
    notes += [row.first_line for row in held]


def _stands_out(row: Row, above: Sequence[Row]) -> bool:
    """Without one of these signs, it may be a row that has only its first value."""
    text = row.filled[0]
    column = _column(above, list(row.cells).index(text))
    is_apart = bool(above) and row.first_line > above[-1].last_line + 1
    if is_apart or (_MARKED.match(text) and not any(map(_MARKED.match, column))):
        return True
    if column and all(_is_value(_kind(cell)) for cell in column):
        return not _is_value(_kind(text))
    return bool(column) and len(text.split()) > 1 + max(len(cell.split()) for cell in column)
