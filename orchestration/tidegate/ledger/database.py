"""Opens the ledger, and gives out its two kinds of transaction."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Dialect, Engine, NullPool, create_engine, event, inspect, text, update
from sqlalchemy.exc import ArgumentError, DatabaseError, IntegrityError
from sqlalchemy.util import LRUCache

from tidegate import extras
from tidegate.errors import TidegateError
from tidegate.ledger import schema

_LOCK_WAIT_SECONDS = 120
_SQLITE_DIALECT: dict[str, Dialect] = {}
_COMPILED: LRUCache[Any, Any] = LRUCache(2000)


class Ledger:
    def __init__(self, location: Path | str, *, may_migrate: bool = True) -> None:
        if str(location).startswith(("postgresql://", "postgresql+psycopg://")):
            extras.require("postgres", "A PostgreSQL ledger")
        try:
            self._engine = (
                _sqlite(location) if isinstance(location, Path) else create_engine(location, poolclass=NullPool)
            )
        except (ArgumentError, ImportError) as error:
            raise TidegateError(
                f"The `ledger` setting cannot be used: {error}. Correct it, or install its driver."
            ) from None
        with self.read() as tx:
            current = _revision(tx)
        if current != schema.REVISION and not may_migrate:
            held = "was written by another version of Tidegate" if current else "is empty"
            raise TidegateError(f"The ledger at {self._engine.url} {held}. First use `tidegate run` on it.")
        if current != schema.REVISION:
            from tidegate.ledger.migrating import migrate

            with self._transaction(writing=True) as tx:
                if tx.dialect.name == "postgresql":
                    tx.execute(text("select pg_advisory_xact_lock(hashtext('tidegate'))"))
                migrate(tx, _revision(tx))

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """See the ledger as it stood at one instant."""
        with self._transaction(writing=False) as tx:
            yield tx

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Change the ledger while no other process can. Keep it short: `hold` waits behind it."""
        with self._transaction(writing=True) as tx:
            tx.execute(update(schema.turns).values(turn=schema.turns.c.turn + 1))
            yield tx

    @contextmanager
    def _transaction(self, *, writing: bool) -> Iterator[Connection]:
        try:
            with self._engine.connect() as tx:
                if tx.dialect.name == "sqlite":
                    tx.exec_driver_sql("begin immediate" if writing else "begin")
                elif not writing:
                    tx.execution_options(isolation_level="REPEATABLE READ")
                yield tx
                tx.commit()
        except IntegrityError:
            raise
        except DatabaseError as error:
            raise TidegateError(
                f"The ledger at {self._engine.url} cannot be used: {error.orig}. "
                "Check that it is reachable and writable, and that its disk has room."
            ) from error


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
