"""Opens the ledger, and gives out its two kinds of transaction."""

import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import (
    URL,
    Connection,
    Dialect,
    Engine,
    NullPool,
    create_engine,
    event,
    inspect,
    make_url,
    select,
    text,
    update,
)
from sqlalchemy.exc import ArgumentError, DatabaseError, IntegrityError, OperationalError
from sqlalchemy.util import LRUCache

from tidegate import clock, extras
from tidegate.errors import TidegateError
from tidegate.next_action import NextAction
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.checkpoints import Marker

_LOCK_WAIT_SECONDS = 120
_RESTART_SECONDS = 60
# SQLite keeps no queue: whoever waits for its turn asks again each tenth of a second.
_AT_ONCE, _RETRY_SECONDS = 300, 0.11
Item = TypeVar("Item")
_SQLITE_DIALECT: dict[str, Dialect] = {}
_NEXT_TURN = update(schema.turns).values(turn=schema.turns.c.turn + 1).returning(schema.turns.c.moved_to)
_COMPILED: LRUCache[Any, Any] = LRUCache(2000)


class DamagedLedger(TidegateError):
    """It is reachable, and is no whole ledger."""


class _NothingChanged(Exception):
    """Rolls a transaction back."""


class _Guard(NamedTuple):
    before: Callable[[], None]
    inside: Callable[[Connection], None]


class Ledger:
    def __init__(
        self,
        location: Path | str,
        *,
        may_migrate: bool = True,
        check: Callable[[Connection | None], None] = lambda tx: None,
    ) -> None:
        """`check` sees it in today's format, or gets None if it has no tables. If that raises, nothing is changed."""
        if str(location).startswith(("postgresql://", "postgresql+psycopg://")):
            extras.require("postgres", "A PostgreSQL ledger")
        try:
            engine = _sqlite(location) if isinstance(location, Path) else create_engine(location, poolclass=NullPool)
        except (ArgumentError, ImportError) as error:
            raise TidegateError(
                f"The `ledger` setting cannot be used: {error}. Correct it, or install its driver."
            ) from None
        self._engine, self.url = engine, engine.url
        self.is_on_a_server = engine.name != "sqlite"
        self._guards: list[_Guard] = []
        self._has_answered = False
        # Present once it is paired with a store.
        self.marker: Marker | None = None
        with self.read() as tx:
            current = _revision(tx)
            if current == schema.REVISION:
                self._refuse_if_moved(tx.scalar(select(schema.turns.c.moved_to)))
                check(tx)
            elif current is None:
                check(None)
        if current != schema.REVISION and not may_migrate:
            held = "was written by another version of Tidegate" if current else "is empty"
            raise TidegateError(f"The ledger at {self.shown} {held}. First use `{NextAction('run')}` on it.")
        if current != schema.REVISION:
            from tidegate.storage.ledger.upgrade import migrate

            with self._transaction(writing=True) as tx:
                if tx.dialect.name == "postgresql":
                    tx.execute(text("select pg_advisory_xact_lock(hashtext('tidegate'))"))
                migrate(tx, _revision(tx))
                self._refuse_if_moved(tx.scalar(select(schema.turns.c.moved_to)))
                check(tx)

    @property
    def shown(self) -> str:
        return self.shown_url(self.url) if self.is_on_a_server else str(self.url.database)

    @staticmethod
    def shown_url(url: URL | str) -> str:
        return str(make_url(url).difference_update_query(["password"]))

    def read(self) -> AbstractContextManager[Connection]:
        """See the ledger as it stood at one instant."""
        return self._transaction(writing=False)

    @contextmanager
    def write(self, *, slow: bool = False) -> Iterator[Connection]:
        """Change the ledger while no other process can. Unless it is `slow`, keep it short: `hold` waits behind it."""
        for guard in self._guards:
            guard.before()
        with self._transaction(writing=True) as tx:
            if self.is_on_a_server:
                # A frozen process must not keep the turn. The server ends its transaction before others give up.
                tx.exec_driver_sql(
                    f"select set_config('lock_timeout', '{_LOCK_WAIT_SECONDS + 30}s', true), "
                    f"set_config('idle_in_transaction_session_timeout', '{0 if slow else _LOCK_WAIT_SECONDS}s', true)"
                )
            self._refuse_if_moved(tx.scalar(_NEXT_TURN))
            for guard in self._guards:
                guard.inside(tx)
            yield tx
            after_commit = self.marker.before_commit(tx) if self.marker else None
        if after_commit:
            after_commit()

    @contextmanager
    def write_if_needed(self) -> Iterator[Connection]:
        """Like `write`. If nothing is changed it leaves no trace, so what was read before need not be read again."""
        statements: list[str] = []
        with suppress(_NothingChanged), self.write() as tx:
            event.listen(tx, "before_cursor_execute", lambda _, cursor, statement, *rest: statements.append(statement))
            yield tx
            if all(each.startswith("SELECT") for each in statements):
                raise _NothingChanged

    def write_each(self, items: Sequence[Item], write: Callable[[Connection, Item], object]) -> None:
        """Write any number of things that need not be recorded together, and let other writers in between."""
        for start in range(0, len(items), _AT_ONCE):
            if start and not self.is_on_a_server:
                time.sleep(_RETRY_SECONDS)
            with self.write() as tx:
                for item in items[start : start + _AT_ONCE]:
                    write(tx, item)

    @contextmanager
    def guarded(
        self, before: Callable[[], None] = lambda: None, inside: Callable[[Connection], None] = lambda tx: None
    ) -> Iterator[None]:
        """Meanwhile, either function can stop any write by raising: before it waits for its turn, or once it has it."""
        self._guards.append(guard := _Guard(before, inside))
        try:
            yield
        finally:
            self._guards.remove(guard)

    def session(self) -> Connection:
        """Return a connection outside any transaction, for the caller to close."""
        with self.explained():
            return self._connect().execution_options(isolation_level="AUTOCOMMIT")

    def vacuum_into(self, path: Path) -> None:
        with self.explained(), self._connect() as connection:
            connection.exec_driver_sql("vacuum into ?", (str(path),))

    def close(self) -> None:
        """A SQLite ledger is then one file, unless another process has it open."""
        self._engine.dispose()

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except IntegrityError:
            raise
        except DatabaseError as error:
            cause = f"The ledger at {self.shown} cannot be used: {error.orig}."
            if is_damage(error.orig):
                raise DamagedLedger(
                    f"{cause} The ledger is damaged. To go back to a backup: {NextAction('state restore')}"
                ) from error
            remedy = "Check that it is reachable and writable, and that its disk has room."
            if self.is_on_a_server and "does not exist" in cause:
                remedy += f" If the database is lost, create an empty one, and: {NextAction('state restore')}"
            raise TidegateError(f"{cause} {remedy}") from error

    @contextmanager
    def _transaction(self, *, writing: bool) -> Iterator[Connection]:
        with self.explained(), self._connect() as tx:
            tx.execution_options(writing=writing)
            if self.is_on_a_server:
                # Whatever the server's default: a writer has to see all that was committed while it waited.
                tx.execution_options(isolation_level="READ COMMITTED" if writing else "REPEATABLE READ")
            else:
                tx.exec_driver_sql("begin immediate" if writing else "begin")
            yield tx
            tx.commit()

    def _connect(self) -> Connection:
        """A server that has answered before is probably restarting. One that never has is reported at once."""
        deadline = clock.steady_seconds() + _RESTART_SECONDS
        while True:
            try:
                connection = self._engine.connect()
            except OperationalError:
                if not (self.is_on_a_server and self._has_answered) or clock.steady_seconds() > deadline:
                    self._has_answered = False
                    raise
                time.sleep(0.5)
            else:
                self._has_answered = True
                return connection

    def _refuse_if_moved(self, moved_to: str | None) -> None:
        if moved_to:
            raise TidegateError(f"The ledger at {self.shown} has moved to {moved_to}. Name that one in `ledger`.")


def is_damage(error: BaseException | None) -> bool:
    if isinstance(error, sqlite3.Error):
        is_broken = getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
        return is_broken or "no such table" in str(error) or "already exists" in str(error)
    # A table that is missing, a table that is there although the format says otherwise, and corruption.
    return getattr(error, "sqlstate", None) in ("42P01", "42P07", "XX001", "XX002")


def _revision(tx: Connection) -> str | None:
    if not inspect(tx).has_table("alembic_version"):
        return None
    revision: str | None = tx.scalar(text("select version_num from alembic_version"))
    return revision


def _sqlite(path: Path) -> Engine:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Without an isolation level the driver begins no transaction of its own, so ours can be `immediate`.
    engine = create_engine(
        URL.create("sqlite", database=str(path)), connect_args={"timeout": _LOCK_WAIT_SECONDS, "isolation_level": None}
    )
    event.listen(engine, "connect", _prepare_sqlite)
    # A sensor opens the ledger at each tick. Statements are cached by dialect, and would be compiled each time.
    engine.dialect = _SQLITE_DIALECT.setdefault(engine.name, engine.dialect)
    engine.update_execution_options(compiled_cache=_COMPILED)
    return engine


def _prepare_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    connection.execute("pragma foreign_keys = on")
    # Two processes that switch a new file at once get "locked" straight away, whatever the timeout.
    for attempts_left in reversed(range(100)):
        try:
            connection.execute("pragma journal_mode = wal")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or not attempts_left:
                raise
            time.sleep(0.05)
