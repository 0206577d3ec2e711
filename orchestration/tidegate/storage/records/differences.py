"""How one partition's rows differ between two versions, in figures."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from decimal import Decimal
from typing import Any


@dataclass(frozen=True)
class Total:
    column: str
    before: Decimal
    after: Decimal


@dataclass(frozen=True)
class Difference:
    product: str
    partition: str
    # Versions. `before` is what readers last had, even if that was withdrawn since.
    before: int | None
    after: int | None
    rows_before: int
    rows_after: int
    # Keys, or rows where the contract has no key.
    added: int
    removed: int
    changed: int
    # Of each column that adds up.
    totals: tuple[Total, ...] = ()
    # The first differing keys can quote data, so they are in the store.
    samples: str | None = None

    @property
    def changes_rows(self) -> bool:
        return bool(self.added or self.removed or self.changed)


def summed(differences: Iterable[Difference]) -> list[Total]:
    """Add up each column over several partitions of one product."""
    sums: dict[str, Total] = {}
    for total in (total for difference in differences for total in difference.totals):
        known = sums.get(total.column)
        sums[total.column] = (
            Total(total.column, known.before + total.before, known.after + total.after) if known else total
        )
    return list(sums.values())


def to_json(differences: Iterable[Difference]) -> list[dict[str, Any]]:
    return [
        asdict(each) | {"totals": [[total.column, str(total.before), str(total.after)] for total in each.totals]}
        for each in differences
    ]


def from_json(stored: Iterable[dict[str, Any]]) -> tuple[Difference, ...]:
    return tuple(
        Difference(**each | {"totals": tuple(Total(name, Decimal(a), Decimal(b)) for name, a, b in each["totals"])})
        for each in stored
    )
