"""CSV and TSV files.

DuckDB reads a file in place whenever its rows can be matched to their lines. Any other file goes through Python's
parser, which follows every line and so can also say where a broken file breaks.
"""

import csv
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TextIO

from tidegate import sql
from tidegate.engines.errors import BadData
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.readers import limits, staging
from tidegate.engines.readers.conform import convert
from tidegate.engines.readers.headers import Header, find_layout, is_blank, named_fields
from tidegate.engines.readers.line_counts import count_lines
from tidegate.engines.readers.results import RowFilters, TypedRelation, UnreadableFile
from tidegate.engines.readers.source_columns import SourceTable
from tidegate.engines.readers.table_edges import Row, may_be_note, without_footnotes
from tidegate.engines.readers.total_rows import last_line, may_end_in_totals
from tidegate.engines.readers.values.expressions import trimmed
from tidegate.project.contracts.dialect import Dialect
from tidegate.project.contracts.tables import Table
from tidegate.prose import count, quoted

# DuckDB's buffers have to hold several, and small buffers are quicker. Longer rows are rare enough to leave to Python.
_DIRECT_ROW_BYTES = 2**20


@dataclass(frozen=True)
class _File:
    path: Path
    name: str
    delimiter: str
    header: Header
    dialect: Dialect


def read(
    workspace: LocalWorkspace,
    path: Path,
    table: Table,
    name: str,
    filled: Mapping[str, str],
    usual: str,
    filters: RowFilters,
) -> TypedRelation:
    """Read UTF-8 text. `usual` is the delimiter to prefer."""
    file = _File(path, name, *find_layout(path, table, name, usual), table.dialect)
    filters, notes = {} if may_end_in_totals(path) else filters, list[int]()
    has_notes = table.dialect.footnotes is not None and _may_end_in_note(file)
    try:
        if not has_notes and (typed := _read_in_place(workspace, file, table, filled, filters)):
            return typed
    except BadData:
        pass  # Python either reads the file or names the line at fault.
    rows = _rows(file)
    rows = without_footnotes(rows, len(file.header.cells), notes) if has_notes else rows
    relation = staging.stage(workspace, _of_one_width(file, rows))
    cells = [staging.cell(index) for index in range(len(file.header.cells))]
    fields = named_fields(workspace, relation, file.header, cells, "VARCHAR")
    typed = convert(workspace, SourceTable(name, relation, fields, line=staging.LINE), table, filled)
    return replace(typed, footnotes=tuple(notes))


def _may_end_in_note(file: _File) -> bool:
    line = last_line(file.path)
    if line is None or line.count('"') % 2 or "\r" in line.rstrip():
        return True
    return may_be_note(next(csv.reader([line], delimiter=file.delimiter)), len(file.header.cells))


def _read_in_place(
    workspace: LocalWorkspace, file: _File, table: Table, filled: Mapping[str, str], filters: RowFilters
) -> TypedRelation | None:
    lines = count_lines(file.path, file.delimiter)
    cells = [f"f{index}" for index in range(len(file.header.cells))]
    # In a file of one column, an empty line is an empty value.
    expected = lines.total - file.header.last_line - (lines.trailing if len(cells) > 1 else 0)
    # DuckDB drops a space before a quote, whether or not the contract says to trim.
    if expected <= 0 or lines.spaced_quotes:
        return None
    # With an empty null string, DuckDB would let a row have too many values as long as the last ones are empty.
    relation = (
        f"read_csv({sql.path_to_read(file.path)}, auto_detect = false, strict_mode = true, header = false, "
        f"skip = {file.header.last_line}, delim = {sql.text(file.delimiter)}, quote = '\"', escape = '\"', "
        f"nullstr = chr(10), allow_quoted_nulls = false, compression = 'none', hive_partitioning = false, "
        f"max_line_size = {_DIRECT_ROW_BYTES}, buffer_size = {4 * _DIRECT_ROW_BYTES}, "
        f"columns = {{{', '.join(f'{cell}: VARCHAR' for cell in cells)}}})"
    )
    first_line, line, height = file.header.last_line + 1, None, "1"
    if lines.open_quotes:
        row = f"concat({', '.join(cells)})"
        height = f"(1 + strlen({row}) - strlen(replace({row}, chr(10), '')))"
        line = f"{first_line} + sum({height}) over (rows unbounded preceding) - {height}"

    def accounts_for_every_line() -> bool:
        return bool(workspace.value(f"select sum({height}) from {relation}") == expected)

    if line and not accounts_for_every_line():
        return None
    blank = None
    if len(cells) > 1:
        # Only spaces and control characters sort before "!", so few rows get as far as the second test.
        all_cells = trimmed(f"concat({', '.join(cells)})")
        blank = f"case when {cells[0]} < '!' then {all_cells} = '' else false end"
    fields = named_fields(workspace, relation, file.header, cells, "VARCHAR")
    source = SourceTable(file.name, relation, fields, line, first_line, blank=blank, filters={} if line else filters)
    try:
        typed = convert(workspace, source, table, filled)
    except UnreadableFile:
        if accounts_for_every_line():
            raise
        return None
    if line or workspace.value(f"select max({sql.LINE}) from {typed.relation}") == first_line + expected - 1:
        return typed
    return typed if accounts_for_every_line() else None


class _Feed:
    """Gives the parser its lines, and stops a row that outgrows the limit before it is in memory."""

    def __init__(self, text: TextIO, name: str) -> None:
        self.text, self.name = text, name
        self.row_line, self.row_size = 1, 0

    def __iter__(self) -> Iterator[str]:
        while line := self.text.readline(limits.ROW_BYTES + 1):
            self.row_size += len(line)
            if self.row_size > limits.ROW_BYTES:
                raise staging.too_long(f"line {self.row_line}", self.name)
            yield line


def _rows(file: _File) -> Iterator[Row]:
    with file.path.open(encoding="utf-8-sig", newline="") as text:
        for _ in range(file.header.last_line):
            text.readline()
        feed = _Feed(text, file.name)
        feed.row_line = first_line = file.header.last_line + 1
        skips_spaces = file.dialect.trim and file.delimiter != " "
        reader = csv.reader(feed, delimiter=file.delimiter, strict=True, skipinitialspace=skips_spaces)
        try:
            for cells in reader:
                line = feed.row_line
                feed.row_line, feed.row_size = first_line + reader.line_num, 0
                if len(file.header.cells) == 1 or not is_blank(cells):
                    yield Row(line, feed.row_line - 1, cells or [""])
        except csv.Error as error:
            fault = "is never closed" if "end of data" in str(error) else "closes in the middle of a value"
            raise UnreadableFile(
                f"A quote in the row at line {feed.row_line} of {file.name} {fault}. If the file was cut off, have "
                'it sent again. Otherwise, write each quote inside a quoted value as "". '
                "Not even a space may follow a closing quote."
            ) from None


def _of_one_width(file: _File, rows: Iterable[Row]) -> Iterator[tuple[int, Sequence[str]]]:
    width = len(file.header.cells)
    expected = None
    for row in rows:
        cells = row.cells
        # Some writers end the header, or else every row, with a delimiter. All rows must then be alike.
        if expected is None and len(cells) >= file.header.named_width and is_blank(cells[width:]):
            expected = row
        if expected is None or len(cells) != len(expected.cells) or not is_blank(cells[width:]):
            # If this row fits the header, the odd one was the first.
            raise _ragged(file, expected if expected and len(cells) == width else row)
        yield row.first_line, cells


def _ragged(file: _File, row: Row) -> UnreadableFile:
    width = len(file.header.cells)
    header = f"the header on line {file.header.first_line}" if file.dialect.header else "the table"
    may_be_skipped = not file.dialect.footnotes and may_be_note(row.cells, width)
    note = " If it is a note below the table, set the custom property footnotes to skip." if may_be_skipped else ""
    return UnreadableFile(
        f"Line {row.first_line} of {file.name} has {count(len(row.cells), 'value')}, and {header} has {width:,}. "
        "If the file was cut off, have it sent again. Otherwise, correct or remove that line, and put quotes around "
        f"values that hold {quoted(file.delimiter)}.{note}"
    )
