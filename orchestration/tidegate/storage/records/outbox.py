"""Work that a transaction promises and a later step carries out. A message stays until it is done."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection, select, update

from tidegate import clock
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.query_cache import cached_query
from tidegate.storage.ledger.rows import add, in_chunks, records

_outbox = schema.outbox
_LONGEST_WAIT = timedelta(hours=1)


class OutboxTopic(StrEnum):
    # What readers should see of the product that is the subject has changed.
    DELIVER = "deliver"
    # A lineage event has yet to reach the transport that is the subject.
    LINEAGE = "lineage"
    # A notice has yet to go out on the route that is the subject.
    NOTICE = "notice"


@dataclass(frozen=True)
class OutboxMessage:
    id: int
    topic: OutboxTopic
    subject: str
    payload: dict[str, Any]
    queued_at: datetime
    attempts: int
    last_attempt_at: datetime | None
    last_error: str | None

    def is_due(self, now: datetime) -> bool:
        """Sensors wait twice as long after each failure. A clock that stepped back does not make them wait longer."""
        if self.last_attempt_at is None:
            return True
        wait = min(timedelta(seconds=15 * 2 ** min(self.attempts, 10)), _LONGEST_WAIT)
        return not self.last_attempt_at <= now < self.last_attempt_at + wait


def queue(tx: Connection, topic: OutboxTopic, subject: str, payload: dict[str, Any] | None = None) -> None:
    add(tx, _outbox, topic=topic, subject=subject, payload=payload or {}, queued_at=clock.now(), attempts=0)


@cached_query
def pending(tx: Connection, topic: OutboxTopic) -> list[OutboxMessage]:
    waiting = select(_outbox).where(_outbox.c.done_at.is_(None), _outbox.c.topic == topic)
    return records(OutboxMessage, tx, waiting.order_by(_outbox.c.id))


def settle(tx: Connection, messages: Iterable[OutboxMessage], error: str | None = None) -> None:
    """Record one attempt: the last, unless it met an error."""
    now = clock.now()
    outcome: dict[str, Any] = {"last_error": error} if error else {"done_at": now}
    for chunk in in_chunks([message.id for message in messages]):
        attempt = update(_outbox).where(_outbox.c.id.in_(chunk))
        tx.execute(attempt.values(attempts=_outbox.c.attempts + 1, last_attempt_at=now, **outcome))
