"""Chooses the earlier loads that a batch or a version is held to. It names stored files, and reads none."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter

from tidegate import digests
from tidegate.project.contracts.tables import Load, Table
from tidegate.project.settings.monitors import Sensitivity
from tidegate.storage.ledger.types import Batch, Version
from tidegate.storage.records.allowances import Allowances
from tidegate.storage.records.answers import Answer, fingerprint
from tidegate.storage.store.files import EXPIRED

# How many earlier loads are looked at. Those of a whole table are larger, and seldom follow the week.
MOST_LOADS, MOST_WHOLE_LOADS = 56, 21
# Among so many partitions the loads that are alike are looked for, however long the feed is.
_MOST_PARTITIONS = 4 * MOST_LOADS
_PARTITION = attrgetter("partition")
Answers = Mapping[tuple[str, str], Answer]


@dataclass(frozen=True)
class StoredLoad:
    rows: str
    partition: str
    # What to call it in a message.
    name: str
    is_new_normal: bool = False
    # For a product: how many partitions it was built from.
    extent: int = 1


@dataclass(frozen=True)
class History:
    """All that a load's verdict depends on, besides its own rows."""

    # The table's under None, and that of each column that has its own.
    sensitivities: Mapping[str | None, Sensitivity]
    earlier: tuple[StoredLoad, ...] = ()
    # Each load holds the whole table, and not only new rows.
    whole: bool = False
    # It is known to be only a part of what a load usually is.
    is_part: bool = False
    # Those for the load's partition, by fingerprint.
    answers: Mapping[str, Answer] = field(default_factory=dict)

    @property
    def enforces(self) -> bool:
        return any(each.enforces for each in self.sensitivities.values())

    @property
    def digest(self) -> str:
        earlier = [(each.rows, each.is_new_normal) for each in self.earlier]
        return digests.of(list(self.sensitivities.items()), earlier, self.is_part, sorted(self.answers.items()))


def history_of(
    table: Table,
    partition: str,
    earlier: Sequence[Batch | Version],
    sensitivities: Mapping[str | None, Sensitivity],
    answers: Answers,
    allowances: Allowances,
    *,
    whole: bool,
    is_part: bool = False,
    extents: Mapping[int, int] | None = None,
) -> History:
    """`earlier` is in time order. A partition of which nothing is expected has no history, and is in none."""
    own = {mark: answer for (key, mark), answer in answers.items() if key == partition}
    chosen: list[StoredLoad] = []
    for load in reversed(() if allowances.excuses(table, partition) else earlier):
        answer = answers.get((load.partition, fingerprint(load)))
        # The next load of a whole table still holds the rows that were expected once.
        is_left_out = answer is Answer.FAULT or (answer is Answer.ONCE and not whole)
        if load.rows and load.rows != EXPIRED and not is_left_out and not allowances.excuses(table, load.partition):
            name = load.partition or f"{'batch' if isinstance(load, Batch) else 'version'} {load.id}"
            chosen.append(StoredLoad(load.rows, load.partition, name, bool(answer), (extents or {}).get(load.id, 1)))
        if len(chosen) > (MOST_WHOLE_LOADS if whole else MOST_LOADS):
            break
    return History(sensitivities, tuple(reversed(chosen)), whole, is_part, own)


def batches_before(table: Table, partition: str, name: str, held: Sequence[Batch]) -> tuple[list[Batch], bool, bool]:
    """Return the batches that one is like, whether each is a whole table, and whether this one is only a part.

    `held` are the feed's accepted batches in time order. Without partitions, they include those that were replaced.
    """
    if table.grain is None:
        if table.load is Load.SNAPSHOT:
            return list(held), True, False
        # A file that takes the place of another is that file's next state.
        replaced = [batch for batch in held if batch.name == name]
        return (replaced, True, False) if replaced else (list({b.name: b for b in held}.values()), False, False)
    start = end = bisect_right(held, partition, key=_PARTITION)
    for _ in range(_MOST_PARTITIONS):
        start = start and bisect_left(held, held[start - 1].partition, hi=start, key=_PARTITION)
    earlier = [batch for batch in held[start:end] if batch.name != name]
    partitions = {batch.partition for batch in earlier}
    if len(partitions) < len(earlier) or partition in partitions:
        # Where each region sends its own file, north is held to north.
        alike = [batch for batch in earlier if _without_digits(batch.name) == _without_digits(name)]
        earlier = alike if 2 * len(alike) >= len(partitions) else earlier
    keys = [batch.partition for batch in earlier[-MOST_LOADS:]]
    comes_alone = len({*keys, partition}) > len(keys)
    return earlier, table.load is Load.SNAPSHOT and comes_alone, partition in keys


def _without_digits(name: str) -> str:
    return re.sub(r"\d+", "", name)
