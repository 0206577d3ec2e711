"""API tokens and browsers' sessions. A secret is shown once, and only its hash is kept."""

import secrets
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from enum import StrEnum

from sqlalchemy import ColumnElement, Connection, delete, or_, select, update

from tidegate import clock, digests
from tidegate.project.settings.console import Right
from tidegate.storage.context import Context
from tidegate.storage.ledger.rows import add_all, records
from tidegate.storage.ledger.schema.credentials import credentials, signing_keys


class CredentialKind(StrEnum):
    TOKEN = "token"
    # Sessions, by how their holder signed in.
    TOKEN_SESSION = "token, in a browser"
    LINK_SESSION = "sign-in link"
    OIDC_SESSION = "OIDC"


@dataclass(frozen=True)
class Credential:
    kind: CredentialKind
    name: str
    can: Right
    created_by: str
    created_at: datetime
    expires_at: datetime | None
    role: str | None = None
    teams: Sequence[str] = ()
    groups: Sequence[str] = ()
    revoked_at: datetime | None = None


def issue(tx: Connection, credential: Credential) -> str:
    """Return its secret. With 256 random bits, a plain hash of it cannot be reversed by guessing."""
    tx.execute(delete(credentials).where(credentials.c.kind != CredentialKind.TOKEN, ~_is_valid()))
    secret = f"tidegate_{secrets.token_urlsafe(32)}"
    add_all(tx, credentials, [asdict(credential) | {"hash": digests.of(secret)}])
    return secret


def having(secret: str) -> ColumnElement[bool]:
    return credentials.c.hash == digests.of(secret)


def named(name: str) -> ColumnElement[bool]:
    return credentials.c.name == name


def valid(tx: Connection, *conditions: ColumnElement[bool]) -> list[Credential]:
    shown = (column for column in credentials.columns if column.name != "hash")
    found = select(*shown).where(_is_valid(), *conditions).order_by(credentials.c.name, credentials.c.created_at)
    return records(Credential, tx, found)


def revoke(tx: Connection, which: ColumnElement[bool]) -> int:
    return tx.execute(update(credentials).where(_is_valid(), which).values(revoked_at=clock.now())).rowcount


def _is_valid() -> ColumnElement[bool]:
    expires = credentials.c.expires_at
    return credentials.c.revoked_at.is_(None) & or_(expires.is_(None), expires > clock.now())


def signing_key(tx: Connection, context: Context) -> str:
    """A drill's copy has the same ledger at first, and its links must not work in the real project."""
    return digests.of(tx.execute(select(signing_keys.c.key)).scalar_one(), context.home.settings.drills.is_copy)
