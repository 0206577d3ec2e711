"""How far the figures were off: the sums of the bad versions against those of their correction."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import astuple, dataclass
from decimal import Decimal

from tidegate import prose, sql
from tidegate.engines.local.workspace import LocalWorkspace, open_workspace
from tidegate.engines.relations import stored_rows
from tidegate.grouping import grouped
from tidegate.incidents.facts.case import Case
from tidegate.project.contracts.copies import Copy
from tidegate.project.contracts.tables import Table
from tidegate.quality.lineage.totals.kinds import figures_of, leading, summed_columns
from tidegate.quality.lineage.totals.names import Measure
from tidegate.quality.lineage.totals.sums import Sum, summing
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Version
from tidegate.storage.records import versions
from tidegate.storage.records.incidents import Incident, Topic

ROWS = "rows"


@dataclass(frozen=True)
class FigureError:
    """One column's sum, or its mean if it does not add up, or the number of rows."""

    product: str
    partition: str
    column: str
    bad: Decimal
    right: Decimal
    # Of a mean: how many values are behind each.
    bad_count: int | None = None
    right_count: int | None = None

    @property
    def is_mean(self) -> bool:
        return self.bad_count is not None

    @property
    def sums(self) -> list[Sum]:
        sides = (self.bad, self.bad_count), (self.right, self.right_count)
        return [Sum(value) if count is None else Sum(value * count, count) for value, count in sides]

    @property
    def name(self) -> str:
        return f"the mean of {self.column}" if self.is_mean else self.column

    @property
    def error(self) -> Decimal:
        return self.bad - self.right

    @property
    def percent(self) -> Decimal | None:
        """Of the right figure."""
        return abs(self.error / self.right) * 100 if self.right else None

    @property
    def is_negligible(self) -> bool:
        """Its share would read 0.00%."""
        return self.percent is not None and not round(self.percent, 2)

    def worded(self, unit: str = "") -> str:
        share = "" if self.percent is None or self.is_negligible else f" ({self.percent:.2f}%)"
        way = "overstated" if self.error > 0 else "understated"
        error, bad, right = (prose.amount(number, unit) for number in (abs(self.error), self.bad, self.right))
        return f"{self.name} was {way} by {error}{share}: {bad}, where {right} is right"


def totalled(offsets: Iterable[FigureError]) -> list[FigureError]:
    """Take the partitions together, and leave out what was not off."""
    found = []
    for (product, column), own in grouped(offsets, lambda each: (each.product, each.column)).items():
        bad, right = (sum((each.sums[side] for each in own), Sum()) for side in (0, 1))
        found.append(_error(product, "", column, Measure.MEAN if own[0].is_mean else Measure.SUM, bad, right))
    return [each for each in found if each.error]


def ranked(incident: Incident, offsets: Sequence[FigureError]) -> list[FigureError]:
    """Return the totals that were off: first the incident's own figure, and sums before means."""
    totals = leading(totalled(offsets), lambda each: (each.column, each.bad, each.right))
    return sorted(
        totals,
        key=lambda e: (e.column != incident.figure, e.is_negligible, e.product != incident.subject, e.is_mean),
    )


def headline(case: Case, offsets: Sequence[FigureError]) -> FigureError | None:
    return next(iter(ranked(case.incident, offsets)), None)


def measure(
    context: Context, case: Case, only: Collection[int] | None = None, copy: Copy | None = None
) -> list[FigureError]:
    """Compare each partition's last bad version with what is published now; for a `copy`, in its rows and columns."""
    wrong = [bad for bad in case.reach.wrong if only is None or bad.version in only]
    last = {(b.product, b.partition): b.version for b in sorted(wrong, key=lambda bad: bad.published[-1].since)}
    with context.ledger.read() as tx:
        known = versions.by_id(tx, last.values())
    found = []
    measures = {name: figures_of(context, name) for name in {name for name, _ in last} & context.project.tables.keys()}
    with open_workspace(context.home.settings.memory_limit) as space:
        space.run(f"set TimeZone = {sql.text(context.project.calendar.timezone)}")
        for (product, partition), number in sorted(last.items()):
            table, now = context.project.tables.get(product), case.state.published.get(product, {}).get(partition)
            if table and now and now.version.id != number:
                own = copy if copy and copy.product == product else None
                how = measures[product]
                bad, right = (_sums(context, space, table, list(how), v, own) for v in (known[number], now.version))
                found += [_error(product, partition, c, how.get(c, Measure.SUM), bad[c], right[c]) for c in bad]
    return found


def store(context: Context, offsets: Sequence[FigureError]) -> str:
    rows = [[str(value) for value in astuple(each) if value is not None] for each in offsets]
    return context.store.put_json("evidence", rows)


def recorded(context: Context, case: Case) -> list[FigureError]:
    """Return what was measured when the data was last corrected."""
    measured = case.entries(Topic.MEASURED)
    rows = context.store.json(measured[-1].facts["offsets"]) if measured else []
    found = [FigureError(*row[:3], *map(Decimal, row[3:5]), *map(int, row[5:])) for row in rows]
    # Version 0.1 summed every number column.
    tables = [context.project.tables[name] for name in {each.product for each in found} & context.project.tables.keys()]
    unfit = {(t.name, name) for t in tables for name in set(t.column_names) - set(summed_columns(context, t.name))}
    return [each for each in found if each.is_mean or (each.product, each.column) not in unfit]


def _error(product: str, partition: str, column: str, how: Measure, bad: Sum, right: Sum) -> FigureError:
    counts = (bad.count, right.count) if how is Measure.MEAN else (None, None)
    return FigureError(product, partition, column, bad.figure(how), right.figure(how), *counts)


def _sums(
    context: Context, space: LocalWorkspace, table: Table, columns: Sequence[str], version: Version, copy: Copy | None
) -> dict[str, Sum]:
    chosen = [name for name in columns if not (copy and copy.columns) or name in copy.columns]
    rows = stored_rows(table, context.store.paths([version.rows] if version.rows else []))
    sums = ", ".join(["count(*), count(*)", *(summing(table.column(name)) for name in chosen)])
    values = space.row(f"select {sums} from {rows} where {(copy and copy.where) or 'true'}")
    return dict(zip([ROWS, *chosen], map(Sum, map(Decimal, values[::2]), values[1::2]), strict=True))
