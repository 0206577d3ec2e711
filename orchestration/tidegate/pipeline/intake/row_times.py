"""How far a batch's rows reach in time, by the column or the query that its contract names."""

from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from tidegate import sql
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.queries.evaluation import with_partition
from tidegate.engines.workspace import Workspace
from tidegate.project.contracts.tables import Table
from tidegate.project.contracts.types import as_native

# Rows that have no time must not pass for fresh.
_NEVER = datetime(1970, 1, 1, tzinfo=UTC)


def newest_stored(space: Workspace, table: Table, file: Path, partition: str, timezone: str) -> datetime | None:
    """The query is in DuckDB's dialect on any engine."""
    if not table.service.age_query and not table.service.age_column:
        return None
    (newest,) = space.near_the_files(partial(_newest_in, table, partition, timezone), [file])
    return newest


def _newest_in(table: Table, partition: str, timezone: str, space: LocalWorkspace, file: Path) -> datetime | None:
    return newest_time(space, table, sql.read_parquet([file]), timezone, partition)


def newest_time(space: LocalWorkspace, table: Table, rows: str, timezone: str, partition: str = "") -> datetime | None:
    """Return None if the contract names neither, and for an empty partition. A date counts as its day's end."""
    levels, wall_zone = table.service, "UTC"
    if levels.age_query:
        own = as_native(table, f"(select {sql.names(table.column_names)} from {rows})")
        query = space.users_query(with_partition(space.dialect, levels.age_query, table, partition), {table.name: own})
    elif levels.age_column:
        query = f"select max({sql.name(levels.age_column)}) from {rows}"
        wall_zone = table.column(levels.age_column).timezone
    else:
        return None
    (kind,) = space.columns(f"({query})").values()
    moment = {
        "DATE": f"timezone({sql.text(timezone)}, (newest + 1)::timestamp)",
        "TIMESTAMP WITH TIME ZONE": "newest",
    }.get(kind, f"timezone({sql.text(wall_zone)}, newest::timestamp)")
    before = space.value("select current_setting('TimeZone')")
    # The query's own casts follow the zone that models run in.
    space.run(f"set TimeZone = {sql.text(timezone)}")
    try:
        newest = space.value(f"select timezone('UTC', {moment}) from (select ({query}) as newest)")
    finally:
        space.run(f"set TimeZone = {sql.text(before)}")
    if isinstance(newest, datetime):
        return newest.replace(tzinfo=UTC)
    return None if table.grain and not space.rows(f"from {rows} limit 1") else _NEVER
