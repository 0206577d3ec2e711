"""Deletes from a PostgreSQL copy only the partitions that have changed.

A note in the store says what the last delivery left: its groups of rows, and how many rows each transaction wrote.
PostgreSQL marks every row with its transaction, so any other program's insert, update or delete shows in those counts.
The note is believed only while the table agrees with it. Otherwise all rows are replaced.
"""

import json
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from tidegate import digests, sql
from tidegate.errors import TidegateError
from tidegate.pipeline.delivery.writers.row_groups import GroupedRows, RowGroup
from tidegate.storage.store.files import Store

# A foreign table gives nothing, since its rows have no transaction.
_SHAPE = """
select attrelid, attnum, attname, atttypid, atttypmod from pg_attribute join pg_class c on c.oid = attrelid
where attrelid = $1::regclass and attnum > 0 and not attisdropped and relkind in ('r', 'p') order by attnum
"""


@dataclass(frozen=True)
class TableContent:
    shape: str = ""
    groups: Mapping[str, RowGroup] = field(default_factory=dict)
    by_transaction: Mapping[str, int] = field(default_factory=dict)

    @staticmethod
    def read(store: Store, copy: str) -> "TableContent":
        with suppress(OSError, TidegateError, ValueError, TypeError):
            shape, groups, by_transaction = json.loads(store.note(_note_of(copy)) or b"")
            return TableContent(shape, {key: RowGroup(*each) for key, each in groups.items()}, by_transaction)
        return TableContent()

    def write(self, store: Store, copy: str) -> None:
        # Without it, the next delivery only takes longer.
        with suppress(OSError, TidegateError):
            store.write_note(_note_of(copy), json.dumps([self.shape, self.groups, self.by_transaction]).encode())


def _note_of(copy: str) -> str:
    return f".copies/{digests.of(copy)[:32]}"


@dataclass(frozen=True)
class TableRows:
    run: Callable[..., Any]
    table: str
    wanted: GroupedRows
    # The columns' types, as the server spells them.
    types: Mapping[str, str]

    def delete_changed(self, last: TableContent) -> TableContent:
        """Return what is left."""
        if last.shape and last.shape == self._shape() and last.by_transaction == self._by_transaction():
            kept = {key: group for key, group in last.groups.items() if self.wanted.groups.get(key) == group}
            if len(kept) == len(last.groups):
                return last
            if kept:
                left = Counter(last.by_transaction) - self._delete(last.groups, kept)
                if left.total() == sum(group.rows for group in kept.values()):
                    return TableContent(last.shape, kept, left)
        # TRUNCATE would wait for every reader, and show an empty table to those with an older snapshot.
        self.run(f"delete from {self.table}")
        return TableContent()

    def once_filled(self, left: TableContent) -> TableContent:
        """Worked out, not read back, so that another program's change in the meantime is not taken for ours."""
        ((transaction,),) = self.run("select txid_current()")
        added = sum(group.rows for key, group in self.wanted.groups.items() if key not in left.groups)
        counts = Counter(left.by_transaction) + Counter({str(transaction % 2**32): added})
        return TableContent(self._shape(), self.wanted.groups, counts)

    def _shape(self) -> str:
        columns = list(self.run(_SHAPE, [self.table]))
        return digests.of(columns, self.wanted.key) if columns else ""

    def _by_transaction(self) -> dict[str, int]:
        return dict(self.run(f"select xmin::text, count(*) from {self.table} group by xmin"))

    def _delete(self, held: Mapping[str, RowGroup], kept: Mapping[str, RowGroup]) -> Counter[str]:
        """A group reaches from its lowest value to the next group's, so the server needs no time zone."""
        assert self.wanted.column
        column, kind = sql.name(self.wanted.column), self.types[self.wanted.column]
        lowest = {key: group.lowest for key, group in held.items() if group.lowest is not None}
        if kind == "text":
            condition, given = f"{column} = any($1::text[])", [[lowest[key] for key in lowest if key not in kept]]
        else:
            places = [str(place) for place, key in enumerate(lowest, 1) if key not in kept]
            condition = f"width_bucket({column}, $1::{kind}[]) = any($2::int[])"
            given = [list(lowest.values()), places]
        if held.keys() - lowest.keys() - kept.keys():
            condition += f" or {column} is null"
        gone = f"with gone as (delete from {self.table} where {condition} returning xmin as written_by)"
        return Counter(dict(self.run(f"{gone} select written_by::text, count(*) from gone group by written_by", given)))
