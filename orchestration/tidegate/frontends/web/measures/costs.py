"""Cost: the compute time that was measured, the bytes that are stored, and their prices if there are any."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection, select

from tidegate import prose
from tidegate.project.settings.site import CostSettings
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.schema.stages import stages

_DAYS_IN_A_MONTH = 30


@dataclass(frozen=True)
class Spend:
    """By table: the seconds spent in a period, and the bytes stored at its end."""

    seconds: dict[str, float]
    stored: dict[str, int]


@dataclass(frozen=True)
class CostFigure:
    name: str
    now: float
    # Missing until the project has run for both periods, since a part of one is no measure.
    before: float | None

    @property
    def change_percent(self) -> float | None:
        return round(100 * (self.now - self.before) / self.before, 9) if self.before else None


@dataclass(frozen=True)
class Costs:
    settings: CostSettings
    now: Spend
    before: Spend | None

    def figures(self, tables: Collection[str]) -> list[CostFigure]:
        now, before = self._totals(self.now, tables), self._totals(self.before, tables) if self.before else {}
        return [CostFigure(name, value, before.get(name)) for name, value in now.items()]

    def has_risen(self, figure: CostFigure) -> bool:
        return (figure.change_percent or 0) > self.settings.warn_above_percent

    def warnings(self, tables: Collection[str]) -> Iterator[str]:
        period = prose.count(self.settings.days, "day")
        for figure in filter(self.has_risen, self.figures(tables)):
            yield f"{figure.name} rose by {figure.change_percent:.0f}% against the {period} before."

    def _totals(self, spend: Spend, tables: Collection[str]) -> dict[str, float]:
        prices = self.settings
        seconds, stored = (sum(by_table.get(name, 0) for name in tables) for by_table in (spend.seconds, spend.stored))
        totals = {"Compute time": seconds, "Storage": stored}
        if prices.compute_hour is not None or prices.gb_month is not None:
            storing = stored / 1e9 * (prices.gb_month or 0) * prices.days / _DAYS_IN_A_MONTH
            totals["Cost"] = seconds / 3600 * (prices.compute_hour or 0) + storing
        return totals


def read_costs(tx: Connection, context: Context, now: datetime) -> Costs:
    settings = context.home.settings.site.cost
    period, files = timedelta(days=settings.days), stored_files(tx, context)

    def until(end: datetime) -> Spend:
        seconds: dict[str, float] = {}
        # A stage that served several tables is shared equally between them.
        for row in tx.execute(select(stages).where(stages.c.at > end - period, stages.c.at <= end)):
            for name in row.tables:
                seconds[name] = seconds.get(name, 0) + row.seconds / len(row.tables)
        stored = Counter[str]()
        for name, since, size in files:
            stored[name] += size if since <= end or end == now else 0
        return Spend(seconds, stored)

    first = tx.scalar(select(stages.c.at).order_by(stages.c.at).limit(1))
    # A daily run that began on the first day of the earlier period has filled it.
    comparable = first is not None and first <= now - 2 * period + min(timedelta(days=1), period)
    return Costs(settings, until(now), until(now - period) if comparable else None)


def stored_files(tx: Connection, context: Context) -> list[tuple[str, datetime, int]]:
    """Return each file of rows or original bytes once: its table, when it came, and its size."""
    landed, built = schema.batches.c, schema.versions.c
    named = [
        *tx.execute(select(landed.landed_at, landed.feed, landed.original, landed.rows, landed.rejected)),
        *tx.execute(select(built.built_at, built.product, built.rows, built.adjusted)),
    ]
    found: dict[str, tuple[str, datetime, int]] = {}
    sizes = {each.key: each.size for each in context.store.listing()}
    for since, name, *keys in sorted(named, key=lambda row: row[0]):
        # Retention has removed some.
        found.update({key: (name, since, sizes[key]) for key in keys if key in sizes and key not in found})
    return list(found.values())
