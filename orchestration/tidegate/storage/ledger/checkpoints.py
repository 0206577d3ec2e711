"""The store's mark: which ledger it belongs to, and how far that had got.

A transaction that records something adds a checkpoint, and the store gets its mark after the commit. So a kill can
leave the mark behind the ledger, and never ahead of it. Each mark is a note of its own, so writers need no lock.
"""

import json
import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, bindparam, func, select

from tidegate.errors import TidegateError
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.rows import add_all
from tidegate.storage.ledger.schema.copies import deliveries
from tidegate.storage.ledger.schema.governance import audit_log, legal_holds
from tidegate.storage.ledger.schema.incidents import entries, incidents
from tidegate.storage.ledger.schema.recovery import checkpoints
from tidegate.storage.store.files import Store

FOLDER = ".ledger"
_NAME = re.compile(r"(\d{12})-([0-9a-f]+)-([0-9a-f]+)-(\d+)\.json")
# Looking at rows is on the audit log too, and must not change the store.
_READS = ("queried", "read failing rows")
_LISTED = 200
# Every write asks these, and making a statement takes longer than running it.
_LAST = select(checkpoints).order_by(checkpoints.c.id.desc()).limit(1)
_LAST_RELEASE = select(func.max(schema.releases.c.id))
_TOKEN = select(checkpoints.c.token).where(checkpoints.c.id == bindparam("number"))
_CHANGING = select(audit_log.c.id).where(*(audit_log.c.action != action for action in _READS))
_PROGRESS = select(
    *(select(func.max(table.c.id)).scalar_subquery() for table in (entries, schema.batches, schema.refusals)),
    _CHANGING.order_by(audit_log.c.id.desc()).limit(1).scalar_subquery(),
)


class Mark(NamedTuple):
    number: int
    ledger: str
    token: str
    release: int

    @property
    def name(self) -> str:
        return f"{self.number:012}-{self.ledger}-{self.token}-{self.release}.json"


# Written before any file. It tells what a killed first run left from a store of 0.1.0 whose ledger is lost.
UNUSED = Mark(0, "0", "0", 0)


def read_marks(store: Store) -> list[Mark]:
    """The latest is last. There are several only for a moment, or after a kill."""
    found = filter(None, map(_NAME.fullmatch, store.notes(FOLDER)))
    return sorted(Mark(int(each[1]), each[2], each[3], int(each[4])) for each in found)


def write_mark(store: Store, mark: Mark, summary: bytes = b"{}") -> None:
    # Whoever wrote a later mark meanwhile may have removed the half-written one.
    with suppress(FileNotFoundError):
        store.write_note(f"{FOLDER}/{mark.name}", summary)
    names = store.notes(FOLDER)
    latest = max((name for name in names if _NAME.fullmatch(name)), default="")
    for name in names:
        if name[:12] < latest[:12] and (UNUSED.name in name or mark.ledger in name):
            store.remove_note(f"{FOLDER}/{name}")


def latest(tx: Connection) -> Mark | None:
    row = tx.execute(_LAST).first()
    return Mark(row.id, row.ledger, row.token, latest_release(tx)) if row else None


def latest_release(tx: Connection) -> int:
    return tx.scalar(_LAST_RELEASE) or 0


def has_passed(tx: Connection, mark: Mark) -> bool:
    token = tx.scalar(_TOKEN, {"number": mark.number})
    return token == mark.token and latest_release(tx) >= mark.release


def progress(tx: Connection) -> str:
    """It changes with each release, hold, batch, refusal, delivery, decision and line of an incident's timeline."""
    numbers = tx.execute(_PROGRESS).one()
    return " ".join(str(number or 0) for number in numbers) if any(numbers) else ""


def advance(tx: Connection) -> Mark | None:
    """Add a checkpoint if anything was recorded since the last one, and return the latest."""
    last, now = tx.execute(_LAST).first(), progress(tx)
    if now != (last.progress if last else ""):
        number, ledger = (last.id + 1, last.ledger) if last else (1, secrets.token_hex(8))
        add_all(tx, checkpoints, [{"id": number, "ledger": ledger, "token": secrets.token_hex(8), "progress": now}])
    return latest(tx)


def summary(tx: Connection) -> bytes:
    """What a restore has to know of the time after its backup. `governance/recovery/changes_since.py` reads it."""

    def rows(query: Select[Any]) -> list[dict[str, Any]]:
        return [dict(row) for row in tx.execute(query).mappings()]

    releases, holds, changes, sent = schema.releases.c, schema.holds.c, schema.changes.c, deliveries.c
    last_sent = select(func.max(sent.id)).group_by(sent.copy, sent.state)
    taking_back = select(releases.id).where(releases.kind.in_(("rollback", "withdrawal")))
    last_hold = tx.scalar(select(func.max(holds.id))) or 0
    listed = {
        "releases": select(releases.id, releases.kind, releases.made_at, releases.actor, releases.reason)
        .where(releases.id > latest_release(tx) - _LISTED)
        .order_by(releases.id),
        "taken_back": select(changes.release_id, changes.product, changes.partition, changes.version_id)
        .where(changes.release_id.in_(taking_back))
        .order_by(changes.release_id),
        "holds": select(schema.holds).where(holds.lifted_at.is_(None) | (holds.id > last_hold - _LISTED)),
        "incidents": select(*incidents.c["id", "title", "subject", "state"])
        .order_by(incidents.c.id.desc())
        .limit(_LISTED),
        "legal_holds": select(legal_holds.c.incident_id).where(legal_holds.c.lifted_at.is_(None)),
        "deliveries": select(*sent["id", "copy", "release_id"]).where(sent.id.in_(last_sent), sent.state != "failed"),
    }
    return json.dumps({name: rows(query) for name, query in listed.items()}, default=str).encode()


@dataclass
class Marker:
    """Keeps one store's mark up with the ledger that it is attached to."""

    store: Store
    # The latest that the store is known to have.
    known: Mark = UNUSED
    # Not while the store is missing or out of reach: a mark would make an empty folder pass for it.
    may_write: bool = True
    has_advanced: bool = False

    def before_commit(self, tx: Connection) -> Callable[[], None] | None:
        """Return what to do after the commit."""
        if self.known.number and not has_passed(tx, self.known):
            raise TidegateError("The ledger was replaced while this ran, so nothing more was written. Run it again.")
        if not (mark := advance(tx)) or mark.number <= self.known.number or not self.may_write:
            return None
        content = summary(tx)

        def after_commit() -> None:
            self.has_advanced = True
            # A hold stands whether or not the store can be written. Runs and retention insist on the mark.
            with suppress(OSError, TidegateError):
                self.write(mark, content)

        return after_commit

    def write(self, mark: Mark, content: bytes) -> None:
        write_mark(self.store, mark, content)
        self.known = mark
