"""Failures that leave no other trace in the ledger, such as a failed run. Whoever sees one end has to clear it."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, delete, select, update

from tidegate import clock
from tidegate.alerts.redaction import redacted
from tidegate.project.settings.routes import AlertKind
from tidegate.storage.context import Context
from tidegate.storage.ledger.rows import add_all, records
from tidegate.storage.ledger.schema.alerts import signals


@dataclass(frozen=True)
class Signal:
    kind: AlertKind
    # A job or an asset, with the check's name as `rule`.
    subject: str
    # What tells this failure from the last, such as a run's id.
    evidence: str = ""
    rule: str = ""
    partition: str = ""
    owner: str | None = None
    tier: int | None = None
    blocking: bool = False
    # Set once it is recorded.
    words: str = ""
    since: datetime | None = None

    @property
    def key(self) -> str:
        return ":".join((self.kind, self.subject, self.rule, self.partition))


def open_signals(tx: Connection) -> list[Signal]:
    return records(Signal, tx, select(signals).order_by(signals.c.since, signals.c.key))


def report(context: Context, signal: Signal, message: str, next_command: str) -> None:
    words = redacted(context.home, {"message": message, "next_command": next_command})
    values = {name: value for name, value in vars(signal).items() if name != "since"}
    values["words"] = context.store.put_json("evidence", words)
    with context.ledger.read() as tx:
        if tx.scalar(select(signals.c.key).filter_by(key=signal.key, **values)):
            return
    with context.ledger.write() as tx:
        if not tx.execute(update(signals).where(signals.c.key == signal.key).values(values)).rowcount:
            add_all(tx, signals, [values | {"key": signal.key, "since": clock.now()}])


def clear(context: Context, signal: Signal) -> None:
    own = signals.c.key == signal.key
    with context.ledger.read() as tx:
        if not tx.scalar(select(signals.c.key).where(own)):
            return
    with context.ledger.write() as tx:
        tx.execute(delete(signals).where(own))
