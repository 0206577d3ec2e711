"""Reading a landed file, whatever its format."""

import re
from collections.abc import Mapping
from pathlib import Path, PurePath

import duckdb

from tidegate import sql
from tidegate.engine.database import Scratch, cause
from tidegate.errors import suggest
from tidegate.project.dialect import FORMATS
from tidegate.project.partitions import Calendar
from tidegate.project.tables import Table
from tidegate.readers import delimited, parquet, records
from tidegate.readers.decoding import as_utf8
from tidegate.readers.reading import Reading, UnreadableFile
from tidegate.readers.totals import without_total_row
from tidegate.readers.unpacking import unpacked

_GZIP, _PARQUET, _ZIP = b"\x1f\x8b", b"PAR1", b"PK\x03\x04"
_OTHER_FILES = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook. Save it as .xlsx without a password",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard. Send it gzipped or uncompressed",
    b"\xfd7zXZ": "compressed with xz. Send it gzipped or uncompressed",
    b"BZh91AY": "compressed with bzip2. Send it gzipped or uncompressed",
    b"%PDF-": "a PDF document. Send the table as CSV",
    _GZIP: "gzipped twice. Compress it once",
}


def read_file(
    scratch: Scratch,
    path: Path,
    table: Table,
    *,
    name: str,
    format: str | None = None,
    partition: str | None = None,
    timezone: str = "UTC",
) -> Reading:
    """Read `path`, which landed as `name`, into the table's types, or raise `UnreadableFile`."""
    if format is not None and format.lower() not in FORMATS:
        raise UnreadableFile(f"{name} cannot be read as {format}. {suggest(format, FORMATS)}")
    filled = _partition_value(table, partition, timezone)
    try:
        return _read(scratch, path, table, name, format and format.lower(), filled)
    except (duckdb.InvalidInputException, duckdb.ConversionException, duckdb.OutOfRangeException) as error:
        reason = cause(error).replace(str(path), name)
        raise UnreadableFile(f"{name} cannot be read ({reason}). Check the file, and the contract's formats.") from None


def _read(
    scratch: Scratch, path: Path, table: Table, name: str, format: str | None, filled: Mapping[str, str]
) -> Reading:
    if _start(path, name).startswith(_GZIP):
        path = unpacked(scratch, path, name)
    start = _start(path, name)
    if not start:
        raise UnreadableFile(f"{name} is empty. Even a file without rows needs its header, or [] if it is JSON.")
    for signature, what in _OTHER_FILES.items():
        if start.startswith(signature):
            raise UnreadableFile(f"{name} is {what}.")

    # A signature outranks the contract's word, and that outranks the extension.
    format = format or PurePath(name.lower().removesuffix(".gz")).suffix.lstrip(".")
    if start.startswith(_PARQUET + b"\x15") or (format == "parquet" and not start.startswith(_ZIP)):
        return parquet.read(scratch, path, table, name, filled)
    if start.startswith(_ZIP) or format in ("excel", "xlsx"):
        from tidegate.readers import workbooks

        return without_total_row(scratch, workbooks.read(scratch, path, table, name, filled), table, name)

    path = as_utf8(scratch, path, name, table.dialect.encoding)
    looks_like_json = re.match(rb"(\xef\xbb\xbf)?\s*(\{|\[\s*[{\]])", _start(path, name))
    if format in ("json", "jsonl", "ndjson") or (format not in FORMATS and looks_like_json):
        return records.read(scratch, path, table, name, filled)
    reading = delimited.read(scratch, path, table, name, filled, "\t" if format == "tsv" else ",")
    return without_total_row(scratch, reading, table, name)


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
