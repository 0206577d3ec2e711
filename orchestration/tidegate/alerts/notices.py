"""Queues messages to teams, once for each key, and says what became of them."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from enum import StrEnum

from sqlalchemy import ColumnElement, Connection, select

from tidegate import clock, digests
from tidegate.alerts import routing
from tidegate.alerts.messages import Message, MessageAction
from tidegate.alerts.redaction import redacted
from tidegate.alerts.routing import Recipients
from tidegate.errors import TidegateError
from tidegate.next_action import NextAction
from tidegate.project.settings.routes import Channel
from tidegate.storage.context import Context
from tidegate.storage.ledger.rows import add, record
from tidegate.storage.ledger.schema.alerts import notices, sends
from tidegate.storage.records import outbox
from tidegate.storage.store.files import Store


class SendState(StrEnum):
    QUEUED = "queued"
    SENT = "sent"
    GIVEN_UP = "given up"


@dataclass(frozen=True)
class Send:
    id: int
    notice_id: int
    route: str
    channel: Channel
    state: SendState
    error: str | None
    sent_at: datetime | None
    not_before: datetime | None
    taken_until: int | None


@dataclass(frozen=True)
class Notice:
    """It has no sends if it was queued under `mode: observe`."""

    id: int
    key: str
    alert_id: int | None
    team: str | None
    words: str
    unrouted: bool
    queued_at: datetime
    sends: tuple[Send, ...] = ()

    @property
    def sent_at(self) -> datetime | None:
        """When it first went out on any route, the fallback and the console included."""
        return min((send.sent_at for send in self.sends if send.sent_at), default=None)

    def read_message(self, store: Store) -> Message:
        try:
            return record(Message, store.json(self.words))
        except (TidegateError, ValueError):
            # Its words were erased or lost. It must not hold up those behind it.
            lines = [f"The text of this message is missing from the store. See: {NextAction('alert list')}"]
            return Message(self.key, self.key, MessageAction.TRIGGER, False, self.team, f"Notice {self.key}", lines)


def queue_notice(
    tx: Connection,
    context: Context,
    key: str,
    team: str | None,
    title: str,
    lines: Sequence[str],
    *,
    page: bool = False,
    link: str = "",
) -> bool:
    """Return False if the key is known. The next sweep sends it. Keeping classified values out is up to the caller."""
    if find_notice(tx, key):
        return False
    identity = message_id(key, clock.now())
    message = Message(identity, identity, MessageAction.TRIGGER, page, team, title, lines, link=link)
    queue_message(tx, context, key, message, routing.audience(context.home.settings, team, page=page))
    return True


def message_id(*parts: object) -> str:
    return f"tidegate-{digests.of(*parts)[:24]}"


def queue_message(
    tx: Connection, context: Context, key: str, message: Message, audience: Recipients, alert_id: int | None = None
) -> None:
    if audience.unrouted:
        lacking = f"teams.{message.team}.notify" if message.team else "alerts.default_team"
        remark = f"This message has no route to an owner. Set {lacking} in tidegate.yaml."
        message = replace(message, lines=[*message.lines, remark])
    words = context.store.put_json("evidence", redacted(context.home, asdict(message)))
    values = {"key": key, "alert_id": alert_id, "team": message.team, "words": words, "unrouted": audience.unrouted}
    notice_id = add(tx, notices, queued_at=clock.now(), **values)
    if context.home.settings.mode != "observe":
        queue_sends(tx, context, notice_id, audience.routes)


def queue_sends(tx: Connection, context: Context, notice_id: int, routes: Iterable[str]) -> None:
    known = routing.all_routes(context.home.settings)
    for route in routes:
        send = add(tx, sends, notice_id=notice_id, route=route, channel=known[route].channel, state=SendState.QUEUED)
        outbox.queue(tx, outbox.OutboxTopic.NOTICE, route, {"send": send})


def find_notices(tx: Connection, *conditions: ColumnElement[bool]) -> list[Notice]:
    own: dict[int, list[Send]] = {}
    for row in tx.execute(select(sends).join(notices).where(*conditions).order_by(sends.c.id)).mappings():
        own.setdefault(row["notice_id"], []).append(record(Send, row))
    rows = tx.execute(select(notices).where(*conditions).order_by(notices.c.id)).mappings()
    return [replace(record(Notice, row), sends=tuple(own.get(row["id"], ()))) for row in rows]


def find_notice(tx: Connection, key: str) -> Notice | None:
    return next(iter(find_notices(tx, notices.c.key == key)), None)
