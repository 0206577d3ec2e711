"""Reading a landed file, whatever its format."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath

from tidegate import sql
from tidegate.engines.errors import BadData
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.readers.decoding import as_utf8
from tidegate.engines.readers.formats import delimited, json_files, parquet
from tidegate.engines.readers.gzip_files import unpacked
from tidegate.engines.readers.headers import find_layout
from tidegate.engines.readers.results import Outline, RowFilters, TypedRelation, UnreadableFile
from tidegate.engines.readers.total_rows import without_total_row
from tidegate.errors import suggest
from tidegate.project.contracts.dialect import FORMATS
from tidegate.project.contracts.tables import Table
from tidegate.project.partitions import Calendar

_GZIP, _PARQUET, _ZIP = b"\x1f\x8b", b"PAR1", b"PK\x03\x04"
_DELIMITERS = {"csv": ",", "tsv": "\t"}
_OTHER_FILES = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook. Save it as .xlsx without a password",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard. Send it gzipped or uncompressed",
    b"\xfd7zXZ": "compressed with xz. Send it gzipped or uncompressed",
    b"BZh91AY": "compressed with bzip2. Send it gzipped or uncompressed",
    b"%PDF-": "a PDF document. Send the table as CSV",
    _GZIP: "gzipped twice. Compress it once",
}


def read_file(
    workspace: LocalWorkspace,
    path: Path,
    table: Table,
    *,
    name: str,
    format: str | None = None,
    partition: str | None = None,
    timezone: str = "UTC",
    filters: RowFilters | None = None,
) -> TypedRelation:
    """Read `path`, which landed as `name`, into the table's types, or raise `UnreadableFile`."""
    filled = _partition_value(table, partition, timezone)
    with _explained(path, name):
        format, plain = _identify(workspace, path, table, name, format)
        if format == "parquet":
            return parquet.read(workspace, plain, table, name, filled, filters or {})
        if format == "json":
            return json_files.read(workspace, plain, table, name, filled)
        if format == "excel":
            from tidegate.engines.readers.formats import workbooks

            typed = workbooks.read(workspace, plain, table, name, filled)
        else:
            typed = delimited.read(workspace, plain, table, name, filled, _DELIMITERS[format], filters or {})
        return without_total_row(workspace, typed, table, name)


def read_landed(
    workspace: LocalWorkspace, path: Path, table: Table, *, name: str, partition: str | None, timezone: str
) -> TypedRelation:
    """Read a file in the way that its feed says it lands."""
    format = table.landing.format if table.landing else None
    typed = read_file(workspace, path, table, name=name, format=format, partition=partition, timezone=timezone)
    if table.landing and table.landing.dlt:
        from tidegate.engines.readers.databases.dlt_tables import with_variants_as_mistyped

        return with_variants_as_mistyped(workspace, typed, sql.read_parquet([path]), table.column_names)
    return typed


def outline(workspace: LocalWorkspace, path: Path, hints: Table, *, name: str) -> Outline:
    """Find the columns of a file that no contract describes in full. The header is known by those of `hints`."""
    with _explained(path, name):
        format, plain = _identify(workspace, path, hints, name, None)
        if format == "parquet":
            relation = parquet.as_it_is(workspace, plain, name)
            return Outline(tuple(workspace.columns(relation)), has_nulls=True, relation=relation)
        if format == "json":
            return Outline(json_files.headers(workspace, plain, hints, name), has_nulls=True)
        if format == "excel":
            from tidegate.engines.readers.formats import workbooks

            header = workbooks.header_of(plain, hints, name)
        else:
            header = find_layout(plain, hints, name, _DELIMITERS[format])[1]
        return Outline(header.titles, has_nulls=False, header_line=header.first_line, lacks_header=header.holds_data)


@contextmanager
def _explained(path: Path, name: str) -> Iterator[None]:
    try:
        yield
    except BadData as error:
        reason = str(error).replace(str(path), name)
        raise UnreadableFile(f"{name} cannot be read ({reason}). Check the file, and the contract's formats.") from None


def _identify(workspace: LocalWorkspace, path: Path, table: Table, name: str, format: str | None) -> tuple[str, Path]:
    """Return parquet, excel, json, csv or tsv, and the file unpacked and, if it is text, in UTF-8."""
    if format is not None and format.lower() not in FORMATS:
        raise UnreadableFile(f"{name} cannot be read as {format}. {suggest(format, FORMATS)}")
    if _start(path, name).startswith(_GZIP):
        path = unpacked(workspace, path, name)
    start = _start(path, name)
    if not start:
        raise UnreadableFile(f"{name} is empty. Even a file without rows needs its header, or [] if it is JSON.")
    for signature, what in _OTHER_FILES.items():
        if start.startswith(signature):
            raise UnreadableFile(f"{name} is {what}.")

    # A signature outranks the contract's word, and that outranks the extension.
    format = format.lower() if format else PurePath(name.lower().removesuffix(".gz")).suffix.lstrip(".")
    if start.startswith(_PARQUET + b"\x15") or (format == "parquet" and not start.startswith(_ZIP)):
        return "parquet", path
    if start.startswith(_ZIP) or format in ("excel", "xlsx"):
        return "excel", path

    path = as_utf8(workspace, path, name, table.dialect.encoding)
    looks_like_json = re.match(rb"(\xef\xbb\xbf)?\s*(\{|\[\s*[{\]])", _start(path, name))
    if format in ("json", "jsonl", "ndjson") or (format not in FORMATS and looks_like_json):
        return "json", path
    return "tsv" if format == "tsv" else "csv", path


def _start(path: Path, name: str) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(256)
    except OSError as error:
        raise UnreadableFile(f"{name} cannot be opened: {error.strerror}. Check its path and permissions.") from None


def _partition_value(table: Table, partition: str | None, timezone: str) -> dict[str, str]:
    if not (partition and table.grain and table.partition_column):
        return {}
    column = table.column(table.partition_column)
    if column.type == "TIMESTAMPTZ":
        value = Calendar(timezone).begins(table.grain, partition).isoformat()
    elif column.type in ("DATE", "TIMESTAMP"):
        value = table.grain.start(partition).isoformat()
    elif column.type == "VARCHAR":
        value = partition
    else:
        return {}
    return {column.name: sql.text(value)}
