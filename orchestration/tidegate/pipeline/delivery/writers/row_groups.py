"""A copy's rows, grouped by partition and fingerprinted, so that a writer can leave the groups that it has already.

The fingerprints are of the rows as they go out. So they follow a filter, a mask or a consent, whatever changed it.
"""

from dataclasses import dataclass
from typing import NamedTuple

from tidegate import digests, sql
from tidegate.engines.workspace import Workspace
from tidegate.pipeline.delivery.targets import DueContent
from tidegate.project.partitions import Grain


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


def group_rows(space: Workspace, rows: str, due: DueContent) -> GroupedRows:
    project, types = due.snapshot.project, space.columns(rows)
    table = project.tables[due.target.products[0]]
    column, value, start = table.partition_column, "null", "null"
    kind = types.get(column or "", "").replace("TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ")
    # A mask can make it another type.
    if column and table.grain and kind == table.column(column).type:
        start = value = sql.name(column)
        if kind == "TIMESTAMPTZ":
            zone = "UTC" if table.grain is Grain.HOUR else project.calendar.timezone
            start = f"timezone({sql.text(zone)}, {value})"
        if kind != "VARCHAR":
            start = f"date_trunc({sql.text(table.grain.value)}, {start})"
    else:
        column = None
    key = f"coalesce('at ' || {start}::text, '')"
    cells = ", ".join(f"{sql.name(name)}::text" for name in types)
    hashed = f"select {key} as key, {value} as value, md5_number(to_json([{cells}])::text) as hash from {rows}"
    halves = "sum((hash >> 64)::ubigint), sum((hash & 18446744073709551615::uhugeint)::ubigint)"
    found = space.rows(
        f"select key, min(value)::text, count(*), {halves} from ({hashed}) group by 1 order by min(value)"
    )
    groups = {name: RowGroup(lowest, count, digests.of(types, count, sums)) for name, lowest, count, *sums in found}
    return GroupedRows(rows, column, key, groups)
