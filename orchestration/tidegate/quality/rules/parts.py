"""A table's stored files, kept so that judging each partition against the others takes no longer in a long table."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain
from operator import attrgetter
from typing import NamedTuple

from tidegate import digests
from tidegate.project.partitions import KeyRange

_PARTITION = attrgetter("partition")


@dataclass(frozen=True)
class Part:
    """The stored rows of one batch or one version, and what to call them in a message."""

    partition: str
    rows: str
    name: str


class _Stretch(NamedTuple):
    held: list[Part]
    # Running totals of the files' fingerprints, so that any stretch has its own in one subtraction.
    totals: list[int]
    start: int
    stop: int

    def place(self, partition: str, *, past: bool) -> int:
        return (bisect_right if past else bisect_left)(self.held, partition, self.start, self.stop, key=_PARTITION)


@dataclass(frozen=True, eq=False)
class Parts:
    """Parts in time order. Cutting and joining them copies nothing. They are equal if they have the same files."""

    _stretches: tuple[_Stretch, ...] = ()

    @staticmethod
    def of(parts: Iterable[Part]) -> "Parts":
        if not (held := sorted(parts, key=_PARTITION)):
            return Parts()
        totals = accumulate((int(digests.of(part.rows), 16) for part in held), initial=0)
        return Parts((_Stretch(held, list(totals), 0, len(held)),))

    def before(self, partition: str) -> "Parts":
        return self._only(each._replace(stop=each.place(partition, past=False)) for each in self._stretches)

    def after(self, partition: str) -> "Parts":
        return self._only(each._replace(start=each.place(partition, past=True)) for each in self._stretches)

    def within(self, keys: KeyRange) -> "Parts":
        return self._only(
            each._replace(start=each.place(keys.first, past=False), stop=each.place(keys.last, past=True))
            for each in self._stretches
        )

    @staticmethod
    def _only(stretches: Iterable[_Stretch]) -> "Parts":
        return Parts(tuple(each for each in stretches if each.start < each.stop))

    def __add__(self, later: "Parts") -> "Parts":
        return Parts(self._stretches + later._stretches)

    def __bool__(self) -> bool:
        return bool(self._stretches)

    def __iter__(self) -> Iterator[Part]:
        return chain.from_iterable(
            map(held.__getitem__, range(start, stop)) for held, _, start, stop in self._stretches
        )

    def __reversed__(self) -> Iterator[Part]:
        for held, _, start, stop in reversed(self._stretches):
            yield from map(held.__getitem__, reversed(range(start, stop)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Parts) and self.digest == other.digest

    def __hash__(self) -> int:
        return self.digest

    @property
    def digest(self) -> int:
        return sum(totals[stop] - totals[start] for _, totals, start, stop in self._stretches)


class Files(tuple[str, ...]):
    """A whole table's files, whose fingerprint is taken once."""

    @cached_property
    def digest(self) -> str:
        return digests.of(self)
