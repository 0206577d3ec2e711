"""What rules look at besides the rows under judgement. Pure: it names stored files, and reads none."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby, islice
from typing import TYPE_CHECKING

from tidegate import digests
from tidegate.project.contracts.rules import Drift, Unique
from tidegate.project.contracts.tables import Load, Table
from tidegate.project.partitions import Grain, KeyRange
from tidegate.quality.rules.parts import Files, Part, Parts
from tidegate.storage.ledger.types import Batch, Version

if TYPE_CHECKING:
    from tidegate.storage.records.allowances import Allowances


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
    siblings: Parts = field(default_factory=Parts)
    # By rule: the parts that may not hold the same key.
    peers: Mapping[str, Parts] = field(default_factory=dict)
    baselines: Mapping[str, Baseline] = field(default_factory=dict)
    tables: Mapping[str, tuple[Table, Files]] = field(default_factory=dict)

    @cached_property
    def digest(self) -> str:
        return digests.of(
            self.siblings.digest,
            {rule: parts.digest for rule, parts in self.peers.items()},
            {rule: vars(baseline) for rule, baseline in self.baselines.items()},
            {name: (table.digest, files.digest) for name, (table, files) in self.tables.items()},
        )


def rule_context_for(
    table: Table, partition: str, others: Parts, whole: Callable[[str], tuple[Table, Files]], allowances: "Allowances"
) -> RuleContext:
    """`others` is the rest of the table. `whole` gives any table with its files."""
    baselines = {
        rule.id: _baseline(rule.id, rule.test, table, partition, others, allowances)
        for rule in table.rules
        if isinstance(rule.test, Drift)
    }
    siblings = others.within(KeyRange(partition, partition)) if baselines else Parts()
    named = sorted({name for rule in table.rules for name in rule.other_tables})
    return RuleContext(siblings, peers_of(table, partition, others), baselines, {name: whole(name) for name in named})


def peers_of(table: Table, partition: str, others: Parts) -> dict[str, Parts]:
    own, is_snapshot = KeyRange(partition, partition), table.load is Load.SNAPSHOT
    return {
        rule.id: others.within(own) if is_snapshot or table.partition_column in rule.test.columns else others
        for rule in table.rules
        if isinstance(rule.test, Unique) and rule.test.whole_table
    }


def _baseline(
    rule: str, drift: Drift, table: Table, partition: str, others: Parts, allowances: "Allowances"
) -> Baseline:
    grain, since = table.grain or Grain.DAY, allowances.last_shift(table, rule, partition)
    if allowances.excuses(table, partition):
        return Baseline({}, excused=True)

    def place_in_week(key: str) -> tuple[int, int] | None:
        return (grain.start(key).weekday(), grain.start(key).hour) if drift.by_weekday else None

    def alike(parts: Iterable[Part]) -> Iterator[tuple[str, tuple[str, ...]]]:
        for key, own in groupby(parts, lambda part: part.partition):
            if place_in_week(key) == place_in_week(partition) and not allowances.excuses(table, key):
                yield key, tuple(part.rows for part in own)

    earlier, pinned = others.within(KeyRange(since)).before(partition), {}
    if drift.pinned and partition > drift.pinned[1]:
        # After an accepted shift the old period would breach for ever, so the new level's first partitions stand in.
        has_shifted = since > drift.pinned[0]
        chosen = (
            islice(alike(earlier), drift.baseline) if has_shifted else alike(earlier.within(KeyRange(*drift.pinned)))
        )
        pinned = dict(chosen)
    recent = sorted(islice(alike(reversed(earlier)), drift.baseline))
    return Baseline({key: files[::-1] for key, files in recent}, pinned)


def current_batches(table: Table, accepted: Sequence[Batch]) -> list[Batch]:
    """Return the batches that make up a feed's whole table."""
    if table.load is not Load.SNAPSHOT:
        return list(accepted)
    return [batch for batch in accepted if batch.partition == accepted[-1].partition]


def files_of(holders: Iterable[Batch | Version]) -> Files:
    return Files(holder.rows for holder in holders if holder.rows)
