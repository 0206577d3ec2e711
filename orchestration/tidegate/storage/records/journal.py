"""The append-only record of who did what, and why."""

from sqlalchemy import ColumnElement, Connection, select

from tidegate import clock, prose
from tidegate.errors import TidegateError
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.rows import add, records
from tidegate.storage.ledger.types import Batch, Event
from tidegate.storage.records import audit_log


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
    tables = {subject} & context.project.tables.keys()
    audit_log.append(tx, context, kind, prose.subject(subject, partition), reason=reason, tables=tables, rows=rows)
    about = {"subject": subject, "partition": partition, "batch_id": batch_id}
    add(tx, schema.events, at=clock.now(), actor=context.actor, run=context.run, kind=kind, reason=reason, **about)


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
