"""Throwaway DuckDB connections, and the few things that every user of one needs."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from tidegate import sql
from tidegate.engines.interrupts import stopped_by
from tidegate.errors import TidegateError
from tidegate.storage.store.files import KEY, repair_hint

# `status` and `hold` import this module and run no query, so DuckDB is imported where it is used.
if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, Error

Item = TypeVar("Item")
Made = TypeVar("Made")
# The machine's own zone must never shape a result.
_SESSION = "set python_enable_replacements = false; set enable_progress_bar = false; set TimeZone = 'UTC'"
_MOST_THREADS = 4
# Left to itself, DuckDB fills most of the machine's memory before it spills. It needs some for each thread.
_SPARING_BYTES, _BYTES_PER_THREAD = 1_100_000_000, 250_000_000
_OUT_OF_MEMORY = ("Out of Memory Error", "could not allocate block", "failed to pin block")


@dataclass(frozen=True)
class Workspace:
    """A connection and a folder, both gone when the work is done."""

    db: "DuckDBPyConnection"
    folder: Path
    _serial: "count[int]"
    # Its memory limit is Tidegate's own choice, and gives way to work that cannot spill.
    is_sparing: bool = field(default=False, kw_only=True)

    @property
    def driver(self) -> "Workspace":
        """Where files are read: DuckDB, in this process."""
        return self

    @property
    def executors(self) -> "Workspace":
        """Where rules, models and comparisons run. Only with `engine: spark` is that another place."""
        return self

    def adopt(self, relation: str) -> str:
        """Return a relation of the driver's in a form that both it and this space can read."""
        return relation

    def as_written(self, query: str, *, compiled: bool = False) -> str:
        """Mark a contract's query, or one that dbt `compiled`, as the user's: it is never translated."""
        return query

    def new_name(self, stem: str) -> str:
        return f"{sql.RESERVED_PREFIX}{stem}_{next(self._serial)}"

    def new_file(self, suffix: str) -> Path:
        return self.folder / f"{next(self._serial)}{suffix}"

    def run(self, statement: str) -> None:
        with _interruptible(self.db):
            self._execute(statement)

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        with _interruptible(self.db):
            return self._execute(query).fetchall()

    def _execute(self, statement: str) -> "DuckDBPyConnection":
        import duckdb

        try:
            return self.db.execute(statement)
        except duckdb.Error as error:
            if not self.gives_way(str(error)):
                raise
        return self.db.execute(statement)

    def gives_way(self, error: str) -> bool:
        """Lift a limit that nobody asked for if it caused the error, and say whether to try again."""
        if is_the_cause := self.is_sparing and any(words in error for words in _OUT_OF_MEMORY):
            self.db.execute("reset memory_limit")
        return is_the_cause

    def row(self, query: str) -> tuple[Any, ...]:
        return self.rows(query)[0]

    def value(self, query: str) -> Any:
        return self.row(query)[0]

    def columns(self, relation: str) -> dict[str, str]:
        """Return the name and type of each column of a table, view, table function or bracketed query."""
        return {row[0]: row[1] for row in self.rows(f"describe select * from {relation}")}

    def ascends(self, relation: str, key: str) -> bool:
        """Tell whether each row's key is above the last, which rules duplicates out. A no comes at once."""
        if self is not self.driver:
            return False
        rises = f"select k > lag(k) over () as rises from (select ({key}) as k from {relation})"
        return len(self.rows(f"from ({rises}) where rises is not true limit 2")) < 2

    def catalog(self, database: str) -> list[tuple[Any, ...]]:
        """Return the schema, table, name and type of every column in a database, each table's in order."""
        return self.rows(
            "select schema_name, table_name, column_name, data_type from duckdb_columns() "
            f"where database_name = {sql.text(database)} order by column_index"
        )

    @contextmanager
    def tidied(self) -> Iterator[None]:
        """Remove the files and temporary tables that are made meanwhile, so that a long run does not pile them up."""
        temporary = "select table_name from duckdb_tables() where temporary"
        files, tables = set(self.folder.iterdir()), set(self.rows(temporary))
        yield
        for (table,) in set(self.rows(temporary)) - tables:
            self.run(f"drop table temp.{sql.name(table)}")
        for file in set(self.folder.iterdir()) - files:
            if file.is_file() and file.suffix != ".wal":
                file.unlink()

    @contextmanager
    def beside(self, folder: Path | None = None) -> "Iterator[Workspace]":
        """Give a space for another thread. It sees this one's files and tables, but for the temporary ones."""
        with self.db.cursor() as db:
            db.execute(_SESSION)
            yield Workspace(db, folder or self.folder, self._serial, is_sparing=self.is_sparing)

    def side_by_side(self, work: "Callable[[Workspace, Item], Made]", items: Sequence[Item]) -> Iterator[Made]:
        """Work on the items in threads, each in a space of its own on this database. Results come in order.

        DuckDB gives one core to each 120,000 rows or so, and a partition often has fewer.
        """
        if self is not self.driver or len(items) < 2:
            for item in items:
                with self.tidied():
                    yield work(self, item)
            return

        import duckdb

        at_work: list[DuckDBPyConnection] = []

        def apart(item: Item) -> Made:
            with tempfile.TemporaryDirectory(dir=self.folder) as folder, self.beside(Path(folder)) as space:
                at_work.append(space.db)
                return work(space, item)

        pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))
        try:
            yield from pool.map(apart, items)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            for db in at_work:
                with suppress(duckdb.Error):
                    db.interrupt()
            pool.shutdown()

    def write_parquet(self, query: str) -> Path:
        path = self.new_file(".parquet")
        self.run(f"copy ({query}) to {sql.text(str(path))} (format parquet)")
        return path


@contextmanager
def open_workspace(
    memory_limit: str | None = None, file_name: str | None = None, within: Path | None = None, *, sparing: bool = False
) -> Iterator[Workspace]:
    """The database is in memory, unless it gets a file by which dbt can open it too.

    `sparing` is for work that grows with history: it spills early even without a `memory_limit`.
    """
    import duckdb

    from tidegate.memory_database import memory_database

    with (
        tempfile.TemporaryDirectory(prefix="tidegate-", dir=within) as folder,
        duckdb.connect(Path(folder, file_name)) if file_name else memory_database() as db,
    ):
        # Set after connecting: DuckDB refuses a second connection whose configuration differs.
        spill = sql.text(str(Path(folder, "spill")))
        db.execute(f"set autoinstall_known_extensions = false; set temp_directory = {spill}; {_SESSION}")
        is_sparing = sparing and not memory_limit
        if memory_limit := _sparing_limit(db) if is_sparing else memory_limit:
            db.execute(f"set memory_limit = {sql.text(memory_limit)}")
        with stopped_by(db.interrupt), _interruptible(db), _explained():
            yield Workspace(db, Path(folder), count(1), is_sparing=is_sparing)


def _sparing_limit(db: "DuckDBPyConnection") -> str:
    asked = "select parse_formatted_bytes(current_setting('memory_limit')), current_setting('threads')"
    [(default, threads)] = db.execute(asked).fetchall()
    return f"{min(default, max(_SPARING_BYTES, _BYTES_PER_THREAD * threads))}B"


@contextmanager
def _interruptible(db: "DuckDBPyConnection") -> Iterator[None]:
    """DuckDB turns Ctrl-C into an ordinary error, which could be taken for a rule's or a model's own."""
    try:
        yield
    except RuntimeError as error:
        if str(error) == "Query interrupted":
            # Its other threads would go on, and closing the connection would wait for them.
            db.interrupt()
            raise error.__cause__ or KeyboardInterrupt from None
        raise


@contextmanager
def _explained() -> Iterator[None]:
    import duckdb

    try:
        yield
    except duckdb.Error as error:
        if "No space left" in str(error):
            raise TidegateError(f"A disk is full: {cause(error)}. Make room, and try again.") from error
        if stored := KEY.search(cause(error)):
            raise TidegateError(f"The stored file {stored[0]} cannot be read. {repair_hint()}") from error
        raise


def cause(error: "Error") -> str:
    """Return DuckDB's message without the statement that it quotes after it."""
    return " ".join(str(error).split("\n\nLINE ")[0].split())
