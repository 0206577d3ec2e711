"""Error budgets: how many bad partitions a product's quality target allows in its window, and how many it has had."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

from sqlalchemy import Connection

from tidegate import prose
from tidegate.pipeline.service_levels.measuring import ServiceHistory
from tidegate.pipeline.service_levels.misses import read_history
from tidegate.project.contracts.tables import Table
from tidegate.storage.context import Context


@dataclass(frozen=True)
class Budget:
    product: str
    target: float
    window: int
    # The partitions in the window that were not right the first time.
    bad: tuple[str, ...]
    freezes: bool

    @property
    def allowed(self) -> Decimal:
        return (self.window * (100 - Decimal(str(self.target))) / 100).normalize()

    @property
    def used_percent(self) -> int | None:
        """None where the target allows nothing."""
        return round(100 * len(self.bad) / self.allowed) if self.allowed else None

    @property
    def is_spent(self) -> bool:
        return bool(self.bad) and len(self.bad) >= self.allowed

    def facts(self) -> dict[str, object]:
        return vars(self) | {"allowed": self.allowed, "used_percent": self.used_percent, "spent": self.is_spent}

    def __str__(self) -> str:
        percent = self.used_percent
        used = "has no error budget" if percent is None else f"has used {percent}% of its error budget"
        return (
            f"{self.product} {used}: {prose.count(len(self.bad), 'bad partition')}, where {self.target:g}% of "
            f"{self.window} allows {self.allowed:f}."
        )


def budget_of(table: Table, history: ServiceHistory, through: str | None = None) -> Budget:
    assert table.service.quality
    delivered = sorted(key for key in {*history.ready_at, *history.bad} if through is None or key <= through)
    bad = tuple(key for key in delivered[-table.service.window :] if key in history.bad)
    return Budget(table.name, table.service.quality, table.service.window, bad, table.service.freezes)


def read_budgets(tx: Connection, context: Context, names: Iterable[str] | None = None) -> list[Budget]:
    """Return those of the products that have a quality target."""
    tables = (context.project.tables[name] for name in (context.project.products if names is None else names))
    return [budget_of(table, read_history(tx, context, table.name)) for table in tables if table.service.quality]
