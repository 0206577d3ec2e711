"""The ledger's record of exports, erasures, the tasks that they leave, and legal holds."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from sqlalchemy import ColumnElement, Connection, select, update

from tidegate import clock
from tidegate.alerts import threads
from tidegate.alerts.notices import queue_notice
from tidegate.errors import Refusal, TidegateError
from tidegate.next_action import REASON, NextAction
from tidegate.storage.context import Context
from tidegate.storage.ledger.rows import add, records
from tidegate.storage.ledger.schema.alerts import notices
from tidegate.storage.ledger.schema.governance import legal_holds, requests, tasks
from tidegate.storage.records import incidents, journal

# In the store. It has a note for each erasure that is not done, named by its token.
NOTES = ".erasing"


class RequestKind(StrEnum):
    EXPORT = "export"
    ERASURE = "erasure"


class RequestState(StrEnum):
    UNFINISHED = "unfinished"
    # Done, but for evidence under a legal hold.
    HELD = "held"
    DONE = "done"


@dataclass(frozen=True)
class PrivacyRequest:
    id: int
    kind: RequestKind
    feed: str
    column: str
    state: RequestState
    token: str
    actor: str
    reason: str
    at: datetime
    finished_at: datetime | None


@dataclass(frozen=True)
class Task:
    place: str
    owner: str | None
    text: str
    id: int = 0
    request_id: int = 0
    done_at: datetime | None = None


@dataclass(frozen=True)
class LegalHold:
    incident_id: int
    reason: str
    actor: str
    placed_at: datetime


def find(tx: Connection, *conditions: ColumnElement[bool]) -> list[PrivacyRequest]:
    return records(PrivacyRequest, tx, select(requests).where(*conditions).order_by(requests.c.id))


def is_unfinished(context: Context) -> bool:
    """Cheap enough for every run to ask."""
    if not (kept := set(context.store.notes(NOTES))):
        return False
    with context.ledger.read() as tx:
        return bool(kept - {request.token for request in find(tx, requests.c.state == RequestState.HELD)})


def begin(
    tx: Connection,
    context: Context,
    kind: RequestKind,
    feed: str,
    column: str,
    reason: str,
    token: str = "",
    check: str = "",
) -> PrivacyRequest:
    signed = {"actor": context.actor, "reason": reason, "at": clock.now(), "state": RequestState.UNFINISHED}
    number = add(tx, requests, kind=kind, feed=feed, column=column, token=token, key_check=check, **signed)
    return find(tx, requests.c.id == number)[0]


def end(
    tx: Connection, context: Context, request: PrivacyRequest, state: RequestState, left: Iterable[Task]
) -> PrivacyRequest:
    """Each owner is told of each task once. The notice says where, and never who."""
    known = {task.place for task in find_tasks(tx, tasks.c.request_id == request.id)}
    for task in {task.place: task for task in left if task.place not in known}.values():
        number = add(tx, tasks, request_id=request.id, place=task.place, owner=task.owner, text=task.text)
        lines = [
            task.text,
            f"Ask {request.actor} who the person is. "
            f"When the task is done: {NextAction('privacy done', number, reason=REASON)}",
        ]
        title = f"Privacy task {number}: {request.kind} {request.id} needs you for {task.place}"
        queue_notice(tx, context, f"privacy task {number}", task.owner, title, lines)
    finished = clock.now() if state is RequestState.DONE else None
    tx.execute(update(requests).where(requests.c.id == request.id).values(state=state, finished_at=finished))
    return find(tx, requests.c.id == request.id)[0]


def find_tasks(tx: Connection, *conditions: ColumnElement[bool]) -> list[Task]:
    return records(Task, tx, select(tasks).where(*conditions).order_by(tasks.c.id))


def close_task(context: Context, number: int, reason: str) -> Task:
    reason = journal.required_reason(reason)
    with context.ledger.write() as tx:
        task = next((task for task in find_tasks(tx) if task.id == number), None)
        if task is None:
            raise TidegateError(f"There is no privacy task {number}. See: {NextAction('privacy list')}")
        if not task.done_at:
            tx.execute(update(tasks).where(tasks.c.id == number).values(done_at=clock.now()))
            journal.note(tx, context, "did a privacy task", f"task {number}", reason=reason)
            threads.resolve(tx, context, notices.c.key == f"privacy task {number}")
    return task


def holds(tx: Connection) -> list[LegalHold]:
    in_force = select(legal_holds).where(legal_holds.c.lifted_at.is_(None))
    return records(LegalHold, tx, in_force.order_by(legal_holds.c.id))


def place_hold(context: Context, incident: int, reason: str) -> None:
    reason = journal.required_reason(reason)
    with context.ledger.write() as tx:
        incidents.get(tx, incident)
        if all(hold.incident_id != incident for hold in holds(tx)):
            add(tx, legal_holds, incident_id=incident, reason=reason, actor=context.actor, placed_at=clock.now())
            journal.note(tx, context, "placed a legal hold", f"incident {incident}", reason=reason)


def lift_hold(context: Context, incident: int, reason: str) -> None:
    reason = journal.required_reason(reason)
    with context.ledger.write() as tx:
        if all(hold.incident_id != incident for hold in holds(tx)):
            raise Refusal(f"Incident {incident} is under no legal hold. See: {NextAction('privacy list')}")
        in_force = legal_holds.c.incident_id == incident, legal_holds.c.lifted_at.is_(None)
        tx.execute(update(legal_holds).where(*in_force).values(lifted_at=clock.now()))
        tx.execute(update(requests).where(requests.c.state == RequestState.HELD).values(state=RequestState.UNFINISHED))
        journal.note(tx, context, "lifted a legal hold", f"incident {incident}", reason=reason)
