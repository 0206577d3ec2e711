"""Choosing rows and columns."""

from collections.abc import Iterable, Sequence

from tidegate import sql
from tidegate.engines.dialect import SqlDialect
from tidegate.engines.relations import in_partition
from tidegate.engines.session import SqlSession
from tidegate.project.contracts.tables import Table


def union(columns: Sequence[str], relations: Iterable[str]) -> str:
    return f"({' union all '.join(f'select {sql.names(columns)} from {rows}' for rows in relations)})"


def within(
    dialect: SqlDialect, table: Table, rows: str, spans: Sequence[tuple[str, str]], timezone: str, *, undated: bool
) -> str:
    wanted = [in_partition(table, first, timezone, last, dialect) for first, last in spans]
    wanted += [f"{sql.name(table.partition_column)} is null"] if undated and table.partition_column else []
    return f"(select * from {rows} where {' or '.join(wanted) or 'false'})"


def to_store(dialect: SqlDialect, table: Table, typed: str) -> str:
    columns = (
        f"{dialect.cast('null', column.type)} as {sql.name(column.name)}" if column.dropped else sql.name(column.name)
        for column in table.columns
    )
    return f"(select {', '.join(columns)}, {sql.LINE} from {typed})"


def cast(session: SqlSession, table: Table, rows: str) -> str:
    """Give the rows' own columns, each in the contract's type if it has one."""
    types = {column.name: column.type for column in table.columns}
    columns = (
        f"{session.dialect.cast(sql.name(name), types[name])} as {sql.name(name)}" if name in types else sql.name(name)
        for name in session.columns(rows)
    )
    return f"(select {', '.join(columns)} from {rows})"
