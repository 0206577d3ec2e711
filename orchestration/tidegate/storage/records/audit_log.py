"""Who did or read what: a chain of entries, each of which seals the one before it.

An entry's hash covers its wording only through a salted digest. Erasure can therefore reword an entry, and throw its
salt away, without touching the chain: a later entry vouches for the new wording.
"""

import secrets
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, select, update

from tidegate import clock, digests
from tidegate.storage.context import Context
from tidegate.storage.ledger.rows import add_all, record
from tidegate.storage.ledger.schema.governance import audit_head, audit_log

REWORDED, TRIMMED = "reworded audit entries", "trimmed the audit log"
# The chain is checked by the facts of these, so they have no others.
_OWN_FACTS = (REWORDED, TRIMMED)


class ReadKind(StrEnum):
    """The actions by which a person saw rows."""

    QUERY = "queried"
    FAILING_ROWS = "read failing rows"
    PERSON = "exported a person's data"


class ChainLink(NamedTuple):
    id: int = 0
    hash: str = ""


class Deed(NamedTuple):
    """What an entry is made from."""

    action: str
    subject: str
    reason: str = ""
    tables: Iterable[str] = ()
    rows: int | None = None
    statement: str | None = None
    facts: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class AuditEntry:
    id: int
    at: datetime
    run: str
    action: str
    # The wording, which can name a person.
    actor: str
    subject: str
    reason: str
    statement: str | None
    tables: list[str]
    rows: int | None
    facts: dict[str, Any]
    previous: str
    salt: str = field(default_factory=lambda: secrets.token_hex(16))
    # Of the wording and the salt, as they first were.
    digest: str = ""
    hash: str = ""

    def digest_now(self) -> str:
        return digests.of(self.salt, self.actor, self.subject, self.reason, self.statement)

    def hash_now(self) -> str:
        at = self.at.astimezone(UTC).isoformat(timespec="microseconds")
        return digests.of(
            self.previous, self.id, at, self.run, self.action, self.tables, self.rows, self.facts, self.digest
        )


@dataclass(frozen=True)
class Usage:
    reads: int
    readers: frozenset[str]
    last_at: datetime


def head(tx: Connection) -> ChainLink:
    return ChainLink(*(tx.execute(select(audit_head)).first() or ()))


def append(
    tx: Connection,
    context: Context,
    action: str,
    subject: str,
    *,
    reason: str = "",
    tables: Iterable[str] = (),
    rows: int | None = None,
    statement: str | None = None,
    facts: Mapping[str, Any] | None = None,
) -> None:
    """`action`, `tables` and `facts` can never be erased, so they must not quote data. `statement` is a stored file."""
    append_all(tx, context, [Deed(action, subject, reason, tables, rows, statement, facts)])


def append_all(tx: Connection, context: Context, deeds: Iterable[Deed]) -> None:
    before = last = head(tx)
    rows, now = [], clock.now()
    for deed in deeds:
        verified = {"verified": context.verified} if context.verified and deed.action not in _OWN_FACTS else {}
        facts = {**(deed.facts or {}), **verified}
        said = (context.actor, deed.subject, deed.reason, deed.statement, sorted(set(deed.tables)), deed.rows, facts)
        entry = AuditEntry(last.id + 1, now, context.run, str(deed.action), *said, last.hash)
        entry = replace(entry, digest=entry.digest_now())
        last = ChainLink(entry.id, entry.hash_now())
        rows.append(vars(entry) | {"hash": last.hash})
    add_all(tx, audit_log, rows)
    if rows and before.id:
        tx.execute(update(audit_head), last._asdict())
    elif rows:
        add_all(tx, audit_head, [last._asdict()])


def note_read(
    context: Context,
    action: str,
    tables: Iterable[str],
    rows: int | None,
    *,
    subject: str = "",
    reason: str = "",
    statement: str | None = None,
) -> None:
    """Call it before the rows are shown: a read that cannot be recorded must not happen."""
    tables = sorted(set(tables))
    subject = subject or ", ".join(tables)
    key = context.store.put_json("evidence", statement) if statement else None
    with context.ledger.write() as tx:
        append(tx, context, action, subject, reason=reason, tables=tables, rows=rows, statement=key)


def entries(tx: Connection, *conditions: ColumnElement[bool]) -> Iterator[AuditEntry]:
    chosen = select(audit_log).where(*conditions).order_by(audit_log.c.id)
    return (record(AuditEntry, row) for row in tx.execute(chosen).mappings())


def usage(tx: Connection, since: datetime | None = None) -> dict[str, Usage]:
    """Return how often each table was read, by whom, and when last. One that nobody read is left out."""
    reads: dict[str, list[AuditEntry]] = {}
    for entry in entries(tx, audit_log.c.action.in_(list(ReadKind)), *([audit_log.c.at >= since] if since else [])):
        for table in entry.tables:
            reads.setdefault(table, []).append(entry)
    return {
        table: Usage(len(own), frozenset(each.actor for each in own), max(each.at for each in own))
        for table, own in reads.items()
    }


def vouched_for(amendments: Iterable[AuditEntry]) -> dict[int, str]:
    """Return the latest digest of each entry that was reworded."""
    return {int(key): digest for each in amendments if each.action == REWORDED for key, digest in each.facts.items()}


def reword(tx: Connection, context: Context, reworded: Iterable[AuditEntry]) -> None:
    """Give entries their new wording and a new salt, without which the old wording cannot be confirmed by guessing."""
    vouched, earlier = {}, vouched_for(entries(tx, audit_log.c.action == REWORDED))
    for entry in reworded:
        (before,) = entries(tx, audit_log.c.id == entry.id)
        salted = replace(entry, salt=secrets.token_hex(16))
        wording = {name: getattr(salted, name) for name in ("actor", "subject", "reason", "statement", "salt")}
        tx.execute(update(audit_log).where(audit_log.c.id == entry.id).values(wording))
        # An entry that was tampered with has to stay exposed.
        if before.digest_now() == earlier.get(entry.id, entry.digest):
            vouched[str(entry.id)] = salted.digest_now()
    if vouched:
        append(tx, context, REWORDED, "the audit log", rows=len(vouched), facts=vouched)


def trim(tx: Connection, context: Context, through: ChainLink) -> None:
    """Remove the oldest entries, and record where the chain starts now."""
    removed = tx.execute(delete(audit_log).where(audit_log.c.id <= through.id)).rowcount
    append(tx, context, TRIMMED, "the audit log", rows=removed, facts=through._asdict())
