"""Finds the release that moved a total, and the partitions that did. Pure."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from statistics import median_low
from typing import TypeVar

from tidegate.storage.ledger.types import Version

Item = TypeVar("Item")
# What a product held after a release, by partition.
Held = Mapping[str, Version]
# How many partitions give the usual figure, and how many changes give a table's usual growth.
_USUAL_OF, _FEWEST_CHANGES = 7, 3
# So many parts of a move are named, or fewer once they make up this share of it.
_MOST_NAMED, _MOST_OF_IT = 5, Decimal("0.8")


@dataclass(frozen=True)
class Pair:
    """A partition before and after. A new one is paired with a usual one from before it."""

    old: Version | None
    new: Version | None
    before: Decimal
    after: Decimal

    @property
    def partition(self) -> str:
        return next(each.partition for each in (self.new, self.old) if each)

    @property
    def usual(self) -> str | None:
        return self.old.partition if self.old and self.old.partition != self.partition else None

    @property
    def step(self) -> Decimal:
        return self.after - self.before


def pairs_between(
    before: Held, after: Held, figures: Mapping[int, Decimal], doubted: Collection[int] = ()
) -> list[Pair]:
    """`figures` are by version. Partitions that lack one are left out, and so is the very first unless `doubted`."""
    keys, found = [key for key in sorted(after) if after[key].id in figures], []
    for key in sorted(before.keys() | after.keys()):
        old, new = before.get(key), after.get(key)
        if old == new or any(each and each.id not in figures for each in (old, new)):
            continue
        if old is None and (earlier := [after[other] for other in keys[: keys.index(key)][-_USUAL_OF:]]):
            old = sorted(earlier, key=lambda each: figures[each.id])[(len(earlier) - 1) // 2]
        if old or before or (new and new.id in doubted):
            found.append(Pair(old, new, *(figures[each.id] if each else Decimal() for each in (old, new))))
    return found


def furthest(by_release: Mapping[int, Sequence[Pair]]) -> int | None:
    """Return the release that did most beyond the usual. A later one wins if it did half as much."""
    steps = {number: _step(pairs) for number, pairs in by_release.items() if pairs}
    is_whole = not any(pair.partition for pairs in by_release.values() for pair in pairs)
    growth = median_low(steps.values()) if is_whole and len(steps) >= _FEWEST_CHANGES else 0
    most = max((abs(step - growth) for step in steps.values()), default=0)
    return max((number for number, step in steps.items() if abs(step - growth) * 2 >= most), default=None)


def _step(pairs: Sequence[Pair]) -> Decimal:
    restated = sum((pair.step for pair in pairs if not pair.usual), Decimal())
    return max(restated, *(pair.step for pair in pairs), key=abs)


def largest(sizes: Mapping[Item, Decimal], always: Collection[Item] = ()) -> list[Item]:
    """Return the fewest items that make up most of the whole."""
    ranked, found = sorted(sizes, key=lambda item: (item not in always, -sizes[item])), list[Item]()
    whole = sum(sizes.values())
    for item in ranked[:_MOST_NAMED]:
        if not found or item in always or sum(sizes[each] for each in found) < whole * _MOST_OF_IT:
            found.append(item)
    return found
