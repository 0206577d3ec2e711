"""Copies a whole ledger between databases of either kind, and proves the copy."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Column, Connection, Table, delete, func, insert, inspect, select

from tidegate import digests, sql
from tidegate.errors import TidegateError
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.schema import work

_ROWS_AT_ONCE = 2000
# Any command leaves rows in some tables. These have rows only in a ledger that has been put to use.
_SIGNS_OF_USE = (schema.batches, schema.releases, schema.holds, schema.events)


@dataclass(frozen=True)
class TableDigest:
    rows: int
    # Of all its rows, in any order.
    digest: str


def is_in_use(tx: Connection) -> bool:
    return any(tx.execute(select(table).limit(1)).first() for table in _SIGNS_OF_USE)


def _lasting() -> list[Table]:
    """Work under way is left behind: a restored ledger must not set it off again."""
    return [table for table in schema.every_table().sorted_tables if table not in (work.assignments, work.chunks)]


def table_digests(tx: Connection) -> dict[str, TableDigest]:
    """Of the tables and columns that it has, so that a backup in an earlier format can be checked too."""
    there = {name: {each["name"] for each in own} for (_, name), own in inspect(tx).get_multi_columns().items()}
    tables = [table for table in _lasting() if table is not schema.turns and table.name in there]
    return {table.name: _tally(tx, [c for c in table.columns if c.name in there[table.name]]) for table in tables}


def _tally(tx: Connection, columns: list[Column[Any]]) -> TableDigest:
    rows = total = 0
    for row in tx.execute(select(*columns).execution_options(yield_per=_ROWS_AT_ONCE)):
        rows, total = rows + 1, total + int(digests.of(*row), 16)
    return TableDigest(rows, f"{total % 2**256:064x}")


def copy_rows(source: Connection, target: Connection) -> dict[str, TableDigest]:
    """Replace all that `target` holds, and read it back."""
    tables = _lasting()
    for table in reversed(tables):
        target.execute(delete(table))
    for table in tables:
        in_order = select(table).order_by(*table.primary_key).execution_options(yield_per=_ROWS_AT_ONCE)
        for rows in source.execute(in_order).mappings().partitions():
            target.execute(insert(table), [dict(row) for row in rows])
        if target.dialect.name == "postgresql" and (serial := table.autoincrement_column) is not None:
            # Rows that bring their own numbers do not advance the counter.
            counter = func.pg_get_serial_sequence(sql.name(table.name), serial.name)
            target.execute(select(func.setval(counter, func.coalesce(func.max(serial), 0) + 1, False)))
    sent, arrived = table_digests(source), table_digests(target)
    if differing := [name for name in sent if sent[name] != arrived[name]]:
        raise TidegateError(
            f"The copy of the ledger differs in {', '.join(differing)}, and was not kept. "
            "Check that the new database's encoding is UTF8."
        )
    return arrived
