"""A SQL rule in a server's dialect, as DuckDB's. sqlglot is slow to import, so import this only when it is needed."""

import logging
import re
from collections.abc import Mapping

import sqlglot
from sqlglot import exp
from sqlglot.errors import ErrorLevel, SqlglotError

from tidegate import sql
from tidegate.project.contracts.tables import Table

_MARK = f"{sql.RESERVED_PREFIX}placeholder_"


def translated(query: str, dialect: str, table: Table, tables: Mapping[str, str]) -> str | None:
    """Keep its placeholders. `tables` gives the contract's name for each of the server's, which are folded."""
    # No dialect can parse a brace where a name belongs.
    marked = re.sub(r"\$?\{(\w+)\}", lambda found: _MARK + found[1] if found[1].isalpha() else found[0], query)
    # Its warnings quote the SQL on the terminal.
    logging.getLogger("sqlglot").setLevel(logging.ERROR)
    try:
        tree = sqlglot.parse_one(marked, dialect=dialect)
        if not isinstance(tree, exp.Query):
            return None
        _rename(tree, table, tables)
        # Where the server's `/` keeps whole numbers whole, so does DuckDB's `//`, which leaves fractions alone.
        for division in [each for each in tree.find_all(exp.Div) if each.args.get("typed")]:
            division.replace(exp.IntDiv(this=division.this, expression=division.expression))
        written = tree.sql(dialect="duckdb", unsupported_level=ErrorLevel.RAISE, comments=False)
    except (SqlglotError, RecursionError, ValueError):
        return None
    return re.sub(rf"{_MARK}([A-Za-z]+)", r"{\1}", written)


def _rename(tree: exp.Query, table: Table, tables: Mapping[str, str]) -> None:
    """Name tables and columns as the contract does, without the server's database and schema."""
    defined = {each.alias.casefold() for each in tree.find_all(exp.CTE)}
    for each in list(tree.find_all(exp.Table)):
        name = None if each.name.casefold() in defined and not each.db else tables.get(each.name.casefold())
        if name or each.name.startswith(_MARK):
            each.set("db", None)
            each.set("catalog", None)
        if name and name.casefold() != each.name.casefold():
            each.set("alias", each.args.get("alias") or exp.TableAlias(this=each.this))
            each.set("this", exp.to_identifier(name, quoted=True))
    own = {table.name.casefold(), *defined}
    if all(each.name.casefold() in own or each.name.startswith(_MARK) for each in tree.find_all(exp.Table)):
        columns = {alias.casefold(): column.name for column in table.columns for alias in column.aliases}
        given = {each.alias.casefold() for each in tree.find_all(exp.Alias)}
        for column in tree.find_all(exp.Column):
            if column.name.casefold() in columns.keys() - given:
                column.set("this", exp.to_identifier(columns[column.name.casefold()], quoted=True))
