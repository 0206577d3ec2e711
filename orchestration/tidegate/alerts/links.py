"""The link in a message: to its page in the console, or a signed one that lets a reader answer with no account."""

from dataclasses import replace
from datetime import timedelta
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection

from tidegate import clock
from tidegate.alerts.messages import Message
from tidegate.alerts.notices import Notice
from tidegate.errors import Refusal
from tidegate.storage.context import Context
from tidegate.storage.credentials import signing_key

if TYPE_CHECKING:
    from itsdangerous import URLSafeSerializer

SIGNED_PAGE, LIFETIME = "notice", timedelta(days=14)


class ExpiredLink(Refusal):
    pass


def incident_page(number: int) -> str:
    return f"incident-{number}.html"


def _signer(tx: Connection, context: Context) -> "URLSafeSerializer":
    from itsdangerous import URLSafeSerializer

    return URLSafeSerializer(signing_key(tx, context), SIGNED_PAGE, signer_kwargs={"digest_method": sha256})


def with_link(tx: Connection, context: Context, notice: Notice, message: Message, route: str) -> Message:
    """Only the team's own routes get a signed link: not the fallback, the default team, a terminal or a log."""
    address, page = context.home.settings.console.address, message.link
    claims = message.claims if route.startswith(f"{notice.team}.notify.") else ()
    if address and claims:
        # From the time of queueing, so that each attempt sends the same text.
        token = _signer(tx, context).dumps([int((notice.queued_at + LIFETIME).timestamp()), *claims])
        # A token can end in - or _, which mail programs would leave out of the link.
        page = f"{SIGNED_PAGE}/{token}/open"
    return replace(message, link=f"{address}/{page}" if address and page else "", claims=claims)


def claims_of(context: Context, token: str) -> list[Any] | None:
    """Return None if this project did not sign it."""
    from itsdangerous import BadData

    try:
        with context.ledger.read() as tx:
            expires, *claims = _signer(tx, context).loads(token)
    except BadData:
        return None
    if clock.now().timestamp() >= expires:
        raise ExpiredLink(
            f"A link works for {LIFETIME.days} days. If your sign-off is still needed, a new notice brings a new one."
        )
    return list(claims)
