"""Every message about an incident. Its owner, its personal data check and each reader have a thread of their own."""

from collections.abc import Sequence

from sqlalchemy import Connection

from tidegate.alerts import links, threads
from tidegate.alerts.messages import Message, MessageAction
from tidegate.alerts.notices import message_id
from tidegate.storage.context import Context
from tidegate.storage.ledger.schema.alerts import notices
from tidegate.storage.records.incidents import Incident


def key_prefix(incident: Incident) -> str:
    return f"incident/{incident.id}/"


def _thread(incident: Incident, about: str) -> str:
    return message_id(incident.id, incident.opened_at.timestamp(), about)


def tell(
    tx: Connection,
    context: Context,
    incident: Incident,
    key: str,
    title: str,
    lines: Sequence[str],
    *,
    team: str | None = None,
    about: str = "",
    page: bool = False,
    is_over: bool = False,
    claims: Sequence[object] = (),
) -> bool:
    """Return False if the key is known. Without a `team`, it goes to the incident's owner."""
    thread, action = _thread(incident, about), MessageAction.RESOLVE if is_over else MessageAction.TRIGGER
    team, link = team or incident.owner, links.incident_page(incident.id)
    message = Message(message_id(thread, key), thread, action, page, team, title, lines, link=link, claims=claims)
    return threads.queue_in_thread(tx, context, key, key_prefix(incident), message)


def resolve(tx: Connection, context: Context, incident: Incident, about: str | None = None) -> None:
    """End its pages in PagerDuty: those of one thread, or all."""
    thread = None if about is None else _thread(incident, about)
    threads.resolve(tx, context, notices.c.key.startswith(key_prefix(incident)), thread)
