"""Adds up the figures of stored versions and batches."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

from tidegate import sql
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.relations import numbered_files
from tidegate.project.contracts.tables import Column, Table
from tidegate.quality.lineage.totals.names import Measure
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Batch, Version


@dataclass(frozen=True)
class Sum:
    total: Decimal = Decimal()
    # How many values went into it.
    count: int = 0

    def __add__(self, other: "Sum") -> "Sum":
        return Sum(self.total + other.total, self.count + other.count)

    def figure(self, measure: Measure) -> Decimal:
        return self.total / self.count if measure is Measure.MEAN and self.count else self.total


def summing(column: Column) -> str:
    """Return SQL for the two parts of a `Sum`. A sum of floats would depend on their order."""
    value = f"try_cast({sql.name(column.name)} as {'decimal(38, 9)' if column.type == 'DOUBLE' else column.type})"
    return f"coalesce(sum({value}), 0), count({value})"


def sums_of(
    context: Context, space: LocalWorkspace, table: Table, column: str, held: Iterable[Version | Batch]
) -> dict[int, Sum]:
    """Return them by version or batch, but for those whose rows retention has removed."""
    kept = {each.id: each.rows for each in held if not each.expired}
    files = list(dict.fromkeys(filter(None, kept.values())))
    found = {}
    if files:
        rows = numbered_files(table, context.store.paths(files))
        listed = space.rows(f"select {sql.FILE}, {summing(table.column(column))} from {rows} group by 1")
        found = {files[place]: Sum(Decimal(total), count) for place, total, count in listed}
    return {number: found.get(key or "", Sum()) for number, key in kept.items()}
