"""Cost: the compute time that was measured, the bytes that are stored, and their prices if there are any."""

from bisect import bisect_right
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import accumulate

from sqlalchemy import Connection, select

from tidegate import prose
from tidegate.project.settings.site import CostSettings
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.rows import rows_among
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

    def dearest_first(self, tables: Collection[str]) -> list[str]:
        return sorted(tables, key=lambda name: (-self.now.seconds.get(name, 0), -self.now.stored.get(name, 0)))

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


@dataclass
class StoredBytes:
    """Each file of rows or original bytes counts once, for the table that had it first."""

    # By table: when each file came, and the bytes that it had before the first and after each.
    _growth: dict[str, tuple[list[datetime], list[int]]] = field(default_factory=dict)
    # A file never changes, so these hold for good. One that retention has removed has no size.
    _sizes: dict[str, int] = field(default_factory=dict)
    _owners: dict[str, str] = field(default_factory=dict)

    def without(self, tables: Collection[str]) -> "StoredBytes":
        """Forget these tables, which may have other files by now."""
        return replace(self, _growth={name: each for name, each in self._growth.copy().items() if name not in tables})

    def until(self, end: datetime | None) -> dict[str, int]:
        return {name: sums[bisect_right(times, end) if end else -1] for name, (times, sums) in self._growth.items()}

    def complete(self, tx: Connection, context: Context) -> None:
        lacking, landed, built = (
            sorted(context.project.tables.keys() - self._growth),
            schema.batches.c,
            schema.versions.c,
        )
        named = [
            *rows_among(tx, select(*landed["landed_at", "feed", "original", "rows", "rejected"]), landed.feed, lacking),
            *rows_among(tx, select(*built["built_at", "product", "rows", "adjusted"]), built.product, lacking),
        ]
        files: dict[str, dict[str, datetime]] = {name: {} for name in lacking}
        for since, name, *keys in sorted(named, key=lambda row: row[0]):
            stored = (each for key in keys if key for each in context.store.with_parts(key))
            for key in (key for key in stored if self._owners.setdefault(key, name) == name):
                files[name].setdefault(key, since)
        if new := [key for own in files.values() for key in own if key not in self._sizes]:
            self._sizes |= dict.fromkeys(new, 0) | context.store.sizes(new)
        self._growth = self._growth | {
            name: (list(own.values()), [0, *accumulate(map(self._sizes.__getitem__, own))])
            for name, own in files.items()
        }


def read_costs(tx: Connection, context: Context, now: datetime, stored: StoredBytes | None = None) -> Costs:
    settings = context.home.settings.site.cost
    period, files = timedelta(days=settings.days), stored or StoredBytes()
    files.complete(tx, context)

    def until(end: datetime) -> Spend:
        seconds: dict[str, float] = {}
        # A stage that served several tables is shared equally between them.
        for row in tx.execute(select(stages).where(stages.c.at > end - period, stages.c.at <= end)):
            share = row.seconds / (len(row.tables) or 1)
            for name in row.tables:
                seconds[name] = seconds.get(name, 0) + share
        return Spend(seconds, files.until(None if end == now else end))

    first = tx.scalar(select(stages.c.at).order_by(stages.c.at).limit(1))
    # A daily run that began on the first day of the earlier period has filled it.
    comparable = first is not None and first <= now - 2 * period + min(timedelta(days=1), period)
    return Costs(settings, until(now), until(now - period) if comparable else None)
