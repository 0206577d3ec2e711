"""Empty DuckDB databases in memory. Opening one takes as long as twenty small queries, so they are used again."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import duckdb

from tidegate import clock, sql

_MOST_IDLE = 3
# Longer work gains nothing that counts, and closing its database is what gives its memory back.
_LONGEST_USE_SECONDS = 2
_STATE = (
    "select name, value from duckdb_settings() "
    "union all select database_name, path from duckdb_databases() "
    "union all select 'extension', extension_name from duckdb_extensions() where loaded order by all"
)


@dataclass(frozen=True)
class _Database:
    root: duckdb.DuckDBPyConnection
    as_opened: object

    def emptied(self) -> bool:
        """Return whether it is as it was opened. It is not once it has spilled, or any other setting was changed."""
        spare = f"{sql.RESERVED_PREFIX}spare"
        with suppress(duckdb.Error):
            attached = self.root.execute("select database_name from duckdb_databases() where not internal").fetchall()
            detach = "".join(f"detach {sql.name(name)}; " for (name,) in attached)
            self.root.execute(
                f"attach ':memory:' as {spare}; use {spare}; {detach} attach ':memory:' as memory; use memory; "
                f"detach {spare}; reset temp_directory; reset memory_limit"
            )
            return _state(self.root) == self.as_opened
        return False


_idle: list[_Database] = []


@contextmanager
def memory_database() -> Iterator[duckdb.DuckDBPyConnection]:
    """Nobody else has it meanwhile, and nothing that is done in it outlasts it."""
    try:
        database = _idle.pop()
    except IndexError:
        database = _open()
    began, is_kept = clock.steady_seconds(), False
    try:
        with database.root.cursor() as db:
            yield db
        is_quick = clock.steady_seconds() - began < _LONGEST_USE_SECONDS
        is_kept = is_quick and len(_idle) < _MOST_IDLE and database.emptied()
    finally:
        if is_kept:
            _idle.append(database)
        else:
            database.root.close()


def _open() -> _Database:
    root = duckdb.connect(config={"autoinstall_known_extensions": False})
    root.execute("use memory")
    return _Database(root, _state(root))


def _state(root: duckdb.DuckDBPyConnection) -> object:
    return root.execute(_STATE).fetchall(), root.list_filesystems()


def _close_idle() -> None:
    with suppress(IndexError):
        while True:
            _idle.pop().root.close()


if hasattr(os, "register_at_fork"):
    # A child would have them without their threads.
    os.register_at_fork(before=_close_idle)
