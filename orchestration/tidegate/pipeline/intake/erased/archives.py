"""Swaps cells in workbooks, and text in the members of any zip file."""

import warnings
import zipfile
from pathlib import Path
from typing import Any

from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.readers import limits
from tidegate.engines.readers.gzip_files import check_size
from tidegate.engines.readers.headers import find_header
from tidegate.pipeline.intake.erased import parquet_files
from tidegate.pipeline.intake.erased.replacement import Editor


def _members(path: Path) -> dict[str, str]:
    with zipfile.ZipFile(path) as archive:
        check_size(sum(part.file_size for part in archive.infolist()), path.stat().st_size, "the file")
        return {name: archive.read(name).decode(errors="surrogateescape") for name in archive.namelist()}


def _book(path: Path) -> Any:
    import openpyxl

    # Given a path, openpyxl would judge it by its extension. Formulas become the results that Tidegate reads.
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")
        return openpyxl.load_workbook(file, data_only=True, keep_links=False)


def _text(cell: Any) -> str | None:
    if isinstance(cell.value, int) and set(cell.number_format) == {"0"}:
        return str(cell.value).zfill(len(cell.number_format))
    return None if cell.value is None else str(cell.value)


def text_of(path: Path) -> str:
    members = _members(path)
    sheets = _book(path).worksheets if "xl/workbook.xml" in members else ()
    cells = (text for sheet in sheets for row in sheet.iter_rows() for text in map(_text, row) if text)
    return "\n".join([*cells, *members.values()])


def _swapped(space: LocalWorkspace, text: str, editor: Editor) -> str:
    """A project's archive can hold Parquet files, such as the start of a snapshot's history."""
    if not text.startswith("PAR1"):
        return editor.swap.text(text)
    (member := space.new_file(".member")).write_bytes(text.encode(errors="surrogateescape"))
    swapped = parquet_files.rewrite(space, member, Editor(editor.swap)) or member
    return swapped.read_bytes().decode(errors="surrogateescape")


def rewrite(space: LocalWorkspace, path: Path, editor: Editor) -> Path | None:
    members, edited = _members(path), None
    if "xl/workbook.xml" in members:
        book = _book(path)
        if sum(_edit_sheet(sheet, editor) for sheet in book.worksheets):
            book.save(edited := space.new_file(".xlsx"))
            members = _members(edited)
    swapped = {name: _swapped(space, text, editor) for name, text in members.items()}
    if swapped == members:
        return edited
    with zipfile.ZipFile(target := space.new_file(".zip"), "w") as archive:
        for name, text in swapped.items():
            archive.writestr(zipfile.ZipInfo(name), text.encode(errors="surrogateescape"), zipfile.ZIP_DEFLATED)
    return target


def _edit_sheet(sheet: Any, editor: Editor) -> int:
    rows = list(sheet.iter_rows())
    first_rows = enumerate(rows[: limits.LINES_ABOVE_HEADER + 1], 1)
    top = ((n, n, [_text(cell) or "" for cell in row]) for n, row in first_rows)
    header, count = find_header(top, editor.table) if editor.table else None, 0
    for number, row in enumerate(rows, 1):
        headers = header.titles if header and number > header.last_line else ()
        for position, new in editor.row(headers, list(map(_text, row))).items():
            cell, count = row[position], count + 1
            cell.value = int(new) if new.isdigit() and isinstance(cell.value, int | float) else new
            if isinstance(cell.value, str):
                # Text that starts with = is no formula, and a mailto: link would repeat the address.
                cell.data_type, cell.hyperlink = "s", None
    return count
