"""Who holds which work, and until when. A lease is renewed while its holder lives, and anyone may take an ended one.

Clocks decide only when that may happen. Whether a write counts is decided inside its own transaction, by who holds the
work then, so a worker that wakes late changes nothing.
"""

import threading
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, delete, select, update

from tidegate import clock
from tidegate.errors import Refusal, TidegateError
from tidegate.next_action import NextAction
from tidegate.storage.context import Context
from tidegate.storage.ledger.database import Ledger
from tidegate.storage.ledger.rows import add_all, records
from tidegate.storage.ledger.schema.work import assignments, chunks

# Work that has killed this many runs would kill the next one too.
MOST_TAKEOVERS = 3
# Whoever asked has long since dealt with it in some other way.
_FORGOTTEN_AFTER_SECONDS = 24 * 3600


class TakenOver(Refusal):
    def __init__(self) -> None:
        super().__init__(
            f"This run was silent for longer than its lease, and another has its work. See: {NextAction('status')}"
        )


@dataclass(frozen=True)
class Assignment:
    id: str
    request: dict[str, Any]
    actor: str
    holder: str
    takeovers: int


@dataclass(frozen=True)
class Chunk:
    assignment: str
    key: str
    order: dict[str, Any]
    holder: str
    worker: str
    done: bool
    outcome: dict[str, Any]


def _now(tx: Connection) -> float:
    """Machines' clocks differ, and all of them share the server's."""
    if tx.dialect.name == "sqlite":
        return clock.machine_seconds()
    return float(tx.exec_driver_sql("select extract(epoch from clock_timestamp())").scalar_one())


def _seconds(context: Context) -> float:
    assert context.home.settings.workers
    return context.home.settings.workers.lease_seconds


def begin(context: Context, request: Mapping[str, Any]) -> Assignment:
    made = Assignment(uuid.uuid4().hex, dict(request), context.actor, context.run, 0)
    with context.ledger.write() as tx:
        _remove(tx, assignments.c.until < _now(tx) - _FORGOTTEN_AFTER_SECONDS)
        add_all(tx, assignments, [vars(made) | {"until": _now(tx) + _seconds(context)}])
    return made


def abandoned(tx: Connection) -> list[Assignment]:
    now = _now(tx)
    ended = assignments.c.until.between(now - _FORGOTTEN_AFTER_SECONDS, now)
    return records(Assignment, tx, select(assignments).where(ended).order_by(assignments.c.until))


def take_over(context: Context, number: str) -> Assignment | None:
    """Return it as its last holder left it, unless it has ended or has a live holder."""
    with context.ledger.write() as tx:
        found = next((each for each in abandoned(tx) if each.id == number), None)
        if found and found.takeovers >= MOST_TAKEOVERS:
            _remove(tx, assignments.c.id == number)
        elif found:
            mine = {"holder": context.run, "until": _now(tx) + _seconds(context), "takeovers": found.takeovers + 1}
            tx.execute(update(assignments).where(assignments.c.id == number).values(mine))
    return found


@contextmanager
def holding(context: Context, number: str) -> Iterator[None]:
    """However the work ends in a live process, it is over. Only silence leaves it to another."""
    mine = (assignments.c.id == number) & (assignments.c.holder == context.run)
    try:
        with _leased(context, assignments, mine):
            yield
    finally:
        # If the ledger is out of reach, the lease ends by itself.
        with suppress(TidegateError), context.ledger.write() as tx:
            _remove(tx, mine)


def check_held(tx: Connection, context: Context, number: str) -> None:
    if tx.scalar(select(assignments.c.holder).where(assignments.c.id == number)) != context.run:
        raise TakenOver


def _remove(tx: Connection, which: ColumnElement[bool]) -> None:
    tx.execute(delete(chunks).where(chunks.c.assignment.in_(select(assignments.c.id).where(which))))
    tx.execute(delete(assignments).where(which))


def offer(context: Context, number: str, orders: Mapping[str, dict[str, Any]]) -> None:
    """What an earlier holder offered under the same key stands, and may be done already."""
    own = chunks.c.assignment == number
    with context.ledger.write() as tx:
        tx.execute(delete(chunks).where(own, ~chunks.c.done, chunks.c.key.not_in(orders)))
        known: set[str] = set(tx.scalars(select(chunks.c.key).where(own)))
        blank = {"assignment": number, "holder": "", "worker": "", "until": 0, "done": False, "outcome": {}}
        rows = [{**blank, "key": key, "position": n, "order": order} for n, (key, order) in enumerate(orders.items())]
        add_all(tx, chunks, [row for row in rows if row["key"] not in known])


def done(tx: Connection, number: str) -> dict[str, Chunk]:
    found = records(Chunk, tx, select(chunks).where(chunks.c.assignment == number, chunks.c.done))
    return {chunk.key: chunk for chunk in found}


def _next_free(tx: Connection, number: str) -> Chunk | None:
    free = select(chunks).where(chunks.c.assignment == number, ~chunks.c.done, chunks.c.until < _now(tx))
    return next(iter(records(Chunk, tx, free.order_by(chunks.c.position).limit(1))), None)


@contextmanager
def claimed(context: Context, number: str, worker: str) -> Iterator[Chunk | None]:
    """Hold a chunk that nobody has, if there is one. Fill in its `outcome`, which is recorded on the way out."""
    with context.ledger.read() as tx:
        chunk = _next_free(tx, number)
    holder = uuid.uuid4().hex
    if chunk:
        with context.ledger.write() as tx:
            if chunk := _next_free(tx, number):
                this = update(chunks).where(chunks.c.assignment == number, chunks.c.key == chunk.key)
                tx.execute(this.values(holder=holder, worker=worker, until=_now(tx) + _seconds(context)))
    if chunk is None:
        yield None
        return
    mine = (chunks.c.assignment == number) & (chunks.c.holder == holder)
    try:
        with _leased(context, chunks, mine):
            yield chunk
            with context.ledger.write() as tx:
                tx.execute(update(chunks).where(mine).values(done=True, outcome=chunk.outcome))
    except Exception:
        with suppress(TidegateError), context.ledger.write() as tx:
            tx.execute(update(chunks).where(mine).values(holder="", until=0))
        raise


@contextmanager
def _leased(context: Context, table: Table, mine: ColumnElement[bool]) -> Iterator[None]:
    # A ledger of its own, so that the thread shares no guard.
    ledger, seconds, over = Ledger(context.home.ledger), _seconds(context), threading.Event()

    def renew() -> None:
        while not over.wait(seconds / 4):
            with suppress(TidegateError), ledger.write() as tx:
                tx.execute(update(table).where(mine).values(until=_now(tx) + seconds))

    def insist(tx: Connection) -> None:
        if not tx.execute(select(table.c.holder).where(mine)).first():
            raise TakenOver

    threading.Thread(target=renew, daemon=True).start()
    try:
        with context.ledger.guarded(inside=insist):
            yield
    finally:
        over.set()
