"""A copy's rows, grouped by partition and fingerprinted, so that a writer can leave the groups that it has already.

Under a filter, a mask or a consent, the fingerprints are of the rows as they go out, whatever has changed those.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from tidegate import digests, sql
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.pipeline.delivery.targets import DueContent
from tidegate.project.partitions import Grain
from tidegate.storage.store.files import Store

# SQL for what to read, for what to take of each row as `part`, and for what to make of a group's parts.
_Fingerprint = tuple[str, str, str]


class RowGroup(NamedTuple):
    # The lowest value of the partition column, as text. None for the rows without one.
    lowest: str | None
    rows: int
    digest: str


@dataclass(frozen=True)
class GroupedRows:
    relation: str
    # None if the copy has no partition column. Its rows are then one group.
    column: str | None
    # SQL that gives a row's group.
    key: str
    # In the order of the column.
    groups: dict[str, RowGroup]

    def only(self, keys: list[str]) -> str:
        if len(keys) == len(self.groups):
            return self.relation
        return f"(from {self.relation} where {f'{self.key} in ({sql.texts(keys)})' if keys else 'false'})"


def group_rows(space: LocalWorkspace, store: Store, rows: str, due: DueContent) -> GroupedRows:
    project, types = due.snapshot.project, space.columns(rows)
    table = project.tables[due.target.products[0]]
    column, value, start = table.partition_column, "null", "null"
    kind = types.get(column or "", "").replace("TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ")
    # A mask can make it another type.
    if column and table.grain and kind == table.column(column).type:
        start = value = f"{sql.name(column)}::{kind}"
        if kind == "TIMESTAMPTZ":
            zone = "UTC" if table.grain is Grain.HOUR else project.calendar.timezone
            start = f"timezone({sql.text(zone)}, {value})"
        if kind != "VARCHAR":
            start = f"date_trunc({sql.text(table.grain.value)}, {start})"
    else:
        column = None
    source, part, summary = _by_files(space, store, due, types) or _by_values(rows, types)
    parts = f"select {start} as start, {value} as value, {part} as part from {source}"
    totals = f"select {_key('start')}, min(value)::text, count(*), {summary} from ({parts}) group by start"
    groups = {
        key: RowGroup(lowest, count, digests.of(types, start, key, count, content))
        for key, lowest, count, *content in space.rows(f"{totals} order by min(value)")
    }
    return GroupedRows(rows, column, _key(start), groups)


def _key(start: str) -> str:
    return f"coalesce('at ' || {start}::text, '')"


def _by_files(space: LocalWorkspace, store: Store, due: DueContent, types: Mapping[str, str]) -> _Fingerprint | None:
    """Rows that go out as they are stored are told by their files' names, which spares reading them."""
    copy, terms = due.target.copy, due.terms
    if not copy or copy.where or terms.view or terms.grantees or terms.consents:
        return None
    files, table = due.snapshot.files(copy.product), due.snapshot.project.tables[copy.product]
    paths = store.paths(files)
    if not files or "file_index" in map(str.lower, space.columns(source := sql.read_parquet(paths))):
        return None
    emptied = digests.of([each.name for each in table.columns if each.dropped and each.name in types])
    names = f"list_sort(list_select([{sql.texts(files)}], list(distinct part)))"
    return source, f"{sql.file_place(paths)} + 1", f"{names}, {sql.text(emptied)}"


def _by_values(rows: str, types: Mapping[str, str]) -> _Fingerprint:
    cells = ", ".join(f"{sql.name(name)}::text" for name in types)
    halves = "sum((part >> 64)::ubigint), sum((part & 18446744073709551615::uhugeint)::ubigint)"
    return rows, f"md5_number(to_json([{cells}])::text)", halves
