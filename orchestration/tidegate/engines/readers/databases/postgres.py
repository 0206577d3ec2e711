"""PostgreSQL databases. Rows come as the server's own text, so that no value is rounded on the way."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.types import TypeInfo
from psycopg.types.string import TextLoader

from tidegate import sql
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.readers import staging
from tidegate.engines.readers.databases.locations import DatabaseLocation
from tidegate.engines.readers.databases.statements import bind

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
# Where DuckDB's PostgreSQL extension differs.
_ATTACHED_TYPES = {
    "json": "VARCHAR",
    "jsonb": "VARCHAR",
    "bytea": "BLOB",
    "uuid": "UUID",
    "oid": "UINTEGER",
    "interval": "INTERVAL",
    "timetz": "TIME WITH TIME ZONE",
    "timestamptz": "TIMESTAMP WITH TIME ZONE",
}
_ENUMS = """select t.oid, t.typarray, array_agg(e.enumlabel::text order by e.enumsortorder)
    from pg_type t join pg_enum e on e.enumtypid = t.oid group by 1, 2"""


def connect(place: DatabaseLocation) -> psycopg.Connection[Any]:
    try:
        patience = conninfo_to_dict(place.address).get("connect_timeout", _CONNECT_SECONDS)
        return psycopg.connect(place.address, connect_timeout=patience, client_encoding="utf8")
    except psycopg.Error as error:
        raise place.unopened(error, "Check the URL and the password, and that the server is running.") from None


@contextmanager
def _answer(place: DatabaseLocation, query: str, parameters: Mapping[str, object]) -> Iterator[psycopg.Cursor[Any]]:
    statement, values = bind(query, parameters, "${}".format)
    connection = connect(place)
    connection.read_only = True
    try:
        with closing(connection), psycopg.RawServerCursor(connection, "tidegate") as cursor:
            connection.execute(
                "set local datestyle = iso; set local extra_float_digits = 3; set local bytea_output = hex"
                + ("; set local intervalstyle = postgres" if place.as_attached else "")
            )
            cursor.itersize = _ROWS_AT_ONCE
            cursor.execute(statement, values)
            yield cursor
    except psycopg.Error as error:
        raise place.unanswered(error) from None


def attached_types(place: DatabaseLocation, query: str, parameters: Mapping[str, object] = {}) -> list[tuple[str, str]]:
    """Return the name of each column, and the type in which dbt gets it."""
    with _answer(place, query, parameters) as cursor:
        enums = _enums(cursor)
        return [(c.name, enums.get(c.type_code) or _attached_type(c)) for c in cursor.description or ()]


def _enums(cursor: psycopg.Cursor[Any]) -> dict[int, str]:
    """Return DuckDB's type for each enum and each array of one, by its id. The cursor then splits those arrays."""
    found = {}
    for oid, array_oid, labels in cursor.connection.execute(_ENUMS):
        found[oid] = f"ENUM({sql.texts(labels)})"
        found[array_oid] = f"{found[oid]}[]"
        TypeInfo(f"enum_{oid}", oid, array_oid).register(cursor)
    return found


def extract(workspace: LocalWorkspace, place: DatabaseLocation, query: str, parameters: Mapping[str, object]) -> Path:
    with _answer(place, query, parameters) as cursor:
        described = list(cursor.description or ())
        enums = _enums(cursor) if place.as_attached else {}
        for column in described:
            # An array then comes as a list of its elements' texts.
            known = cursor.adapters.types.get(column.type_code) if place.as_attached else None
            cursor.adapters.register_loader(known.oid if known else column.type_code, TextLoader)
        relation = staging.stage(workspace, enumerate(map(_lists_as_json, cursor) if place.as_attached else cursor))
    typed = partial(_as_attached, enums) if place.as_attached else _typed
    columns = ", ".join(
        f"{typed(workspace, relation, staging.cell(index), column)} as {sql.name(column.name)}"
        for index, column in enumerate(described)
    )
    return workspace.write_parquet(f"select {columns} from {relation}")


def _lists_as_json(row: Sequence[Any]) -> list[str | None]:
    return [json.dumps(cell) if isinstance(cell, list) else cell for cell in row]


def _attached_type(column: psycopg.Column) -> str:
    if not (known := psycopg.postgres.types.get(column.type_code)):
        return "VARCHAR"
    type = (_TYPES | _ATTACHED_TYPES).get(known.name, "VARCHAR")
    if known.name == "numeric":
        fits = column.precision and 0 <= (column.scale or 0) <= column.precision <= _DECIMAL_DIGITS
        type = f"DECIMAL({column.precision},{column.scale or 0})" if fits else "DOUBLE"
    return type if known.oid == column.type_code else f"{type}[]"


def _as_attached(
    enums: dict[int, str], workspace: LocalWorkspace, relation: str, cell: str, column: psycopg.Column
) -> str:
    """What Parquet would blur, or the type cannot hold, stays text or JSON. The contract converts it or objects."""
    type = enums.get(column.type_code) or _attached_type(column)
    if type.endswith("[]"):
        return f"{cell}::JSON"
    if type == "VARCHAR":
        return f"rtrim({cell}, ' ')" if column.type_code == psycopg.postgres.types["bpchar"].oid else cell
    return f"{cell}::{type}" if type in ("DOUBLE", "UINTEGER") else _typed(workspace, relation, cell, column)


def _typed(workspace: LocalWorkspace, relation: str, cell: str, column: psycopg.Column) -> str:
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


def _decimal(workspace: LocalWorkspace, relation: str, cell: str, column: psycopg.Column) -> str | None:
    whole, places, odd = workspace.row(
        f"select coalesce(max(length(ltrim(split_part({cell}, '.', 1), '-0'))), 0), "
        f"coalesce(max(length(split_part({cell}, '.', 2))), 0), bool_or(regexp_matches({cell}, '[NI]')) from {relation}"
    )
    if odd or whole + places > _DECIMAL_DIGITS:
        return None
    if column.precision and 0 <= (column.scale or 0) <= column.precision <= _DECIMAL_DIGITS:
        return f"DECIMAL({column.precision},{column.scale or 0})"
    return f"DECIMAL({_DECIMAL_DIGITS},{places})"
