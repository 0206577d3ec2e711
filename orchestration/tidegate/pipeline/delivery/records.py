"""What the ledger says of each target's deliveries."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection, select

from tidegate.pipeline.delivery.partitions import CopyPartition
from tidegate.storage.ledger.query_cache import cached_query
from tidegate.storage.ledger.rows import records
from tidegate.storage.ledger.schema.copies import deliveries
from tidegate.storage.ledger.types import Label


class DeliveryState(StrEnum):
    CLAIMED = "claimed"
    DONE = "done"
    OVERTAKEN = "overtaken"
    # Before the swap, which leaves the target as it was, and in it.
    FAILED = "failed"
    BROKEN = "broken"


@dataclass(frozen=True)
class DeliveryAttempt:
    id: int
    content: str
    rows: str
    state: DeliveryState
    release_id: int
    portions: list[list[Any]]
    provisional: bool
    finished_at: datetime | None
    error: str | None
    hook_due: bool
    hook_taken_until: int | None
    hook_error: str | None

    @property
    def holding(self) -> list[CopyPartition]:
        return [CopyPartition(key, version, Label(label), *rest) for key, version, label, *rest in self.portions]


@cached_query
def last_attempt(tx: Connection, copy: str, *stages: DeliveryState) -> DeliveryAttempt | None:
    own = select(deliveries).where(deliveries.c.copy == copy, deliveries.c.state.in_(stages or list(DeliveryState)))
    return next(iter(records(DeliveryAttempt, tx, own.order_by(deliveries.c.id.desc()).limit(1))), None)
