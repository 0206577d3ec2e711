"""How far the figures were off: the sums of the bad versions against those of their correction."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import astuple, dataclass
from decimal import Decimal

from tidegate import sql
from tidegate.engines.relations import stored_rows
from tidegate.engines.workspace import Workspace, open_workspace
from tidegate.incidents.facts.case import Case
from tidegate.project.contracts.copies import Copy
from tidegate.project.contracts.tables import Table
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Version
from tidegate.storage.records import versions
from tidegate.storage.records.incidents import Topic

ROWS = "rows"


@dataclass(frozen=True)
class FigureError:
    """One column's sum, or the number of rows."""

    product: str
    partition: str
    column: str
    bad: Decimal
    right: Decimal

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
        error, bad, right = (amount(number, unit) for number in (abs(self.error), self.bad, self.right))
        return f"{self.column} was {way} by {error}{share}: {bad}, where {right} is right"


def amount(number: Decimal, unit: str = "") -> str:
    """Round to two places, or to three significant digits where that is finer."""
    places = 0 if number == number.to_integral_value() else max(2, 2 - number.adjusted())
    whole, point, fraction = f"{number:,.{places}f}".partition(".")
    return f"{unit} {whole}{point}{fraction[:2]}{fraction[2:].rstrip('0')}".strip()


def totalled(offsets: Iterable[FigureError]) -> list[FigureError]:
    """Sum over the partitions, and leave out what was not off."""
    sums: dict[tuple[str, str], tuple[Decimal, Decimal]] = {}
    for each in offsets:
        bad, right = sums.get((each.product, each.column), (Decimal(), Decimal()))
        sums[each.product, each.column] = bad + each.bad, right + each.right
    return [FigureError(product, "", column, *pair) for (product, column), pair in sums.items() if pair[0] != pair[1]]


def headline(case: Case, offsets: Sequence[FigureError]) -> FigureError | None:
    """Return the total of the incident's own figure, or else of the one that was furthest off."""
    incident, totals = case.incident, totalled(offsets)
    named = [each for each in totals if each.column == incident.figure] or totals
    own = [each for each in named if each.product == incident.subject] or named
    return max(own, key=lambda each: each.percent or 0, default=None)


def measure(
    context: Context, case: Case, only: Collection[int] | None = None, copy: Copy | None = None
) -> list[FigureError]:
    """Compare each partition's last bad version with what is published now; for a `copy`, in its rows and columns."""
    wrong = [bad for bad in case.reach.wrong if only is None or bad.version in only]
    last = {(b.product, b.partition): b.version for b in sorted(wrong, key=lambda bad: bad.published[-1].since)}
    with context.ledger.read() as tx:
        known = versions.by_id(tx, last.values())
    found = []
    with open_workspace(context.home.settings.memory_limit) as space:
        space.run(f"set TimeZone = {sql.text(context.project.calendar.timezone)}")
        for (product, partition), number in sorted(last.items()):
            table, now = context.project.tables.get(product), case.state.published.get(product, {}).get(partition)
            if table and now and now.version.id != number:
                own = copy if copy and copy.product == product else None
                bad, right = (_sums(context, space, table, version, own) for version in (known[number], now.version))
                found += [FigureError(product, partition, column, bad[column], right[column]) for column in bad]
    return found


def store(context: Context, offsets: Sequence[FigureError]) -> str:
    return context.store.put_json("evidence", [[str(value) for value in astuple(each)] for each in offsets])


def recorded(context: Context, case: Case) -> list[FigureError]:
    """Return what was measured when the data was last corrected."""
    measured = case.entries(Topic.MEASURED)
    rows = context.store.json(measured[-1].facts["offsets"]) if measured else []
    return [FigureError(*row[:3], *map(Decimal, row[3:])) for row in rows]


def _sums(context: Context, space: Workspace, table: Table, version: Version, copy: Copy | None) -> dict[str, Decimal]:
    chosen = (copy and copy.columns) or table.column_names
    figures = [c.name for c in table.columns if c.is_numeric and c.name in chosen and c.name not in table.key]
    rows = stored_rows(table, context.store.paths([version.rows] if version.rows else []))
    # A sum of floats depends on their order.
    exact = {name: "::decimal(38, 6)" if table.column(name).type == "DOUBLE" else "" for name in figures}
    sums = [f"coalesce(sum(try({sql.name(name)}{cast})), 0)" for name, cast in exact.items()]
    values = space.row(f"select {', '.join(['count(*)', *sums])} from {rows} where {(copy and copy.where) or 'true'}")
    return dict(zip([ROWS, *figures], map(Decimal, values), strict=True))
