"""Who is using the store. Retention and erasure, which remove files, wait for them.

A store in a folder keeps its leases there, as locked files. S3 has no locks, so for a store there they are advisory
locks in a PostgreSQL ledger. Either kind ends with its process.
"""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from sqlalchemy import Connection, func, select, text
from sqlalchemy.exc import DBAPIError

from tidegate import clock
from tidegate.errors import Refusal, TidegateError
from tidegate.storage.context import Context
from tidegate.storage.ledger.database import Ledger
from tidegate.storage.ledger.schema.governance import audit_log
from tidegate.storage.recovery import pairing
from tidegate.storage.store import leases as in_a_folder

REMOVED = "removed files"
# The first halves of the advisory locks' keys. A reader's second half is its connection's process.
_READER, _TURN = 0x7469_0001, 0x7469_0002
_READ = f"select pg_advisory_lock({_READER}, pg_backend_pid())"
_OTHERS = f"""
select pid from pg_locks where locktype = 'advisory' and classid = {_READER} and objsubid = 2
and pid <> pg_backend_pid() and database = (select oid from pg_database where datname = current_database())
"""


class _Session:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.open()

    def open(self) -> None:
        self.connection: Connection = self.ledger.session()
        self.run(_READ)
        self._removals = self._last_removal()

    def run(self, statement: str) -> list[Any]:
        with self.ledger.explained():
            return list(self.connection.scalars(text(statement)))

    def _last_removal(self) -> object:
        with self.ledger.explained():
            return self.connection.scalar(select(func.max(audit_log.c.id)).where(audit_log.c.action == REMOVED))

    def is_alive(self) -> bool:
        with suppress(TidegateError):
            return not self.connection.invalidated and bool(self.run("select 1"))
        return False

    @contextmanager
    def turn(self) -> Iterator[None]:
        # Whoever has the turn may be waiting for this very lease.
        self.run(f"select pg_advisory_unlock({_READER}, pg_backend_pid())")
        self.run(f"select pg_advisory_lock({_TURN}, 0)")
        try:
            self.run(_READ)
            yield
        finally:
            if self.is_alive():
                self.run(f"select pg_advisory_unlock({_TURN}, 0)")

    def begin_building(self) -> None:
        with self.turn():
            self._removals = self._last_removal()

    def renew(self) -> None:
        """A restart of the server ends every lease. Work may go on if no file was removed before it had a new one."""
        if self.is_alive():
            return
        before = self._removals
        self.close()
        self.open()
        self.begin_building()
        if self._removals != before:
            self.close()
            self._removals = before
            raise TidegateError("Stored files were removed while the ledger was out of reach. Run this again.")

    def insist(self) -> None:
        if not self.is_alive():
            raise TidegateError("The connection to the ledger broke, so others may be using the store. Run this again.")

    def close(self) -> None:
        with suppress(DBAPIError):
            self.connection.invalidate()


_own: ContextVar[tuple[_Session, ...]] = ContextVar("sessions", default=())


def _in_the_ledger(context: Context) -> bool:
    return context.ledger.is_on_a_server and isinstance(context.store.place(), str)


@contextmanager
def _session(context: Context) -> Iterator[_Session]:
    if own := next((each for each in _own.get() if each.ledger.url == context.ledger.url), None):
        yield own
        return
    own, before = _Session(context.ledger), _own.get()
    _own.set((*before, own))
    try:
        yield own
    finally:
        _own.set(before)
        own.close()


def reading(context: Context) -> AbstractContextManager[object]:
    """No file that the ledger names from now on is removed meanwhile. It never waits, so `hold` can take one."""
    return _session(context) if _in_the_ledger(context) else in_a_folder.reading(context.store.root)


@contextmanager
def building(context: Context, *, needs_files: bool = True) -> Iterator[None]:
    """The same for work that stores rows, or publishes stored ones. It waits for upkeep that is under way."""
    pairing.require_matching_store(context.home, context.ledger, context.store, needs_files=needs_files)
    if not _in_the_ledger(context):
        with in_a_folder.building(context.store.root):
            yield
        return
    with _session(context) as own:
        if not own.is_alive():
            own.open()
        own.begin_building()
        with context.ledger.guarded(before=own.renew):
            yield


@contextmanager
def upkeep(context: Context) -> Iterator[None]:
    """Keep builds and other upkeep out, once all who were using the store have left."""
    pairing.require_matching_store(context.home, context.ledger, context.store)
    if not _in_the_ledger(context):
        with in_a_folder.upkeep(context.store.root, context.home.settings.governance.wait_seconds):
            yield
        return
    with _session(context) as own, own.turn(), context.ledger.guarded(before=own.insist):
        wait_for_readers(context)
        yield


def wait_for_readers(context: Context) -> None:
    """Wait for the leases of this moment. Later ones know only what the ledger says now."""
    patience = context.home.settings.governance.wait_seconds
    if not _in_the_ledger(context):
        in_a_folder.wait_for_readers(context.store.root, patience)
        return
    deadline = clock.steady_seconds() + patience
    with _session(context) as own:
        others = set(own.run(_OTHERS))
        while others := others.intersection(own.run(_OTHERS)):
            if clock.steady_seconds() > deadline:
                raise Refusal(in_a_folder.STILL_IN_USE)
            time.sleep(0.1)
