"""SQL that reads stored files as a contract's table."""

from collections.abc import Sequence
from pathlib import Path

from tidegate import sql
from tidegate.engines.dialect import DUCKDB, SqlDialect
from tidegate.project.contracts.tables import Load, Table
from tidegate.project.partitions import Grain

_HASH = f"{sql.RESERVED_PREFIX}hash"
HASH_SUMS = f"sum(({_HASH} >> 64)::ubigint), sum(({_HASH} & 18446744073709551615::uhugeint)::ubigint)"


def no_rows(table: Table) -> str:
    columns = ", ".join(f"null::{column.type} as {sql.name(column.name)}" for column in table.columns)
    return f"select {columns} where false"


def stored_rows(table: Table, files: Sequence[Path]) -> str:
    """Return a bracketed query over files in their order of arrival. Columns added since then read as NULL."""
    if not files:
        return f"({no_rows(table)})"
    columns = sql.names(table.column_names)
    # The union widens a type that has changed, where a cast could round.
    if table.load is not Load.UPSERT:
        rows = f"(select {columns} from ({no_rows(table)} union all by name from {sql.read_parquet(files)}))"
        return without_dropped(table, rows)
    return without_dropped(table, f"(select {columns} from {numbered_files(table, files)} qualify {is_latest(table)})")


def numbered_files(table: Table, files: Sequence[Path]) -> str:
    numbered = f"select *, {sql.file_place(files)} as {sql.FILE} from {sql.read_parquet(files)}"
    if "file_index" in map(str.lower, table.column_names):
        # The table's own column hides DuckDB's.
        each = (f"select *, {n}::bigint as {sql.FILE} from {sql.read_parquet([file])}" for n, file in enumerate(files))
        numbered = " union all by name ".join(each)
    return f"({no_rows(table)} union all by name {numbered})"


def is_latest(table: Table) -> str:
    """Tell of a row of numbered files that no later one has its key."""
    return f"row_number() over (partition by {sql.names(table.key)} order by {sql.FILE} desc, {sql.LINE} desc) = 1"


def without_dropped(table: Table, rows: str) -> str:
    """Empty the columns that the contract drops."""
    emptied = ", ".join(f"null::{column.type} as {sql.name(column.name)}" for column in table.columns if column.dropped)
    return f"(select * replace ({emptied}) from {rows})" if emptied else rows


def in_partition(
    table: Table, partition: str, timezone: str, through: str | None = None, dialect: SqlDialect = DUCKDB
) -> str:
    """Return a condition that holds for the rows of one partition, or of all from it `through` another."""
    if table.partition_column is None or table.grain is None:
        return "true"
    column = table.column(table.partition_column)
    value = sql.name(column.name)
    if column.type == "VARCHAR":
        return f"{value} in ({dialect.texts(table.grain.keys(partition, through or partition))})"
    start, end = (table.grain.start(key) for key in (partition, table.grain.shift(through or partition, 1)))
    bounds = [dialect.literal(str(moment), "TIMESTAMP") for moment in (start, end)]
    if column.type == "DATE":
        bounds = [dialect.literal(str(moment.date()), "DATE") for moment in (start, end)]
    elif column.type == "TIMESTAMPTZ":
        zone = "UTC" if table.grain is Grain.HOUR else timezone
        bounds = [dialect.instant(zone, str(moment)) for moment in (start, end)]
    return f"({value} >= {bounds[0]} and {value} < {bounds[1]})"


def rows_digest(table: Table, relation: str) -> str:
    """Return a query for the row count and a fingerprint that ignores row order and survives DuckDB upgrades."""
    return f"select count(*), {HASH_SUMS} from {hashed(table, relation)}"


def hashed(table: Table, relation: str) -> str:
    """Give the rows with what `HASH_SUMS` adds up."""
    return f"(select *, md5_number(to_json(row({sql.names(table.column_names)}))::varchar) as {_HASH} from {relation})"
