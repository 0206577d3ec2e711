"""Sends queued notices: in order on each route, by one process at a time, and elsewhere if a route fails."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import Connection, delete, select, update

from tidegate import clock
from tidegate.alerts import channels, routing
from tidegate.alerts.channels import SendError
from tidegate.alerts.messages import Message, MessageAction
from tidegate.alerts.notices import Notice, Send, SendState, find_notices, queue_sends
from tidegate.errors import TidegateError
from tidegate.next_action import NextAction
from tidegate.storage.context import Context
from tidegate.storage.ledger.rows import add_all, records
from tidegate.storage.ledger.schema.alerts import dead_routes, notices, sends
from tidegate.storage.records import outbox
from tidegate.storage.records.outbox import OutboxMessage

_LEASE_SECONDS = 120
# After this long on one route, the rest is left to the sensor or the next command.
_PATIENCE_SECONDS = 20
_DEAD_AFTER_ATTEMPTS = 3
_GIVE_UP_AFTER = timedelta(days=1)


@dataclass(frozen=True)
class _Turn:
    message: OutboxMessage
    send: Send
    notice: Notice


def send_due(context: Context) -> list[str]:
    """Return a line for each route that failed."""
    lines: list[str] = []
    left_alone: set[str] = set()
    while context.home.settings.mode != "observe":
        _fall_back_from_behind(context)
        with context.ledger.read() as tx:
            waiting = dict.fromkeys(message.subject for message in outbox.pending(tx, outbox.OutboxTopic.NOTICE))
            due = [route for route in waiting if route not in left_alone and _next_on(tx, route)]
        if not due:
            break
        for route in due:
            deadline = clock.steady_seconds() + _PATIENCE_SECONDS
            failures = list(_drain(context, route, deadline))
            lines += failures
            if failures or clock.steady_seconds() > deadline:
                left_alone.add(route)
    return list(dict.fromkeys(lines))


def _drain(context: Context, route: str, deadline: float) -> Iterator[str]:
    while clock.steady_seconds() <= deadline and (turn := _take(context, route)):
        error = attempt(context, route, _read(context, turn.notice))
        with context.ledger.write() as tx:
            _record(tx, context, turn, error)
        if error:
            retry = "The message is not tried again" if _gives_up(turn.message, error) else "It stays queued"
            yield f"Could not send to {route}: {error}. {retry}. See: {NextAction('doctor')}"


def _read(context: Context, notice: Notice) -> Message:
    try:
        return notice.read_message(context.store)
    except (TidegateError, ValueError):
        # Its words were erased or lost. It must not hold up those behind it.
        lines = [f"The text of this message is missing from the store. See: {NextAction('alert list')}"]
        return Message(notice.key, notice.key, MessageAction.TRIGGER, False, notice.team, f"Notice {notice.key}", lines)


def attempt(context: Context, route: str, message: Message) -> SendError | None:
    settings = context.home.settings
    known = routing.all_routes(settings)
    if route not in known:
        return SendError("the route is no longer in tidegate.yaml", final=True)
    try:
        channels.send(known[route], message, settings.alerts)
    except SendError as error:
        return error
    return None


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


def _record(tx: Connection, context: Context, turn: _Turn, error: SendError | None) -> None:
    message, send, now = turn.message, turn.send, clock.now()
    if error is None:
        outbox.settle(tx, [message])
        _change(tx, send.id, state=SendState.SENT, sent_at=now, error=None, taken_until=None)
        note_health(tx, send.route, None)
        return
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
