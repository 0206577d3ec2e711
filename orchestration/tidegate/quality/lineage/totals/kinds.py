"""The figures of a table: its number columns that are no labels, going by its contract, its SQL and their names."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import TypeVar

from tidegate.errors import TidegateError
from tidegate.project.contracts.rules import Reference
from tidegate.project.contracts.tables import Table
from tidegate.quality.lineage import steps
from tidegate.quality.lineage.totals.names import Measure, by_name, rank
from tidegate.storage.context import Context

Item = TypeVar("Item")
# A figure that moved by less than this share of what another did is not the news, whatever its name.
_NOTABLE = Decimal("0.1")


def figures_of(context: Context, name: str) -> dict[str, Measure]:
    """Those that add up come first, and among them the one that readers are likeliest to care about."""
    table, reader = context.project.tables[name], _Measures(context)
    numbers = [column.name for column in table.columns if column.is_numeric]
    found = {column: reader.of_table(name, column) or Measure.SUM for column in numbers}
    ranked = sorted(numbers, key=lambda column: (found[column] is not Measure.SUM, rank(column)))
    return {column: found[column] for column in ranked if found[column] is not Measure.LABEL}


def summed_columns(context: Context, name: str) -> list[str]:
    return [column for column, measure in figures_of(context, name).items() if measure is Measure.SUM]


def leading(items: Sequence[Item], figure: Callable[[Item], tuple[str, Decimal, Decimal]]) -> list[Item]:
    """Put what matters first. `figure` gives an item's column, and its value before and after."""

    def moved(item: Item) -> Decimal:
        _, before, after = figure(item)
        is_known = before.is_finite() and after.is_finite() and before != after
        return abs(after - before) / max(abs(before), abs(after)) if is_known else Decimal()

    least = max(map(moved, items), default=Decimal()) * _NOTABLE
    return sorted(items, key=lambda item: (moved(item) < least, rank(figure(item)[0]), -moved(item)))


def _labels(table: Table) -> set[str]:
    references = (rule.test.columns for rule in table.rules if isinstance(rule.test, Reference))
    coded = (column.name for column in table.columns if column.codes)
    return {name.lower() for name in (*table.key, table.partition_column or "", *coded, *sum(references, ()))}


class _Measures:
    def __init__(self, context: Context) -> None:
        self._context, self._models = context, dict[str, dict[str, Measure | None]]()
        with context.ledger.read() as tx:
            self._builds = steps.latest_keys(tx)

    def of_table(self, name: str, column: str) -> Measure | None:
        table = self._context.project.tables[name]
        if column.lower() in _labels(table):
            return Measure.LABEL
        if name in self._builds and name not in self._models:
            self._read(name)
        # SQL has lost the capitals that part a name's words.
        column = next((each for each in table.column_names if each.lower() == column.lower()), column)
        return by_name(column, self._models.get(name, {}).get(column.lower()))

    def _of_source(self, name: str, column: str) -> Measure | None:
        if name in self._context.project.tables:
            return self.of_table(name, column)
        return self._models.get(name, {}).get(column) or by_name(column)

    def _read(self, product: str) -> None:
        from tidegate.quality.lineage.totals.expressions import column_measures

        # A snapshot reads its own rows.
        self._models[product] = {}
        try:
            build = steps.read(self._context.store, self._builds[product][1])
        except TidegateError:
            # Its stored SQL is missing, so the names decide.
            return
        for step in build.steps:
            if step.sql and not self._models.get(step.name):
                self._models[step.name] = column_measures(step.sql, step.sources, self._of_source)
