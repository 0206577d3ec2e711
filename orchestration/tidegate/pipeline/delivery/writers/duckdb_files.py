"""Creates DuckDB files that the older DuckDB inside a BI driver can open too."""

import re
from collections.abc import Iterable
from pathlib import Path

from tidegate import sql
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.project.contracts.tables import Table

# What DuckDB 1.x itself writes.
WIDELY_READ = "v1.0.0"
_QUOTED = re.compile(r"""'[^']*'|"[^"]*\"""")
# In a struct, a word with a space after it is a field's name.
_NEWER_TYPE = re.compile(r"\b(?:VARIANT|TUPLE|TIME_NS|TIMESTAMPTZ_NS|STRUCT(?!\([^)]))\b(?! )")


def newer_columns(tables: Iterable[Table]) -> list[str]:
    """Name the columns of a type that DuckDB 1.2 lacks. One of them keeps it from opening the whole file."""
    return [
        f"{table.name}.{column.name}"
        for table in tables
        for column in table.columns
        if _NEWER_TYPE.search(_QUOTED.sub("_", column.native or ""))
    ]


def storage_version_for(tables: Iterable[Table]) -> str:
    return "latest" if newer_columns(tables) else WIDELY_READ


def storage_version_of(space: LocalWorkspace, database: str) -> str:
    own = f"from duckdb_databases() where database_name = {sql.text(database)}"
    return str(space.value(f"select tags['storage_version'] {own}")).removesuffix("+")


def create(space: LocalWorkspace, path: Path, database: str, storage_version: str) -> None:
    options = f"type duckdb, storage_version {sql.text(storage_version)}"
    space.run(f"attach {sql.text(str(path))} as {sql.name(database)} ({options})")
