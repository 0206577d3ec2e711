"""A copy with side effects keeps the rows that it has until a person decides whether to send it other ones."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from sqlalchemy import Connection, select

from tidegate.pipeline.delivery.partitions import CopyPartition
from tidegate.storage.ledger.query_cache import cached_query
from tidegate.storage.ledger.rows import records
from tidegate.storage.ledger.schema.copies import resends
from tidegate.storage.ledger.types import Label

# A partition, the version that the copy has and the release that gave it, and the version that is due there.
Swap = tuple[str, int, int, int | None]


class ResendChoice(StrEnum):
    PENDING = "pending"
    SEND = "send"
    KEEP = "keep"
    # Every row that the copy has stays as it is, so there is nothing to decide.
    HARMLESS = "harmless"
    # What was due changed before anybody decided.
    LAPSED = "lapsed"


@dataclass(frozen=True)
class Resend:
    id: int
    copy: str
    partition: str
    had: int
    had_release: int
    # Missing if the partition is taken back.
    due: int | None
    # How many of the copy's rows would change or go.
    rows: int
    choice: ResendChoice
    raised_at: datetime
    decided_at: datetime | None = None
    actor: str | None = None
    reason: str | None = None

    @property
    def swap(self) -> Swap:
        return self.partition, self.had, self.had_release, self.due


@cached_query
def of_copies(tx: Connection, copies: Collection[str]) -> list[Resend]:
    """Return the decisions that are pending or taken, oldest first."""
    asked = resends.c.choice.in_((ResendChoice.PENDING, ResendChoice.SEND, ResendChoice.KEEP))
    return records(Resend, tx, select(resends).where(resends.c.copy.in_(list(copies)), asked).order_by(resends.c.id))


def pending(tx: Connection, copies: Collection[str]) -> list[Resend]:
    return [each for each in of_copies(tx, copies) if each.choice is ResendChoice.PENDING]


def by_swap(tx: Connection, copy: str) -> dict[Swap, Resend]:
    own = select(resends).where(resends.c.copy == copy, resends.c.choice != ResendChoice.LAPSED)
    return {each.swap: each for each in records(Resend, tx, own)}


def swaps(holding: Sequence[CopyPartition], due: Sequence[CopyPartition]) -> list[Swap]:
    wanted = {each.partition: each.version_id for each in due}
    return [
        (had.partition, had.version_id, had.release, wanted.get(had.partition))
        for had in holding
        if had.version_id and had.version_id != wanted.get(had.partition)
    ]


def keeping(due: Sequence[CopyPartition], stopped: Mapping[Swap, ResendChoice]) -> list[CopyPartition]:
    copy_partitions = {each.partition: each for each in due}
    for (partition, had, release, coming), choice in stopped.items():
        label = Label.STALE if coming else Label.SUSPECT
        decided = "it was decided not to send that" if choice is ResendChoice.KEEP else "sending that awaits a decision"
        why = f"these rows were {'replaced' if coming else 'taken back'}, and {decided}"
        copy_partitions[partition] = CopyPartition(partition, had, label, why, release)
    return [copy_partitions[partition] for partition in sorted(copy_partitions)]
