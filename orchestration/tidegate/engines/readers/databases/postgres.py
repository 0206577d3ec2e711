"""PostgreSQL databases. Rows come as the server's own text, so that no value is rounded on the way."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.string import TextLoader

from tidegate import sql
from tidegate.engines.readers import staging
from tidegate.engines.readers.databases.locations import DatabaseLocation
from tidegate.engines.readers.databases.statements import bind
from tidegate.engines.workspace import Workspace

_ROWS_AT_ONCE = 2_000
_CONNECT_SECONDS = 10
_DECIMAL_DIGITS = 38
# Any other type stays text.
_TYPES = {
    "bool": "BOOLEAN",
    "int2": "SMALLINT",
    "int4": "INTEGER",
    "int8": "BIGINT",
    "float4": "FLOAT",
    "float8": "DOUBLE",
    "date": "DATE",
    "time": "TIME",
    "timestamp": "TIMESTAMP",
    "timestamptz": "TIMESTAMPTZ",
    "json": "JSON",
    "jsonb": "JSON",
}


def connect(place: DatabaseLocation) -> psycopg.Connection[Any]:
    try:
        patience = conninfo_to_dict(place.address).get("connect_timeout", _CONNECT_SECONDS)
        return psycopg.connect(place.address, connect_timeout=patience, client_encoding="utf8")
    except psycopg.Error as error:
        raise place.unopened(error, "Check the URL and the password, and that the server is running.") from None


def extract(workspace: Workspace, place: DatabaseLocation, query: str, parameters: Mapping[str, object]) -> Path:
    statement, values = bind(query, parameters, "${}".format)
    connection = connect(place)
    connection.read_only = True
    try:
        with closing(connection), psycopg.RawServerCursor(connection, "tidegate") as cursor:
            connection.execute(
                "set local datestyle = iso; set local extra_float_digits = 3; set local bytea_output = hex"
            )
            cursor.itersize = _ROWS_AT_ONCE
            cursor.execute(statement, values)
            described = list(cursor.description or ())
            for column in described:
                cursor.adapters.register_loader(column.type_code, TextLoader)
            relation = staging.stage(workspace, enumerate(cursor))
    except psycopg.Error as error:
        raise place.unanswered(error) from None
    columns = ", ".join(
        f"{_typed(workspace, relation, staging.cell(index), column)} as {sql.name(column.name)}"
        for index, column in enumerate(described)
    )
    return workspace.write_parquet(f"select {columns} from {relation}")


def _typed(workspace: Workspace, relation: str, cell: str, column: psycopg.Column) -> str:
    """A column stays text if DuckDB's type cannot hold one of its values."""
    known = psycopg.postgres.types.get(column.type_code)
    # An array's type is looked up as that of its elements.
    name = known.name if known and known.oid == column.type_code else ""
    if name == "bytea":
        return f"unhex({cell}[3:])"
    type = _decimal(workspace, relation, cell, column) if name == "numeric" else _TYPES.get(name)
    if type is None:
        return cell
    if name.startswith(("date", "time", "json")):
        lost = f"{cell} is not null and (try_cast({cell} as {type}) is null or ends_with({cell}, ' BC'))"
        if workspace.value(f"select bool_or({lost}) from {relation}"):
            return cell
    return f"{cell}::{type}"


def _decimal(workspace: Workspace, relation: str, cell: str, column: psycopg.Column) -> str | None:
    whole, places, odd = workspace.row(
        f"select coalesce(max(length(ltrim(split_part({cell}, '.', 1), '-0'))), 0), "
        f"coalesce(max(length(split_part({cell}, '.', 2))), 0), bool_or(regexp_matches({cell}, '[NI]')) from {relation}"
    )
    if odd or whole + places > _DECIMAL_DIGITS:
        return None
    if column.precision and 0 <= (column.scale or 0) <= column.precision <= _DECIMAL_DIGITS:
        return f"DECIMAL({column.precision},{column.scale or 0})"
    return f"DECIMAL({_DECIMAL_DIGITS},{places})"
