"""Questions to DuckDB about users' SQL, patterns and types. No rows are read, so `project` may ask them too."""

from collections.abc import Iterable
from typing import Any

import duckdb

from tidegate.engines.errors import EngineError
from tidegate.engines.local.failures import translated
from tidegate.engines.local.memory_database import memory_database

VERSION = duckdb.__version__


@translated()
def ask(query: str) -> list[tuple[Any, ...]]:
    return duckdb.cursor().execute(query).fetchall()


@translated()
def selects(text: str) -> list[bool]:
    """Tell of each statement whether it is a SELECT."""
    return [each.type == duckdb.StatementType.SELECT for each in duckdb.cursor().extract_statements(text)]


def tokens(statement: str) -> list[tuple[int, bool]]:
    """Return the byte at which each token starts, and whether it is a comment."""
    return [(start, kind == duckdb.token_type.comment) for start, kind in duckdb.tokenize(statement)]


@translated()
def check_expression(text: str) -> None:
    duckdb.SQLExpression(text)


@translated()
def run_without_files(statements: Iterable[str]) -> None:
    with duckdb.connect(config={"enable_external_access": False, "python_enable_replacements": False}) as db:
        for statement in statements:
            db.execute(statement)


def type_name(written: str) -> str | None:
    """Return DuckDB's own spelling of a type, which is safe to write into SQL, or None if it is none."""
    try:
        with translated(), memory_database() as db:
            return str(db.sqltype(written))
    except EngineError:
        return None
