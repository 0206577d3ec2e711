"""Reads a model's compiled SQL with sqlglot. It is slow to import, so import this only when there is SQL to read."""

import logging
from collections.abc import Sequence

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify

from tidegate.quality.lineage.steps import SourceStep

DIALECT = "duckdb"


class UntraceableSql(Exception):
    """What the SQL does cannot be told. The message quotes none of it."""


def qualified(sql: str, sources: Sequence[SourceStep]) -> exp.Query:
    """Return the query with every `*` spelled out, every column tied to its table, and all names in lower case."""
    # Its warnings quote the SQL on the terminal.
    logging.getLogger("sqlglot").setLevel(logging.ERROR)
    known: dict[str, dict[str, dict[str, str]]] = {}
    for source in sources:
        known.setdefault(source.schema, {})[source.identifier] = dict.fromkeys(source.columns, "unknown")
    try:
        query = sqlglot.parse_one(sql, dialect=DIALECT)
        if not isinstance(query, exp.Query):
            raise UntraceableSql("its SQL is not one query")
        for named in query.find_all(exp.Table, exp.Column):
            named.set("catalog", None)
        query = qualify(query, dialect=DIALECT, schema=dict(known), validate_qualify_columns=False)
    except (SqlglotError, RecursionError, ValueError):
        raise UntraceableSql("its SQL cannot be parsed") from None
    if query.find(exp.Pivot, exp.Columns, exp.TableColumn, exp.PositionalColumn):
        raise UntraceableSql("its SQL pivots, or takes columns by pattern, by position or as a whole row")
    if any(clause.recursive for clause in query.find_all(exp.With)):
        raise UntraceableSql("its SQL is recursive")
    return query


def without_values(sql: str) -> str | None:
    """Return the SQL without comments, and with `?` for each text and each number of more than two digits."""
    try:
        tokens = sqlglot.tokenize(sql, DIALECT)
    except SqlglotError:
        return None
    pieces, end = [], 0
    for token in tokens:
        gap = sql[end : token.start]
        pieces.append(gap if not gap.strip() else "\n" if "\n" in gap else " ")
        if token.token_type.name.endswith("STRING"):
            pieces.append("'?'")
        elif token.token_type.name == "NUMBER" and len(token.text) > 2:
            pieces.append("?")
        else:
            pieces.append(sql[max(end, token.start) : token.end + 1])
        end = token.end + 1
    return "".join(pieces).strip()
