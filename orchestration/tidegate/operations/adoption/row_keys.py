"""Finds a table's key in its rows, and tells it from columns that are unique only by chance."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from tidegate import sql
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.operations.adoption.drafts import DraftContract
from tidegate.operations.adoption.samples import PARTITION, TableSample
from tidegate.project.contracts.tables import Column

_FEWEST_ROWS = 3
_MOST_CANDIDATES, _MOST_PARTS = 10, 3
# Most candidates repeat within this many rows, which spares a look at the others.
_FIRST_ROWS = 20_000
# Where chance alone would give this many repeats, it gives none about once in a thousand times.
_REPEATS_BY_CHANCE = 7
# How much of a grid, such as every shop on every day, a number without a telling name has to fill.
_FULL_GRID = 0.9
_IDENTIFIER = {"id", "key", "uuid", "guid", "sku", "no", "nr", "num", "number"}
_LABEL = {"code", "line", "seq", "sequence", "position", "index", "version", "year", "quarter", "month", "week", "hour"}
_MEASURE = {
    *("amount", "total", "sum", "count", "cnt", "n", "avg", "mean", "min", "max", "qty", "quantity", "units"),
    *("price", "cost", "cents", "fee", "revenue", "sales", "balance", "value", "rate", "score", "target"),
    *("weight", "size", "length", "distance", "duration", "age", "population"),
}


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()) or [""]


def is_identifier(column: Column) -> bool:
    return _words(column.name)[-1] in _IDENTIFIER and column.type != "JSON"


def _is_label(column: Column) -> bool:
    return is_identifier(column) or _words(column.name)[-1] in _LABEL


def is_measure(column: Column) -> bool:
    """Tell whether its type or its name says that it holds amounts."""
    if not column.is_numeric or _is_label(column):
        return False
    words = _words(column.name)
    counts = words[0] in ("num", "number") or not _MEASURE.isdisjoint(words)
    return counts or column.type.startswith(("DOUBLE", "DECIMAL"))


def repeats(space: LocalWorkspace, rows: str, names: Sequence[str]) -> int:
    """Count the pairs of rows that agree in the columns. Empty values agree."""
    grouped = f"select count(*) as n from {rows}" + (f" group by {sql.names(names)}" if names else "")
    return int(space.value(f"select coalesce(sum(n * (n - 1) // 2), 0) from ({grouped})"))


def key_in_rows(space: LocalWorkspace, draft: DraftContract, sample: TableSample) -> tuple[str, ...]:
    """Return the smallest key that is no accident. It begins with PARTITION if it holds only within a partition."""
    columns = [each.column for each in draft.columns if each.column.type != "JSON" and not each.is_personal]
    search = _Search(space, sample, space.value(f"select count(*) from {sample.rows}"))
    if search.count < _FEWEST_ROWS:
        return ()
    # A later identifier is most often a reference.
    first = next(filter(is_identifier, columns), None)
    if first and search.distinct(first.name) == search.count == search.filled(first.name):
        return (first.name,)
    varied = [each for each in columns if not is_measure(each) and search.distinct(each.name) > 1]
    varied.sort(key=lambda each: (not _is_label(each), each.is_numeric))
    return next(search.keys(varied[:_MOST_CANDIDATES]), ())


@dataclass
class _Search:
    space: LocalWorkspace
    sample: TableSample
    count: int
    _distinct: dict[str, int] = field(default_factory=dict)

    def distinct(self, name: str) -> int:
        if name not in self._distinct:
            values = f"select distinct {sql.name(name)} from {self.sample.rows}"
            self._distinct[name] = self.space.value(f"select count(*) from ({values})")
        return self._distinct[name]

    def filled(self, name: str) -> int:
        return int(self.space.value(f"select count({sql.name(name)}) from {self.sample.rows}"))

    def keys(self, candidates: Sequence[Column]) -> Iterator[tuple[str, ...]]:
        scopes: list[tuple[str, ...]] = [(), (PARTITION,)] if self.sample.grain else [()]
        unique: list[set[str]] = []
        for size in range(_MOST_PARTS + 1):
            for parts in combinations(candidates, size):
                for names in ((*scope, *(part.name for part in parts)) for scope in scopes):
                    if names and not any(each <= set(names) for each in unique) and self._is_unique(names, parts):
                        unique.append(set(names))
                        if self._is_no_accident(names, parts):
                            yield names

    def _is_unique(self, names: tuple[str, ...], parts: Sequence[Column]) -> bool:
        cells, rows = math.prod(map(self.distinct, names)), self.sample.rows
        may_be_measure = any(part.is_numeric and not _is_label(part) for part in parts)
        if cells < self.count or (may_be_measure and self.count < _FULL_GRID * cells):
            return False
        first = f"(from {rows} limit {_FIRST_ROWS})"
        return not repeats(self.space, first, names) and not repeats(self.space, rows, names)

    def _is_no_accident(self, names: tuple[str, ...], parts: Sequence[Column]) -> bool:
        """Each part has to tell apart more of the rows that agree in the others than values dealt at random would."""
        rows, pairs = self.sample.rows, math.comb(self.count, 2)
        if names == (PARTITION,):
            return self.count > 2 * _REPEATS_BY_CHANCE
        if len(names) == 1:
            name = sql.name(names[0])
            if self.filled(names[0]) < self.count or parts[0].type != "DATE":
                return _words(names[0])[-1] == "code" and self.filled(names[0]) == self.count
            days = self.space.value(f"select date_diff('day', min({name}), max({name})) + 1 from {rows}")
            return bool(days and pairs / days >= _REPEATS_BY_CHANCE)
        return all(
            repeats(self.space, rows, [other for other in names if other != name]) * repeats(self.space, rows, [name])
            >= _REPEATS_BY_CHANCE * pairs
            for name in names
        )
