"""Excel workbooks (.xlsx), read a row at a time."""

import errno
import json
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from datetime import date, datetime, time
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl

from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.readers import limits, staging
from tidegate.engines.readers.conform import convert
from tidegate.engines.readers.formats.workbook_text import CellText
from tidegate.engines.readers.gzip_files import check_size
from tidegate.engines.readers.headers import Header, find_header, named_fields
from tidegate.engines.readers.results import TypedRelation, UnreadableFile
from tidegate.engines.readers.source_columns import SourceColumn, SourceTable, check_width, match
from tidegate.engines.readers.table_edges import Row, without_footnotes
from tidegate.errors import suggest
from tidegate.project.contracts.tables import Table
from tidegate.prose import quoted

# openpyxl has no error of its own for a damaged workbook: it lets through whatever its parts raise.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, SyntaxError, LookupError, ValueError, TypeError, AttributeError)
_LAST_ROW = 2**20

# A row's number, and its cells as JSON.
_Cells = tuple[int, list[str | None]]


def read(workspace: LocalWorkspace, path: Path, table: Table, name: str, filled: Mapping[str, str]) -> TypedRelation:
    with _opened(path, table, name) as (stack, sheet, header, text):
        # A formula that was never worked out looks like an empty cell, except in this second view.
        formulas = _cells(_load(stack, path, results=False)[sheet.title]) if _has_formulas(path) else None
        rows, notes = _rows(sheet, formulas, header, table, name, text), list[int]()
        relation = staging.stage(
            workspace, _without_footnotes(rows, header, notes) if table.dialect.footnotes else rows
        )
    cells = [f"{staging.cell(index)}::JSON" for index in range(len(header.cells))]
    fields = named_fields(workspace, relation, header, cells, "JSON")
    typed = convert(workspace, SourceTable(name, relation, fields, line=staging.LINE, unit="row"), table, filled)
    return replace(typed, footnotes=tuple(notes))


def _without_footnotes(rows: Iterable[_Cells], header: Header, notes: list[int]) -> Iterator[_Cells]:
    waiting: dict[int, list[str | None]] = {}

    def as_text() -> Iterator[Row]:
        for number, cells in rows:
            waiting[number] = cells
            yield Row(number, number, [str(json.loads(cell)) if cell else "" for cell in cells])

    for row in without_footnotes(as_text(), len(header.cells), notes):
        yield row.first_line, waiting.pop(row.first_line)


def header_of(path: Path, hints: Table, name: str) -> Header:
    with _opened(path, hints, name) as (_, _, header, _):
        return header


@contextmanager
def _opened(path: Path, table: Table, name: str) -> Iterator[tuple[ExitStack, Any, Header, CellText]]:
    try:
        with ExitStack() as stack, warnings.catch_warnings():
            # Its warnings are about features that would be lost on saving.
            warnings.filterwarnings("ignore", module="openpyxl")
            _check_sizes(path, name)
            book, text = _load(stack, path, results=True), CellText(path)
            sheet, header = _choose_sheet(book, table, name, text)
            check_width(len(header.cells), name)
            yield stack, sheet, header, text
    except (*_DAMAGE, OSError, RuntimeError) as error:
        # A bad offset in the archive gives EINVAL. Other system errors are no fault of the file.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise UnreadableFile(
            f"{name} is not a whole, sound Excel workbook ({error}). Save it again as .xlsx, or as CSV."
        ) from None


def _check_sizes(path: Path, name: str) -> None:
    # zipfile never unpacks more than these stated sizes.
    with zipfile.ZipFile(path) as archive:
        parts = archive.infolist()
    check_size(sum(part.file_size for part in parts), path.stat().st_size, name)
    held = sum(part.file_size for part in parts if part.filename.endswith(".xml") and not _is_sheet(part.filename))
    if held > limits.WORKBOOK_MEMORY_BYTES:
        raise UnreadableFile(
            f"{name} holds more than {limits.WORKBOOK_MEMORY_BYTES // 2**20} MiB of text and styles. Save it as CSV."
        )


def _is_sheet(part: str) -> bool:
    return "worksheets/" in part


def _has_formulas(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        for part in filter(_is_sheet, archive.namelist()):
            with archive.open(part) as xml:
                tail = b""
                while chunk := xml.read(2**20):
                    if re.search(rb"[<:]f[ >]", tail + chunk):
                        return True
                    tail = chunk[-2:]
    return False


def _load(stack: ExitStack, path: Path, results: bool) -> Any:
    # Given a path, openpyxl would judge it by its extension.
    file = stack.enter_context(path.open("rb"))
    book = openpyxl.load_workbook(file, read_only=True, data_only=results, keep_links=False)
    return stack.enter_context(closing(book))


def _cells(sheet: Any) -> Iterator[tuple[Any, ...]]:
    # Some writers state too small a size, and rows beyond it would be left out.
    sheet.reset_dimensions()
    rows: Iterator[tuple[Any, ...]] = sheet.iter_rows()
    return rows


def _choose_sheet(book: Any, table: Table, name: str, text: CellText) -> tuple[Any, Header]:
    wanted = table.dialect.sheet
    sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    if wanted is not None:
        sheets = [sheet for sheet in book.worksheets if sheet.title.casefold() == wanted.casefold()]
        if not sheets:
            raise UnreadableFile(f"{name} has no sheet {quoted(wanted)}. {suggest(wanted, book.sheetnames)}")
    found = []
    for sheet in sheets:
        top = islice(_cells(sheet), 2 * limits.LINES_ABOVE_HEADER)
        rows = (
            (number, number, ["" if cell.value is None else text(str(cell.value)) for cell in row])
            for number, row in enumerate(top, 1)
        )
        if header := find_header(rows, table):
            found.append((sheet, header))
    if not found:
        raise UnreadableFile(f"{name} has no header. Even a sheet without rows must name its columns.")
    if not table.columns:
        # With no names to go by, a sheet of notes is known by having no rows under a header.
        found = [(s, h) for s, h in found if h.fitting and not h.holds_data and sum(map(bool, h.cells)) > 1] or found
    found.sort(key=lambda pair: -pair[1].score)
    if len(found) > 1 and (not table.columns or found[1][1].score * 2 > found[0][1].score):
        raise UnreadableFile(
            f"Both {quoted(found[0][0].title)} and {quoted(found[1][0].title)} in {name} "
            f"{f'have columns of {table.name}' if table.columns else 'hold a table'}. "
            "Set the custom property sheet on the contract's schema object."
        )
    return found[0]


def _rows(
    sheet: Any, formulas: Iterator[tuple[Any, ...]] | None, header: Header, table: Table, name: str, text: CellText
) -> Iterator[_Cells]:
    matched = match([SourceColumn(cell, str(index)) for index, cell in enumerate(header.cells)], table, name)
    types = {int(field.expression): table.column(column).type for column, field in matched.items()}
    for number, row in enumerate(_cells(sheet), 1):
        written = next(formulas) if formulas else ()
        if number > _LAST_ROW:
            raise UnreadableFile(f"{name} has rows beyond Excel's last, {_LAST_ROW:,}. Save it as CSV.")
        if number <= header.last_line:
            continue
        for index, cell in enumerate(written):
            if index in types and cell.data_type == "f" and row[index].value is None and row[index].data_type == "n":
                raise UnreadableFile(
                    f"Cell {cell.coordinate} of {name} has a formula without a result. "
                    "Open the workbook in a spreadsheet program and save it, or write values instead."
                )
        filled = [cell for cell in row if cell.value is not None and str(cell.value).strip()]
        if not filled:
            continue
        if filled[-1].column > len(header.cells):
            raise UnreadableFile(
                f"Cell {filled[-1].coordinate} of {name} holds {quoted(filled[-1].value)}, and its column has no "
                f"header in row {header.first_line}. Name the column, or clear the cell."
            )
        yield number, [_as_json(cell, types.get(index), text) for index, cell in enumerate(row[: len(header.cells)])]


def _as_json(cell: Any, type: str | None, text: CellText) -> str | None:
    """Write a cell as JSON, which keeps a number apart from text that the dialect has to interpret."""
    value = cell.value
    if value is None:
        return None
    if isinstance(value, int | float) and not isinstance(value, bool):
        # Excel itself keeps fifteen digits. Beyond them lies float noise, or the zeros of a long number it has cut.
        digits = repr(value) if type == "DOUBLE" or isinstance(value, int) else f"{value:.15g}"
        if type == "VARCHAR" and digits.isdigit() and re.fullmatch("0+", cell.number_format or ""):
            return json.dumps(digits.zfill(len(cell.number_format)))
        return json.dumps(digits) if type != "DOUBLE" and "e+" in digits else digits
    if isinstance(value, datetime) and value.time() == time() and "h" not in cell.number_format.lower():
        value = value.date()
    if isinstance(value, date | time):
        value = str(value)
    return json.dumps(text(value) if isinstance(value, str) else value, ensure_ascii=False, default=str)
