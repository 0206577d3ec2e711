"""The append-only record of who did what, and why."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, select

from tidegate import clock, prose
from tidegate.errors import TidegateError
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.rows import add_all, records
from tidegate.storage.ledger.types import Batch, Event
from tidegate.storage.records import audit_log
from tidegate.storage.records.audit_log import Deed


class Note(NamedTuple):
    kind: str
    subject: str
    partition: str = ""
    reason: str = ""
    batch_id: int | None = None
    rows: int | None = None


def note(
    tx: Connection,
    context: Context,
    kind: str,
    subject: str,
    *,
    partition: str = "",
    reason: str = "",
    batch_id: int | None = None,
    rows: int | None = None,
) -> None:
    note_all(tx, context, [Note(kind, subject, partition, reason, batch_id, rows)])


def note_all(tx: Connection, context: Context, notes: Sequence[Note]) -> None:
    known, signed = set(context.project.tables), {"at": clock.now(), "actor": context.actor, "run": context.run}
    deeds = (Deed(n.kind, prose.subject(n.subject, n.partition), n.reason, {n.subject} & known, n.rows) for n in notes)
    audit_log.append_all(tx, context, deeds)
    add_all(tx, schema.events, [signed | {k: v for k, v in each._asdict().items() if k != "rows"} for each in notes])


def note_batch(tx: Connection, context: Context, kind: str, batch: Batch, reason: str = "") -> None:
    note(
        tx, context, kind, batch.feed, partition=batch.partition, reason=reason, batch_id=batch.id, rows=batch.row_count
    )


def events(tx: Connection, *conditions: ColumnElement[bool]) -> list[Event]:
    return records(Event, tx, select(schema.events).where(*conditions).order_by(schema.events.c.id))


def required_reason(reason: str) -> str:
    if not reason.strip():
        raise TidegateError("The reason is empty. Say why: it is what the next person on call will read.")
    return reason.strip()
