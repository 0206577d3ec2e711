"""Finding a table's header among the first rows of a text file or sheet, by the names that the contract knows.

Where it knows none, as when one is being drafted, the cells alone decide.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path

from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.readers import limits
from tidegate.engines.readers.results import UnreadableFile
from tidegate.engines.readers.source_columns import SourceColumn, check_width, known_headers, recognised
from tidegate.engines.readers.table_edges import Row, holds_data, table_start
from tidegate.engines.readers.values.conversions import as_text
from tidegate.engines.readers.values.expressions import trimmed
from tidegate.project.contracts.tables import Table

_DELIMITERS = (",", ";", "\t", "|")
_HEAD_CHARACTERS = 2**20
# The title of a column whose header is empty.
UNNAMED = re.compile(r"\(column \d+\)")


@dataclass(frozen=True)
class Header:
    cells: tuple[str, ...]
    first_line: int
    last_line: int
    # How many of the contract's columns it names.
    score: int
    # Where no names led to it: whether it looks like a row of data, and how many rows below it fit it.
    holds_data: bool = False
    fitting: int = 0

    @property
    def titles(self) -> tuple[str, ...]:
        return tuple(cell.strip() or f"(column {number})" for number, cell in enumerate(self.cells, 1))

    @property
    def named_width(self) -> int:
        return max(index for index, cell in enumerate(self.cells, 1) if cell.strip())


def is_blank(cells: Iterable[str]) -> bool:
    return not "".join(cells).strip()


def find_header(rows: Iterable[tuple[int, int, Sequence[str]]], table: Table) -> Header | None:
    """Return the first row that names the most columns. Each row comes with its first and last line."""
    known = known_headers(table)
    if not (known and table.dialect.header):
        top = (Row(*row) for row in islice(rows, 2 * limits.LINES_ABOVE_HEADER))
        return _without_names([row for row in top if not is_blank(row.cells)], table)
    best: Header | None = None
    widest = 0
    for first, last, cells in rows:
        if first > limits.LINES_ABOVE_HEADER + 1:
            break
        if is_blank(cells):
            continue
        score = recognised(cells[: limits.COLUMNS], known)
        filled = sum(1 for cell in cells if cell.strip())
        # A row of data can hold a column's name by chance. Taking it for the header would drop the rows above it.
        convincing = filled > widest or (score > 1 and score * 2 > filled)
        if best is None or (score > best.score and convincing):
            best = Header(tuple(cells), first, last, score)
        if not cells[0].startswith("# "):
            widest = max(widest, filled)
    return best


def _without_names(rows: Sequence[Row], table: Table) -> Header | None:
    if not rows:
        return None if table.dialect.header or not table.columns else Header(table.column_names, 0, 0, 0)
    start = table_start(rows, limits.LINES_ABOVE_HEADER + 1) if table.dialect.header else 0
    (first, last, cells), below = rows[start], rows[start + 1 :]
    widths = range(len(rows[start].filled), len(cells) + 2)
    fitting = len(list(takewhile(lambda row: len(row.cells) in widths and is_blank(row.cells[len(cells) :]), below)))
    if table.dialect.header:
        return Header(tuple(cells), first, last, 0, holds_data(rows[start], below), fitting)
    names = table.column_names or tuple(f"column_{number}" for number in range(1, len(cells) + 1))
    return Header(names, first - 1, first - 1, int(len(names) == len(cells)), fitting=fitting)


def _merit(layout: tuple[str, Header]) -> tuple[int, ...]:
    delimiter, header = layout
    if not header.fitting or len(header.cells) == 1:
        return header.score, 0, len(header.cells)
    # Commas also stand in numbers and in text, so another delimiter that splits the rows as evenly is likelier.
    return header.score, header.fitting, delimiter != ",", len(header.cells)


def find_layout(path: Path, table: Table, name: str, usual: str) -> tuple[str, Header]:
    """Return the delimiter and header of a UTF-8 file."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        head = file.read(_HEAD_CHARACTERS)
    hint = re.match(r'"?sep=([^"\r\n])"?[\r\n]', head)
    stated = table.dialect.delimiter or (hint[1] if hint else None)
    layouts = [
        (delimiter, header)
        for delimiter in ([stated] if stated else dict.fromkeys((usual, *_DELIMITERS)))
        if (header := find_header(_first_rows(head, delimiter, bool(hint)), table))
    ]
    if not layouts:
        raise UnreadableFile(f"{name} has no header. Even a file without rows must name its columns.")
    delimiter, header = max(layouts, key=_merit)
    check_width(len(header.cells), name)
    lines = io.StringIO(head, newline="").readlines()
    if len(head) == _HEAD_CHARACTERS and header.last_line >= len(lines):
        raise UnreadableFile(f"{name} has no header that ends within its first MiB. Check that it is a table.")
    if (
        table.dialect.header
        and header.last_line == len(lines)
        and "".join(lines[header.first_line - 1 :]).count('"') % 2
    ):
        raise UnreadableFile(f"A quote in the header on line {header.first_line} of {name} is never closed. Close it.")
    return delimiter, header


def named_fields(
    workspace: LocalWorkspace, relation: str, header: Header, cells: Sequence[str], type: str
) -> tuple[SourceColumn, ...]:
    """Pair a header with SQL for its cells. A column without a name counts only if it holds something."""
    titles = [title.strip() for title in header.cells]
    if unnamed := [index for index, title in enumerate(titles) if not title]:
        tests = ", ".join(f"bool_or({trimmed(as_text(cells[index], type))} <> '')" for index in unnamed)
        for index, used in zip(unnamed, workspace.row(f"select {tests} from {relation}"), strict=True):
            titles[index] = header.titles[index] if used else ""
    return tuple(SourceColumn(title, cell, type) for title, cell in zip(titles, cells, strict=True) if title)


def _first_rows(head: str, delimiter: str, skip_hint: bool) -> Iterator[tuple[int, int, list[str]]]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.ROW_BYTES))
    lines = io.StringIO(head, newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")
    last = 0
    for cells in reader:
        if last or not skip_hint:
            yield last + 1, reader.line_num, cells
        last = reader.line_num
