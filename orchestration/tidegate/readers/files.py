"""Reading a landed file, whatever its format."""

from pathlib import Path

from tidegate import sql
from tidegate.engine.database import Scratch
from tidegate.errors import suggest
from tidegate.project.dialect import FORMATS
from tidegate.project.partitions import Calendar
from tidegate.project.tables import Table
from tidegate.readers import delimited, parquet
from tidegate.readers.reading import Reading, UnreadableFile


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
    with path.open("rb") as file:
        start = file.read(4)
    if start == b"PAR1":
        return parquet.read(scratch, path, table, name, filled)
    return delimited.read(scratch, path, table, name, filled, ",")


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
