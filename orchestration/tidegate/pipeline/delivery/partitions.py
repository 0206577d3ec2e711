"""Which version of each partition a copy gets. Pure: it works on a history that was read already."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from tidegate.storage.ledger.types import Change, Label, Published


class CopyPartition(NamedTuple):
    """One partition of a copy. Without a version, its rows are left out and only its label is there."""

    partition: str
    version_id: int | None
    label: Label
    reason: str
    release: int


@dataclass(frozen=True)
class ReleaseHistory:
    """One product's changes, oldest first, and which releases were rollbacks or withdrawals."""

    changes: Sequence[Change]
    rollbacks: Collection[int]

    def in_force(self, through: int | None = None) -> dict[str, list[Change]]:
        """Return each partition's versions that no rollback has taken back, the published one last."""
        stacks: dict[str, list[Change]] = {}
        for change in self.changes:
            if through is None or change.release_id <= through:
                others = [each for each in self.spared(stacks, change) if each.version_id != change.version_id]
                stacks[change.partition] = [*others, change] if change.version_id else []
        return stacks

    def spared(self, stacks: Mapping[str, list[Change]], change: Change) -> list[Change]:
        stack = stacks.get(change.partition, [])
        if change.version_id is None:
            return []
        if change.release_id not in self.rollbacks:
            return stack
        ids = [each.version_id for each in stack]
        if change.version_id in ids:
            return stack[: ids.index(change.version_id) + 1]
        return [each for each in stack if (each.version_id or 0) < change.version_id]


def all_published(by_partition: Mapping[str, Published]) -> list[CopyPartition]:
    return [CopyPartition(key, e.version.id, e.label, e.label_reason, e.release) for key, e in by_partition.items()]


def last_unwarned(stack: Iterable[Change], cleared: Collection[int | None] = ()) -> Change | None:
    return next((each for each in reversed(list(stack)) if not each.warned or each.version_id in cleared), None)


def without_warned(
    by_partition: Mapping[str, Published], history: ReleaseHistory, cleared: Collection[int | None]
) -> list[CopyPartition]:
    """`cleared` are versions that were released with a warning, and that the copy got once it was lifted."""
    stacks, copy_partitions = history.in_force(), []
    for copy_partition in all_published(by_partition):
        why = f"release {copy_partition.release} is provisional here, and this copy has not opted in"
        if not by_partition[copy_partition.partition].warned:
            copy_partitions.append(copy_partition)
        elif not (kept := last_unwarned(stacks.get(copy_partition.partition, ()), cleared)):
            copy_partitions.append(
                copy_partition._replace(version_id=None, label=Label.STALE, reason=f"left out: {why}")
            )
        elif kept.version_id == copy_partition.version_id:
            # The warning came after the rows did.
            copy_partitions.append(copy_partition)
        else:
            copy_partitions.append(
                CopyPartition(copy_partition.partition, kept.version_id, Label.STALE, why, kept.release_id)
            )
    return copy_partitions


def while_held(
    holding: Sequence[CopyPartition],
    since: int,
    by_partition: Mapping[str, Published],
    history: ReleaseHistory,
    provisional: bool,
) -> list[CopyPartition]:
    """A copy on hold keeps what it got in release `since`. Only rollbacks, withdrawals and labels reach it."""
    kept = {copy_partition.partition: copy_partition for copy_partition in holding if copy_partition.release}
    before = cache(history.in_force)
    for change in history.changes:
        own = kept.get(change.partition)
        if own is None or change.release_id <= max(since, own.release) or change.release_id not in history.rollbacks:
            continue
        spared = history.spared(before(change.release_id - 1), change)
        if own.version_id is None or any(each.version_id == own.version_id for each in spared):
            continue
        if earlier := next(reversed(spared), None) if provisional else last_unwarned(spared):
            kept[own.partition] = CopyPartition(own.partition, earlier.version_id, earlier.label, "", change.release_id)
        else:
            del kept[own.partition]
    current = {
        (copy_partition.partition, copy_partition.version_id): copy_partition
        for copy_partition in all_published(by_partition)
    }
    return [current.get((each.partition, each.version_id)) or _outdated(each, by_partition) for each in kept.values()]


def _outdated(copy_partition: CopyPartition, by_partition: Mapping[str, Published]) -> CopyPartition:
    if copy_partition.version_id is None and copy_partition.partition not in by_partition:
        return copy_partition
    return copy_partition._replace(label=Label.STALE, reason="other rows are published here, and this copy is on hold")
