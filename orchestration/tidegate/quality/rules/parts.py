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

    def last_partition(self) -> str:
        return self.held[self.stop - 1].partition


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
        return self._split(partition, past=False)[0]

    def after(self, partition: str) -> "Parts":
        return self._split(partition, past=True)[1]

    def within(self, keys: KeyRange) -> "Parts":
        return self._split(keys.first, past=False)[1]._split(keys.last, past=True)[0]

    def _split(self, partition: str, *, past: bool) -> tuple["Parts", "Parts"]:
        """Cut just before the partition, or just `past` it."""
        every = self._stretches
        if (at := (bisect_right if past else bisect_left)(every, partition, key=_Stretch.last_partition)) == len(every):
            return self, Parts()
        place = (cut := every[at]).place(partition, past=past)
        head = (cut._replace(stop=place),) if place > cut.start else ()
        return Parts(every[:at] + head), Parts((cut._replace(start=place), *every[at + 1 :]))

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
