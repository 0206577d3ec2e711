"""Keeps Tidegate's own events in the ledger, and queues each for every transport."""

import json
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, select

from tidegate import digests
from tidegate.storage.context import Context
from tidegate.storage.ledger.rows import add
from tidegate.storage.ledger.schema import lineage
from tidegate.storage.records import outbox


def record(tx: Connection, context: Context, event: dict[str, Any]) -> None:
    digest = digests.of(event)
    # On a simulated clock, two steps of one Dagster run give the same START.
    if tx.scalar(select(lineage.events.c.id).where(lineage.events.c.digest == digest)):
        return
    at = datetime.fromisoformat(event["eventTime"])
    number = add(tx, lineage.events, digest=digest, at=at, body=json.dumps(event, sort_keys=True))
    for transport in context.home.settings.lineage.transports:
        outbox.queue(tx, outbox.OutboxTopic.LINEAGE, transport, {"event": number})


def is_open(tx: Connection, run: str) -> bool:
    return bool(tx.scalar(select(lineage.open_runs.c.run).where(lineage.open_runs.c.run == run)))
