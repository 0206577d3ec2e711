"""Notices about one matter, which PagerDuty keeps as one incident for as long as the matter stands."""

from collections.abc import Iterator
from dataclasses import replace

from sqlalchemy import ColumnElement, Connection, select

from tidegate.alerts import routing
from tidegate.alerts.messages import Message, MessageAction
from tidegate.alerts.notices import Notice, find_notice, find_notices, message_id, queue_message
from tidegate.alerts.routing import Recipients
from tidegate.project.settings.routes import Channel
from tidegate.storage.context import Context
from tidegate.storage.ledger.schema.alerts import notices, sends


def sent_to_pagerduty(tx: Connection, context: Context, which: ColumnElement[bool]) -> Iterator[tuple[Notice, Message]]:
    """Yield them oldest first."""
    paged = select(sends.c.notice_id).where(sends.c.channel == Channel.PAGERDUTY).correlate(None)
    for notice in find_notices(tx, which, notices.c.id.in_(paged)):
        yield notice, notice.read_message(context.store)


def queue_in_thread(tx: Connection, context: Context, key: str, matter: str, message: Message) -> bool:
    """Return False if the key is known. The keys of the thread's notices start with `matter`."""
    if find_notice(tx, key):
        return False
    # PagerDuty stays silent on a trigger for what is open or acknowledged there.
    if message.action is MessageAction.TRIGGER:
        resolve(tx, context, notices.c.key.startswith(matter), message.thread)
    queue_message(tx, context, key, message, routing.audience(context.home.settings, message.team, page=message.page))
    return True


def resolve(tx: Connection, context: Context, which: ColumnElement[bool], thread: str | None = None) -> None:
    """Resolve what these notices have left open in PagerDuty, in one thread or in all."""
    known = routing.all_routes(context.home.settings)
    last = {
        (message.thread, send.route): (notice, message)
        for notice, message in sent_to_pagerduty(tx, context, which)
        for send in notice.sends
        if send.channel is Channel.PAGERDUTY and send.route in known and thread in (None, message.thread)
    }
    for (_, route), (notice, message) in last.items():
        if message.action is MessageAction.TRIGGER and not find_notice(tx, key := f"{notice.key}/resolved/{route}"):
            title, identity = f"Ending an earlier page: {message.title}", message_id(message.id, route)
            ending = replace(message, id=identity, action=MessageAction.RESOLVE, title=title, lines=[])
            queue_message(tx, context, key, ending, Recipients((route,)))
