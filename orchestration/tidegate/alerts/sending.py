"""Sends queued notices: in order on each route, by one process at a time, and elsewhere if a route fails."""

from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from datetime import timedelta

from sqlalchemy import Connection, delete, select, update

from tidegate import clock
from tidegate.alerts import channels, links, routing
from tidegate.alerts.channels import SendError
from tidegate.alerts.messages import Message
from tidegate.alerts.notices import Notice, Send, SendState, find_notices, queue_sends
from tidegate.next_action import NextAction
from tidegate.storage.context import Context
from tidegate.storage.ledger.rows import add_all, records
from tidegate.storage.ledger.schema.alerts import dead_routes, notices, sends
from tidegate.storage.records import outbox
from tidegate.storage.records.outbox import OutboxMessage

_LEASE_SECONDS = 120
# After this long, no further message is begun on a route. The rest is left to the sensor or the next command.
_PATIENCE_SECONDS = 20
_MOST_AT_ONCE = 32
_DEAD_AFTER_ATTEMPTS = 3
_GIVE_UP_AFTER = timedelta(days=1)


@dataclass
class _Limit:
    # It runs from the first message on, so that a slow look at the ledger cannot keep everything from being sent.
    deadline: float | None = None


_limit: ContextVar[_Limit | None] = ContextVar("limit", default=None)


@dataclass(frozen=True)
class _Turn:
    message: OutboxMessage
    send: Send
    notice: Notice


@contextmanager
def time_limit() -> Iterator[None]:
    """Give all that is sent meanwhile the patience of one route, so that a sensor ends within its minute."""
    token = _limit.set(_Limit())
    try:
        yield
    finally:
        _limit.reset(token)


def send_due(context: Context) -> list[str]:
    """Return a line for each route that failed. Routes are served side by side, so a slow one holds up no other."""
    if context.home.settings.mode == "observe":
        return []
    lines, began, left_alone = list[str](), dict[str, float](), set[str]()
    under_way: dict[Future[str | None], _Turn] = {}
    with ThreadPoolExecutor(_MOST_AT_ONCE) as pool:
        while True:
            busy = {turn.send.route for turn in under_way.values()}
            for route in _due(context, left_alone | busy)[: _MOST_AT_ONCE - len(busy)]:
                if _is_within_the_limit() and (turn := _take(context, route)):
                    began.setdefault(route, clock.steady_seconds())
                    under_way[pool.submit(send_on, context, route, _read(context, turn))] = turn
            if not under_way:
                return list(dict.fromkeys(lines))
            for ended in wait(under_way, return_when=FIRST_COMPLETED).done:
                turn = under_way.pop(ended)
                lines += [failure] if (failure := _settle(context, turn, ended)) else []
                if failure or clock.steady_seconds() > began[turn.send.route] + _PATIENCE_SECONDS:
                    left_alone.add(turn.send.route)


def _is_within_the_limit() -> bool:
    if not (limit := _limit.get()):
        return True
    limit.deadline = limit.deadline or clock.steady_seconds() + _PATIENCE_SECONDS
    return clock.steady_seconds() <= limit.deadline


def _due(context: Context, left_out: set[str]) -> list[str]:
    _fall_back_from_behind(context)
    with context.ledger.read() as tx:
        waiting = dict.fromkeys(message.subject for message in outbox.pending(tx, outbox.OutboxTopic.NOTICE))
        return [route for route in waiting if route not in left_out and _next_on(tx, route)]


def _settle(context: Context, turn: _Turn, ended: Future[str | None]) -> str | None:
    try:
        receipt = ended.result()
    except SendError as error:
        with context.ledger.write() as tx:
            _record_failure(tx, context, turn, error)
        retry = "The message is not tried again" if _gives_up(turn.message, error) else "It stays queued"
        return f"Could not send to {turn.send.route}: {error}. {retry}. See: {NextAction('doctor')}"
    with context.ledger.write() as tx:
        outbox.settle(tx, [turn.message])
        outcome = {"sent_at": clock.now(), "receipt": receipt, "error": None, "taken_until": None}
        _change(tx, turn.send.id, state=SendState.SENT, **outcome)
        note_health(tx, turn.send.route, None)
    return None


def _read(context: Context, turn: _Turn) -> Message:
    notice, route = turn.notice, turn.send.route
    message = notice.read_message(context.store)
    posted = sends.c.route == route, sends.c.receipt.is_not(None), notices.c.alert_id == (notice.alert_id or 0)
    with context.ledger.read() as tx:
        receipt = tx.scalar(select(sends.c.receipt).join(notices).where(*posted).order_by(sends.c.id.desc()).limit(1))
        return links.with_link(tx, context, notice, replace(message, replaces=receipt or ""), route)


def send_on(context: Context, route: str, message: Message) -> str | None:
    settings = context.home.settings
    known = routing.all_routes(settings)
    if route not in known:
        raise SendError("the route is no longer in tidegate.yaml", final=True)
    return channels.send(known[route], message, settings.alerts)


def _next_on(tx: Connection, route: str) -> tuple[OutboxMessage, Send] | None:
    """Only the oldest may go, or a recovery could arrive before its alert."""
    message = next((each for each in outbox.pending(tx, outbox.OutboxTopic.NOTICE) if each.subject == route), None)
    if message is None:
        return None
    [send], now = records(Send, tx, select(sends).where(sends.c.id == message.payload["send"])), clock.now()
    taken = 0 < (send.taken_until or 0) - clock.machine_seconds() <= _LEASE_SECONDS
    tried = message.last_attempt_at
    due = not tried <= now < send.not_before if tried and send.not_before else message.is_due(now)
    return (message, send) if due and not taken else None


def _take(context: Context, route: str) -> _Turn | None:
    with context.ledger.write() as tx:
        if not (found := _next_on(tx, route)):
            return None
        message, send = found
        _change(tx, send.id, taken_until=int(clock.machine_seconds()) + _LEASE_SECONDS)
        return _Turn(message, send, find_notices(tx, notices.c.id == send.notice_id)[0])


def _gives_up(message: OutboxMessage, error: SendError) -> bool:
    tried_enough = message.attempts + 1 >= _DEAD_AFTER_ATTEMPTS
    return error.final or (tried_enough and clock.now() - message.queued_at > _GIVE_UP_AFTER)


def _record_failure(tx: Connection, context: Context, turn: _Turn, error: SendError) -> None:
    message, send, now = turn.message, turn.send, clock.now()
    given_up = _gives_up(message, error)
    outbox.settle(tx, [message], None if given_up else str(error))
    state = SendState.GIVEN_UP if given_up else SendState.QUEUED
    not_before = now + timedelta(seconds=error.retry_after) if error.retry_after else None
    _change(tx, send.id, state=state, error=str(error), not_before=not_before, taken_until=None)
    dead = given_up or message.attempts + 1 >= _DEAD_AFTER_ATTEMPTS
    if dead:
        note_health(tx, send.route, str(error))
    if dead or not error.passing:
        _fall_back(tx, context, turn.notice.id, send.route)


def _fall_back_from_behind(context: Context) -> None:
    """A notice that waits behind a failed one must not wait in silence for the route to come back."""
    with context.ledger.read() as tx:
        if not _stuck_behind(tx):
            return
    with context.ledger.write() as tx:
        for send, error in _stuck_behind(tx):
            _change(tx, send.id, error=error)
            _fall_back(tx, context, send.notice_id, send.route)


def _stuck_behind(tx: Connection) -> list[tuple[Send, str]]:
    messages = outbox.pending(tx, outbox.OutboxTopic.NOTICE)
    failing = {message.subject: message.last_error for message in messages if message.last_error}
    if not failing:
        return []
    queued = records(Send, tx, select(sends).filter_by(state=SendState.QUEUED).order_by(sends.c.id))
    dead: set[str] = set(tx.scalars(select(dead_routes.c.route)))
    down = dead | {send.route for send in queued if send.error and not send.not_before}
    return [(s, failing[s.route]) for s in queued if not s.error and s.route in down and s.route in failing]


def _fall_back(tx: Connection, context: Context, notice_id: int, failed: str) -> None:
    fallback = routing.fallback(context.home.settings)
    others = (routing.CONSOLE,) if not fallback or failed in fallback else fallback
    used: set[str] = set(tx.scalars(select(sends.c.route).where(sends.c.notice_id == notice_id)))
    queue_sends(tx, context, notice_id, (route for route in others if route not in used))


def note_health(tx: Connection, route: str, error: str | None) -> None:
    own = dead_routes.c.route == route
    if error is None:
        tx.execute(delete(dead_routes).where(own))
    elif not tx.execute(update(dead_routes).where(own).values(error=error)).rowcount:
        add_all(tx, dead_routes, [{"route": route, "error": error, "since": clock.now()}])


def _change(tx: Connection, send_id: int, **values: object) -> None:
    tx.execute(update(sends).where(sends.c.id == send_id).values(values))
