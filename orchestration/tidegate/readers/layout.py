"""Finding a table's header among the first rows of a text file or sheet, by the names that the contract knows."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tidegate.project.tables import Table
from tidegate.readers import limits
from tidegate.readers.reading import UnreadableFile
from tidegate.readers.sources import check_width, known_headers, recognised

_DELIMITERS = (",", ";", "\t", "|")
_HEAD_CHARACTERS = 2**20


@dataclass(frozen=True)
class Header:
    cells: tuple[str, ...]
    first_line: int
    last_line: int
    # How many of the contract's columns it names.
    score: int


def is_blank(cells: Iterable[str]) -> bool:
    return not "".join(cells).strip()


def find_header(rows: Iterable[tuple[int, int, Sequence[str]]], table: Table) -> Header | None:
    """Return the first row that names the most columns. Each row comes with its first and last line."""
    known = known_headers(table)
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
        widest = max(widest, filled)
    return best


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
    delimiter, header = max(layouts, key=lambda layout: (layout[1].score, len(layout[1].cells)))
    check_width(len(header.cells), name)
    if len(head) == _HEAD_CHARACTERS and header.last_line >= len(io.StringIO(head, newline="").readlines()):
        raise UnreadableFile(f"{name} has no header that ends within its first MiB. Check that it is a table.")
    return delimiter, header


def _first_rows(head: str, delimiter: str, skip_hint: bool) -> Iterator[tuple[int, int, list[str]]]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.ROW_BYTES))
    lines = io.StringIO(head, newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")
    last = 0
    for cells in reader:
        if last or not skip_hint:
            yield last + 1, reader.line_num, cells
        last = reader.line_num
