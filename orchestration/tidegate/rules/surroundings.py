"""What rules look at besides the rows under judgement. Pure: it names stored files, and reads none."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from tidegate import digests
from tidegate.ledger.records import Batch, Version
from tidegate.project.partitions import Grain
from tidegate.project.rules import Drift, Unique
from tidegate.project.tables import Load, Table


@dataclass(frozen=True)
class Part:
    """The stored rows of one batch or one version, and what to call them in a message."""

    partition: str
    rows: str
    name: str


@dataclass(frozen=True)
class Surroundings:
    # Other parts of the same partition.
    siblings: tuple[Part, ...] = ()
    # By rule: the parts that may not hold the same key.
    peers: Mapping[str, tuple[Part, ...]] = field(default_factory=dict)
    # By rule: the files of each partition in its baseline.
    baselines: Mapping[str, Mapping[str, tuple[str, ...]]] = field(default_factory=dict)
    tables: Mapping[str, tuple[Table, tuple[str, ...]]] = field(default_factory=dict)

    @property
    def digest(self) -> str:
        return digests.of(
            [part.rows for part in self.siblings],
            {rule: [part.rows for part in parts] for rule, parts in self.peers.items()},
            self.baselines,
            {name: (table.digest, files) for name, (table, files) in self.tables.items()},
        )


def surround(
    table: Table, partition: str, others: Sequence[Part], whole: Callable[[str], tuple[Table, tuple[str, ...]]]
) -> Surroundings:
    """`others` is the rest of the table, in time order. `whole` gives any table with its files."""
    siblings = tuple(part for part in others if part.partition == partition)
    peers, baselines = {}, {}
    for rule in table.rules:
        if isinstance(rule.test, Unique) and rule.test.whole_table:
            within_partition = table.load is Load.SNAPSHOT or table.partition_column in rule.test.columns
            peers[rule.id] = siblings if within_partition else tuple(others)
        elif isinstance(rule.test, Drift):
            baselines[rule.id] = _baseline(rule.test, table, partition, others)
    named = sorted({name for rule in table.rules for name in rule.other_tables})
    return Surroundings(siblings if baselines else (), peers, baselines, {name: whole(name) for name in named})


def _baseline(drift: Drift, table: Table, partition: str, others: Sequence[Part]) -> dict[str, tuple[str, ...]]:
    grain = table.grain or Grain.DAY

    def place_in_week(key: str) -> tuple[int, int]:
        return grain.start(key).weekday(), grain.start(key).hour

    chosen: dict[str, tuple[str, ...]] = {}
    for part in reversed(others):
        if part.partition >= partition or (
            drift.by_weekday and place_in_week(part.partition) != place_in_week(partition)
        ):
            continue
        if part.partition not in chosen and len(chosen) == drift.baseline:
            break
        chosen[part.partition] = (part.rows, *chosen.get(part.partition, ()))
    return chosen


def current_batches(table: Table, accepted: Sequence[Batch]) -> list[Batch]:
    """Return the batches that make up a feed's whole table."""
    if table.load is not Load.SNAPSHOT:
        return list(accepted)
    return [batch for batch in accepted if batch.partition == accepted[-1].partition]


def files_of(holders: Iterable[Batch | Version]) -> tuple[str, ...]:
    return tuple(holder.rows for holder in holders if holder.rows)
