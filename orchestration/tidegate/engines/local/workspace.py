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

from tidegate import scratch, sql
from tidegate.engines import relations
from tidegate.engines.dialect import DUCKDB
from tidegate.engines.errors import EngineError
from tidegate.engines.local.failures import translated
from tidegate.engines.local.interrupts import stopped_by
from tidegate.engines.session import SqlSession
from tidegate.errors import TidegateError
from tidegate.project.contracts.tables import Table
from tidegate.storage.store.files import KEY, repair_hint

# `status` and `hold` import this module and run no query, so DuckDB is imported where it is used.
if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Item = TypeVar("Item")
Made = TypeVar("Made")
# The machine's own zone must never shape a result.
_SESSION = "set python_enable_replacements = false; set enable_progress_bar = false; set TimeZone = 'UTC'"
_MOST_THREADS, _ROWS_AT_ONCE = 4, 1000
# Left to itself, DuckDB fills most of the machine's memory before it spills. It needs some for each thread.
_SPARING_BYTES, _BYTES_PER_THREAD = 1_100_000_000, 250_000_000
_LIMIT = "select parse_formatted_bytes(current_setting('memory_limit'))"
_OUT_OF_MEMORY = ("Out of Memory Error", "could not allocate block", "failed to pin block")


@dataclass(frozen=True)
class LocalWorkspace(SqlSession):
    """A connection and a folder, both gone when the work is done."""

    dialect = DUCKDB

    db: "DuckDBPyConnection"
    folder: Path
    _serial: "count[int]"
    # Its memory limit is Tidegate's own choice, and gives way to work that cannot spill.
    is_sparing: bool = field(default=False, kw_only=True)

    def new_name(self, stem: str) -> str:
        return f"{sql.RESERVED_PREFIX}{stem}_{next(self._serial)}"

    def new_file(self, suffix: str) -> Path:
        return self.folder / f"{next(self._serial)}{suffix}"

    def run(self, statement: str, parameters: object = None) -> None:
        with self._querying():
            self._execute(statement, parameters)

    def run_for_each(self, statement: str, parameters: Sequence[Sequence[object]]) -> None:
        with self._querying():
            self.db.executemany(statement, parameters)

    def rows(self, query: str, parameters: object = None) -> list[tuple[Any, ...]]:
        with self._querying():
            return self._execute(query, parameters).fetchall()

    def stream(self, query: str) -> tuple[list[str], Iterator[tuple[Any, ...]]]:
        """Return the columns' names, and rows that are fetched as they are needed. Another query ends them."""

        def fetched() -> Iterator[tuple[Any, ...]]:
            while True:
                with self._querying():
                    some = cursor.fetchmany(_ROWS_AT_ONCE)
                if not some:
                    return
                yield from some

        with self._querying():
            cursor = self._execute(query)
        return [column[0] for column in cursor.description], fetched()

    def arrow(self, query: str) -> Any:
        with self._querying():
            return self.db.sql(query).to_arrow_table()

    @contextmanager
    def _querying(self) -> Iterator[None]:
        with _interruptible(self.db), translated():
            yield

    def _execute(self, statement: str, parameters: object = None) -> "DuckDBPyConnection":
        while True:
            try:
                with translated():
                    return self.db.execute(statement, parameters)
            except EngineError as error:
                if not self.gives_way(str(error)):
                    raise

    def gives_way(self, error: str) -> bool:
        """Double a limit that nobody asked for if it caused the error, and say whether to try again."""
        if not (self.is_sparing and any(words in error for words in _OUT_OF_MEMORY)):
            return False
        [(limit,)] = self.db.execute(_LIMIT).fetchall()
        [(default,)] = self.db.execute(f"reset memory_limit; {_LIMIT}").fetchall()
        if 2 * limit < default:
            self.db.execute(f"set memory_limit = '{2 * limit}B'")
        return bool(limit < default)

    def columns(self, relation: str) -> dict[str, str]:
        """Return the name and type of each column of a table, view, table function or bracketed query."""
        return {row[0]: row[1] for row in self.rows(f"describe select * from {relation}")}

    def are_alike(self, files: Sequence[Path]) -> bool:
        """Tell whether there are several Parquet files, and all have the same columns and types."""
        if len(files) < 2:
            return False
        columns = f"parquet_schema([{', '.join(map(sql.path_to_read, files))}])"
        holders = f"select count(*) as n from (select * exclude (file_name) from {columns}) as own group by own"
        return bool(self.value(f"select min(n) from ({holders})") == len(files))

    def ascends(self, relation: str, key: str) -> bool:
        """A no comes at once."""
        rises = f"select k > lag(k) over () as rises from (select ({key}) as k from {relation})"
        return len(self.rows(f"from ({rises}) where rises is not true limit 2")) < 2

    def maybe_repeated(self, relation: str, key: str) -> str | None:
        if self.ascends(relation, key):
            return None
        # Sorting hashes is quicker than grouping keys. They only rule rows out.
        shared = self.kept(f"from (select hash({key}) as h from {relation}) qualify h = lag(h) over (order by h)")
        if not self.rows(f"from {shared} limit 1"):
            return None
        return f"(from {relation} where hash({key}) in (from {shared}))"

    def kept(self, query: str) -> str:
        self.run(f"create temp table {(name := self.new_name('kept'))} as {query}")
        return name

    def discard(self, kept: str) -> None:
        self.run(f"drop table {kept}")

    def written(self, query: str) -> list[Path]:
        return [self.write_parquet(query)]

    def files(self, paths: Sequence[Path]) -> str:
        return sql.read_parquet(paths)

    def table(self, table: Table, paths: Sequence[Path]) -> str:
        return relations.stored_rows(table, paths)

    def numbered_files(self, table: Table, paths: Sequence[Path]) -> str:
        return relations.numbered_files(table, paths)

    def numbered_rows(self, file: Path) -> str:
        return f"(select *, {sql.row_place([file])} + 1 as {sql.LINE} from {sql.read_parquet([file])})"

    @contextmanager
    def tidied(self) -> Iterator[None]:
        """Remove the files and temporary tables that are made meanwhile, so that a long run does not pile them up."""
        files, began = set(self.folder.iterdir()), next(self._serial)
        yield
        # Each table is numbered by `new_name`, so work that took no number has made none.
        if next(self._serial) > began + 1:
            is_new = f"try_cast(regexp_extract(table_name, '_([0-9]+)$', 1) as bigint) > {began}"
            for (table,) in self.rows(f"select table_name from duckdb_tables() where temporary and {is_new}"):
                self.run(f"drop table temp.{sql.name(table)}")
        for file in set(self.folder.iterdir()) - files:
            if file.is_file() and file.suffix != ".wal":
                file.unlink()

    @contextmanager
    def beside(self, folder: Path | None = None) -> "Iterator[LocalWorkspace]":
        """Give a space for another thread. It sees this one's files and tables, but for the temporary ones."""
        with self.db.cursor() as db:
            db.execute(_SESSION)
            yield LocalWorkspace(db, folder or self.folder, self._serial, is_sparing=self.is_sparing)

    def side_by_side(self, work: "Callable[[LocalWorkspace, Item], Made]", items: Sequence[Item]) -> Iterator[Made]:
        """Work on the items in threads, each in a space of its own on this database. Results come in order.

        DuckDB gives one core to each 120,000 rows or so, and a partition often has fewer.
        """
        if len(items) < 2:
            for item in items:
                with self.tidied():
                    yield work(self, item)
            return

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
                with suppress(EngineError), translated():
                    db.interrupt()
            pool.shutdown()

    def write_parquet(self, query: str) -> Path:
        path = self.new_file(".parquet")
        self.run(f"copy ({query}) to {sql.text(str(path))} (format parquet)")
        return path


@contextmanager
def open_workspace(
    memory_limit: str | None = None, file_name: str | None = None, within: Path | None = None, *, sparing: bool = False
) -> Iterator[LocalWorkspace]:
    """The database is in memory, unless it gets a file by which dbt can open it too.

    `sparing` is for work that grows with history: it spills early even without a `memory_limit`.
    """
    import duckdb

    from tidegate.engines.local.memory_database import memory_database

    with (
        scratch.folder(within) as folder,
        duckdb.connect(Path(folder, file_name)) if file_name else memory_database() as db,
    ):
        # Set after connecting: DuckDB refuses a second connection whose configuration differs.
        spill = sql.text(str(Path(folder, "spill")))
        db.execute(f"set autoinstall_known_extensions = false; set temp_directory = {spill}; {_SESSION}")
        if file_name:
            # The file is thrown away, and packing its text takes longer than writing it.
            db.execute("set disabled_compression_methods = 'fsst,dict_fsst,zstd'")
        is_sparing = sparing and not memory_limit
        if memory_limit := _sparing_limit(db) if is_sparing else memory_limit:
            db.execute(f"set memory_limit = {sql.text(memory_limit)}")
        with stopped_by(db.interrupt), _interruptible(db), _explained():
            yield LocalWorkspace(db, folder, count(1), is_sparing=is_sparing)


def _sparing_limit(db: "DuckDBPyConnection") -> str:
    [(default, threads)] = db.execute(f"{_LIMIT}, current_setting('threads')").fetchall()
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
    try:
        with translated():
            yield
    except EngineError as error:
        if error.is_full_disk:
            raise TidegateError(f"A disk is full: {error}. Make room, and try again.") from error
        if stored := KEY.search(str(error)):
            raise TidegateError(f"The stored file {stored[0]} cannot be read. {repair_hint()}") from error
        raise
