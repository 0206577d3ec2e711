"""Between table rows and records."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields
from enum import Enum
from functools import cache
from typing import Any, TypeVar, get_args, get_type_hints

from sqlalchemy import ColumnElement, Connection, Executable, Table, bindparam, insert, select, update

Record = TypeVar("Record")
_MOST_RECALLED = 200_000
_recalled: dict[tuple[type, str], dict[tuple[Any, ...], Any]] = {}


@cache
def _converters(kind: Any) -> dict[str, Callable[[Any], Any] | None]:
    hints = get_type_hints(kind)
    parts = {field.name: (hints[field.name], *get_args(hints[field.name])) for field in fields(kind)}
    return {name: next(filter(_is_enum, own), None) for name, own in parts.items()}


def _is_enum(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(kind, Enum)


def record(kind: type[Record], row: Any) -> Record:
    """Make a record from the columns of a row mapping that are named like its fields."""
    return kind(
        **{
            name: convert(row[name]) if convert and row[name] is not None else row[name]
            for name, convert in _converters(kind).items()  # type: ignore[arg-type]
            if name in row
        }
    )


def records(kind: type[Record], tx: Connection, query: Executable) -> list[Record]:
    return [record(kind, row) for row in tx.execute(query).mappings()]


def recalled(kind: type[Record], tx: Connection, table: Table, *conditions: ColumnElement[bool]) -> list[Record]:
    """Read frozen records of which there are many. One whose row is the same as last time is not made again."""
    known = _recalled.setdefault((kind, tx.dialect.name), {})
    if len(known) > _MOST_RECALLED:
        known.clear()
    with tx.execute(select(table).where(*conditions)) as result:
        # As the driver gives them, since converting takes longer than reading.
        rows = list(map(tuple, result.cursor.fetchall()))
    found = list(map(known.get, rows))
    if new := [place for place, each in enumerate(found) if each is None]:
        readers = {c.name: c.type.dialect_impl(tx.dialect).result_processor(tx.dialect, None) for c in table.columns}
        for place in new:
            values = zip(readers.items(), rows[place], strict=True)
            made = record(kind, {name: read(value) if read else value for (name, read), value in values})
            found[place] = known[rows[place]] = made
    return found  # type: ignore[return-value]


def add(tx: Connection, table: Table, /, **values: object) -> int:
    """Insert one row, and return its id."""
    new_id: int = tx.execute(_insert(table, returning_id=True), values).scalar_one()
    return new_id


def add_all(tx: Connection, table: Table, rows: Sequence[dict[str, Any]]) -> None:
    if rows:
        tx.execute(_insert(table), rows)


def change_all(tx: Connection, table: Table, keys: Sequence[str], rows: Sequence[dict[str, Any]]) -> None:
    """Each row gives its `keys`, and the new values of some other columns."""
    if rows:
        found = update(table).where(*(table.c[key] == bindparam(f"where_{key}") for key in keys))
        tx.execute(found, [{f"where_{n}" if n in keys else n: value for n, value in row.items()} for row in rows])


@cache
def _insert(table: Table, *, returning_id: bool = False) -> Executable:
    """Making a statement takes longer than running it."""
    return insert(table).returning(table.c.id) if returning_id else insert(table)


def in_chunks(values: Sequence[Record]) -> Iterator[Sequence[Record]]:
    """Databases limit the length of an IN list."""
    return (values[start : start + 5000] for start in range(0, len(values), 5000))


def rows_among(tx: Connection, query: Any, column: ColumnElement[Any], values: Sequence[object]) -> list[Any]:
    """Return the rows of a query in which `column` has one of any number of values."""
    return [row for chunk in in_chunks(values) for row in tx.execute(query.where(column.in_(chunk)))]
