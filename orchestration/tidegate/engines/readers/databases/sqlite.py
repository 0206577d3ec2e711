"""SQLite databases, where a type belongs to each value and not to its column."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from datetime import date, time
from decimal import Decimal
from pathlib import Path
from typing import Any

from tidegate import sql
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.readers import staging
from tidegate.engines.readers.databases.locations import DatabaseLocation
from tidegate.engines.readers.databases.statements import bind

_TYPES = {int: "BIGINT", float: "DOUBLE", str: "VARCHAR", bytes: "BLOB"}
# SQLite's own reading of a declared type, in its order.
_AFFINITIES = {"INT": int, "CHAR": str, "CLOB": str, "TEXT": str, "BLOB": bytes, "REAL": float, "FLOA": float}
_AFFINITIES |= {"DOUB": float, "DEC": float, "NUM": float, "BOOL": int}
_LARGEST_WHOLE_DOUBLE = 2**53


def extract(workspace: LocalWorkspace, place: DatabaseLocation, query: str, parameters: Mapping[str, object]) -> Path:
    statement, values = bind(query, parameters, "?{}".format)
    try:
        with closing(sqlite3.connect(f"{Path(place.address).absolute().as_uri()}?mode=ro", uri=True)) as db:
            # Only a SELECT can stand in brackets. A view takes no parameters, and its types need none.
            unbound, _ = bind(query, parameters, lambda number: "null")
            db.execute(f"create temp view _tidegate_query as select * from ({unbound})")
            declared = db.execute("select name, type from pragma_table_info('_tidegate_query')").fetchall()
            seen: list[set[type]] = [set() for _ in declared]
            rows = db.execute(f"select * from ({statement})", [_storable(value) for value in values])
            relation = staging.stage(workspace, enumerate(_as_text(rows, seen)))
    except (sqlite3.Error, OverflowError) as error:
        raise place.unanswered(error) from None
    columns = ", ".join(
        f"{_typed(workspace, relation, staging.cell(index), seen[index], type)} as {sql.name(name)}"
        for index, (name, type) in enumerate(declared)
    )
    return workspace.write_parquet(f"select {columns} from {relation}")


def _storable(value: object) -> object:
    return str(value) if isinstance(value, date | time | Decimal) else value


def _as_text(rows: Iterable[tuple[Any, ...]], seen: list[set[type]]) -> Iterator[list[str | None]]:
    for row in rows:
        for kinds, value in zip(seen, row, strict=True):
            kinds.add(type(value))
        yield [None if value is None else value.hex() if type(value) is bytes else str(value) for value in row]


def _typed(workspace: LocalWorkspace, relation: str, cell: str, seen: set[type], declared: str) -> str:
    """Give a column the one type that holds all of its values, and leave it as text if there is none."""
    affinity = next((kind for word, kind in _AFFINITIES.items() if word in declared.upper()), str)
    kinds = seen & _TYPES.keys() or {affinity}
    if kinds == {int, float}:
        too_long = f"try_cast({cell} as BIGINT) not between -{_LARGEST_WHOLE_DOUBLE} and {_LARGEST_WHOLE_DOUBLE}"
        return cell if workspace.value(f"select bool_or({too_long}) from {relation}") else f"{cell}::DOUBLE"
    if len(kinds) > 1:
        return cell
    return f"unhex({cell})" if bytes in kinds else f"{cell}::{_TYPES[kinds.pop()]}"
