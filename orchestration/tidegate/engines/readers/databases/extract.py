"""Taking a query's rows out of a source database, without changing it."""

from collections.abc import Mapping
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from tidegate import sql
from tidegate.engines.errors import EngineError
from tidegate.engines.local import syntax, workspace
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.readers.databases import sqlite
from tidegate.engines.readers.databases.locations import DatabaseLocation, UnreachableSource, database_or_folder
from tidegate.engines.readers.databases.statements import bind
from tidegate.project.dbt.command import working_in

__all__ = ["UnreachableSource", "extract", "extracted_rows"]

# Parquet would get these as doubles.
_WIDE_INTEGERS = ("HUGEINT", "UHUGEINT", "BIGNUM")


def extract(
    workspace: LocalWorkspace, location: str | DatabaseLocation, query: str, parameters: Mapping[str, object] = {}
) -> Path:
    """Run one SELECT, and return its rows as a typed Parquet file in the scratch folder.

    `location` is the path of a DuckDB or SQLite file, or a `duckdb:///`, `sqlite:///` or `postgresql://` URL.
    A folder stands for an empty DuckDB database, in which relative paths start there.
    Parameters are written `:name`; those that the query does not use are ignored. Raises `UnreachableSource`.
    """
    place = database_or_folder(location)
    try:
        if place.kind == "duckdb":
            return _from_duckdb(workspace, place, query, parameters)
        if place.kind == "sqlite":
            return sqlite.extract(workspace, place, query, parameters)
        try:
            from tidegate.engines.readers.databases import postgres
        except ImportError:
            raise place.unopened("its driver is not installed", 'Run: pip install "tidegate[postgres]"') from None
        return postgres.extract(workspace, place, query, parameters)
    except EngineError as error:
        raise place.unanswered(str(error)) from None
    except (OSError, UnicodeError) as error:
        remedy = "Check for invalid text in the table, and for free space in the temporary folder."
        raise place.failure("could not be copied", error, remedy) from None


def extracted_rows(
    space: LocalWorkspace, location: str | DatabaseLocation, query: str, parameters: Mapping[str, object] = {}
) -> list[tuple[Any, ...]]:
    return space.rows(f"from {sql.read_parquet([extract(space, location, query, parameters)])}")


def _from_duckdb(space: LocalWorkspace, place: DatabaseLocation, query: str, parameters: Mapping[str, object]) -> Path:
    statement, values = bind(query, parameters, "${}".format)
    # A connection of its own keeps the query away from the scratch tables, and lets go of the file afterwards.
    folder = Path(place.address).absolute() if place.is_folder else None
    with (
        workspace.open_workspace(space.value("select current_setting('memory_limit')")) as own,
        working_in(folder) if folder else nullcontext(),
    ):
        if syntax.selects(statement) != [True]:
            raise place.failure("is only read", "this query is not one SELECT", "Write one SELECT statement.")
        for extension in place.extensions:
            # Nothing is downloaded. A query that needs one that is not installed fails, and DuckDB names it.
            with suppress(EngineError):
                own.run(f"load {sql.name(extension)}")
        if place.buckets:
            own.db.register_filesystem(place.buckets.filesystem)
        if not folder:
            _open(own, place)
        columns = ", ".join(
            f"{sql.name(name)}{'::DECIMAL(38,0)' if type in _WIDE_INTEGERS else ''} as {sql.name(name)}"
            for name, type, *_ in own.rows(f"describe select * from ({statement})", values)
        )
        path = space.new_file(".parquet")
        own.run(f"copy (select {columns} from ({statement})) to {sql.text(str(path))} (format parquet)", values)
    return path


def _open(own: LocalWorkspace, place: DatabaseLocation) -> None:
    try:
        # The file keeps its own name, by which its views may refer to its tables.
        own.run("attach ':memory:' as _tidegate_own; use _tidegate_own; detach memory")
        own.run(f"attach {sql.text(str(Path(place.address).absolute()))} (type duckdb, read_only)")
    except EngineError as error:
        remedy = "Close the program that writes to the database, or name a copy of the file."
        raise place.unopened(str(error), remedy) from None
    attached = own.value("select database_name from duckdb_databases() where path is not null")
    own.run(f"use {sql.name(attached)}")
