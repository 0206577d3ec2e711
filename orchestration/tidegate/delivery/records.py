"""What the ledger says of each target's deliveries."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection, select

from tidegate.delivery.choosing import Portion
from tidegate.ledger.records import Label
from tidegate.ledger.remembering import remembered
from tidegate.ledger.rows import records
from tidegate.ledger.schema.copies import deliveries


class Stage(StrEnum):
    CLAIMED = "claimed"
    DONE = "done"
    OVERTAKEN = "overtaken"
    # Before the swap, which leaves the target as it was, and in it.
    FAILED = "failed"
    BROKEN = "broken"


@dataclass(frozen=True)
class Attempt:
    id: int
    content: str
    rows: str
    state: Stage
    release_id: int
    portions: list[list[Any]]
    provisional: bool
    finished_at: datetime | None
    error: str | None
    hook_due: bool
    hook_taken_until: int | None
    hook_error: str | None

    @property
    def holding(self) -> list[Portion]:
        return [
            Portion(key, version, Label(label), why, release) for key, version, label, why, release in self.portions
        ]


@remembered
def last_attempt(tx: Connection, copy: str, *stages: Stage) -> Attempt | None:
    own = select(deliveries).where(deliveries.c.copy == copy, deliveries.c.state.in_(stages or list(Stage)))
    return next(iter(records(Attempt, tx, own.order_by(deliveries.c.id.desc()).limit(1))), None)
