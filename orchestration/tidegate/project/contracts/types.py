"""DuckDB's types as a contract's. A type that contracts lack is kept as a wider one, and given back to its readers."""

import re

from tidegate import sql
from tidegate.project.contracts.tables import Column, Table

_SAME = ("VARCHAR", "BOOLEAN", "SMALLINT", "INTEGER", "BIGINT", "DOUBLE", "DATE", "TIME", "TIMESTAMP", "JSON")
_KEPT_AS = {
    "TINYINT": "SMALLINT",
    "UTINYINT": "SMALLINT",
    "USMALLINT": "INTEGER",
    "UINTEGER": "BIGINT",
    "UBIGINT": "DECIMAL(20,0)",
    **dict.fromkeys(("HUGEINT", "UHUGEINT"), "DECIMAL(38,0)"),
    "FLOAT": "DOUBLE",
    **dict.fromkeys(("TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS"), "TIMESTAMP"),
}
# Some of their values do not fit what they are kept as. Those fit in text.
MAY_NEED_TEXT = ("HUGEINT", "UHUGEINT", "TIMESTAMP_NS")


def column_of(name: str, duckdb_type: str) -> Column:
    if duckdb_type in _SAME or re.fullmatch(r"DECIMAL\(\d+,\d+\)", duckdb_type):
        return Column(name, duckdb_type)
    if duckdb_type == "TIMESTAMP WITH TIME ZONE":
        return Column(name, "TIMESTAMPTZ")
    if duckdb_type == '"NULL"':
        return Column(name, "INTEGER")
    nested = duckdb_type.endswith("]") or duckdb_type.startswith(("STRUCT", "MAP", "UNION", "TUPLE", "VARIANT"))
    return Column(name, "JSON" if nested else _KEPT_AS.get(duckdb_type, "VARCHAR"), native=duckdb_type)


def as_native(table: Table, rows: str) -> str:
    """Give rows that have the contract's types the ones that models and readers expect."""
    casts = [f"{sql.name(c.name)}::{c.native} as {sql.name(c.name)}" for c in table.columns if c.native]
    return f"(select * replace ({', '.join(casts)}) from {rows})" if casts else rows


def no_native_rows(table: Table) -> str:
    columns = ", ".join(f"null::{column.native or column.type} as {sql.name(column.name)}" for column in table.columns)
    return f"(select {columns} where false)"
