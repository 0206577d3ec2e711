"""What rules look at besides the rows under judgement. Pure: it names stored files, and reads none."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING

from tidegate import digests
from tidegate.project.contracts.rules import Drift, Unique
from tidegate.project.contracts.tables import Load, Table
from tidegate.project.partitions import Grain, KeyRange
from tidegate.storage.ledger.types import Batch, Version

if TYPE_CHECKING:
    from tidegate.storage.records.allowances import Allowances


@dataclass(frozen=True)
class Part:
    """The stored rows of one batch or one version, and what to call them in a message."""

    partition: str
    rows: str
    name: str


# The files of each of some partitions.
Partitions = Mapping[str, tuple[str, ...]]


@dataclass(frozen=True)
class Baseline:
    recent: Partitions
    pinned: Partitions = field(default_factory=dict)
    # Nothing was expected of this partition, so there is nothing to hold it to.
    excused: bool = False


@dataclass(frozen=True)
class RuleContext:
    """A rule whose needs are missing here is skipped."""

    # Other parts of the same partition.
    siblings: tuple[Part, ...] = ()
    # By rule: the parts that may not hold the same key.
    peers: Mapping[str, tuple[Part, ...]] = field(default_factory=dict)
    baselines: Mapping[str, Baseline] = field(default_factory=dict)
    tables: Mapping[str, tuple[Table, tuple[str, ...]]] = field(default_factory=dict)

    @property
    def digest(self) -> str:
        return digests.of(
            [part.rows for part in self.siblings],
            {rule: [part.rows for part in parts] for rule, parts in self.peers.items()},
            {rule: asdict(baseline) for rule, baseline in self.baselines.items()},
            {name: (table.digest, files) for name, (table, files) in self.tables.items()},
        )


def rule_context_for(
    table: Table,
    partition: str,
    others: Sequence[Part],
    whole: Callable[[str], tuple[Table, tuple[str, ...]]],
    allowances: "Allowances",
) -> RuleContext:
    """`others` is the rest of the table, in time order. `whole` gives any table with its files."""
    siblings = tuple(part for part in others if part.partition == partition)
    baselines = {
        rule.id: _baseline(rule.id, rule.test, table, partition, others, allowances)
        for rule in table.rules
        if isinstance(rule.test, Drift)
    }
    named = sorted({name for rule in table.rules for name in rule.other_tables})
    tables = {name: whole(name) for name in named}
    return RuleContext(siblings if baselines else (), peers_of(table, partition, others), baselines, tables)


def peers_of(table: Table, partition: str, others: Sequence[Part]) -> dict[str, tuple[Part, ...]]:
    siblings = tuple(part for part in others if part.partition == partition)
    is_snapshot = table.load is Load.SNAPSHOT
    return {
        rule.id: siblings if is_snapshot or table.partition_column in rule.test.columns else tuple(others)
        for rule in table.rules
        if isinstance(rule.test, Unique) and rule.test.whole_table
    }


def _baseline(
    rule: str, drift: Drift, table: Table, partition: str, others: Sequence[Part], allowances: "Allowances"
) -> Baseline:
    grain, since = table.grain or Grain.DAY, allowances.last_shift(table, rule, partition)
    if allowances.excuses(table, partition):
        return Baseline({}, excused=True)

    def place_in_week(key: str) -> tuple[int, int] | None:
        return (grain.start(key).weekday(), grain.start(key).hour) if drift.by_weekday else None

    earlier: dict[str, tuple[str, ...]] = {}
    for part in others:
        if since <= part.partition < partition and not allowances.excuses(table, part.partition):
            earlier[part.partition] = (*earlier.get(part.partition, ()), part.rows)
    keys = [key for key in earlier if place_in_week(key) == place_in_week(partition)]
    pinned: list[str] = []
    if drift.pinned and partition > drift.pinned[1]:
        # After an accepted shift the old period would breach for ever, so the new level's first partitions stand in.
        has_shifted = since > drift.pinned[0]
        pinned = keys[: drift.baseline] if has_shifted else [key for key in keys if key in KeyRange(*drift.pinned)]
    return Baseline({key: earlier[key] for key in keys[-drift.baseline :]}, {key: earlier[key] for key in pinned})


def current_batches(table: Table, accepted: Sequence[Batch]) -> list[Batch]:
    """Return the batches that make up a feed's whole table."""
    if table.load is not Load.SNAPSHOT:
        return list(accepted)
    return [batch for batch in accepted if batch.partition == accepted[-1].partition]


def files_of(holders: Iterable[Batch | Version]) -> tuple[str, ...]:
    return tuple(holder.rows for holder in holders if holder.rows)
