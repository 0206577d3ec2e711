"""Checks the SQL and the patterns in a contract with the parser that will run them."""

import re

import duckdb

from tidegate import sql
from tidegate.project.contracts.rules import PARTITION_VARIABLE
from tidegate.project.contracts.tables import Load, Table
from tidegate.project.contracts.types import no_native_rows
from tidegate.project.documents import YamlNode

# Any other table function could read a file or the network.
_TABLE_FUNCTIONS = {"range", "generate_series", "unnest", "json_each"}


def read_pattern(node: YamlNode) -> str:
    try:
        duckdb.cursor().execute(f"select regexp_matches('', {sql.text(node.text)})")
    except duckdb.Error as error:
        message = f"The pattern is not valid: {str(error).splitlines()[0].partition(': ')[2]}."
        raise node.error(message, "Patterns are RE2: rewrite it without look-arounds and back-references.") from None
    return node.text


def read_statement(node: YamlNode, table: str, column: str | None) -> tuple[str, tuple[str, ...]]:
    """Return a read-only statement with its placeholders filled, and the tables that it names."""
    from tidegate.project.sql_reading import is_one_select, reads

    def fill(match: re.Match[str]) -> str:
        name = table if match[2] in ("object", "table", "model") else column
        if name is None:
            raise node.error(f"{match[0]} is used in a rule of the whole table.", "Move the rule under a column.")
        return sql.name(name)

    placeholder = r"(\"?)\$?\{(object|table|model|property|column|field)\}\1"
    statement = re.sub(placeholder, fill, node.text)
    statement = re.sub(r"('?)\$?\{partition\}\1", f"getvariable('{PARTITION_VARIABLE}')", statement)
    tokens = duckdb.tokenize(statement)
    if tokens and statement.encode()[tokens[-1][0] :].startswith(b";"):
        statement = statement.encode()[: tokens[-1][0]].decode()
    try:
        if not is_one_select(statement):
            raise node.error("The query is not one SELECT statement.", "A rule may only read: write a single SELECT.")
    except duckdb.Error as error:
        reason = str(error).split("\n\nLINE ")[0].partition(": ")[2]
        raise node.error(f"The query is not valid SQL: {reason}.", "Write it in DuckDB's dialect.") from None
    found = reads(statement)
    if unsafe := found.functions - _TABLE_FUNCTIONS:
        message = f"The query calls {min(unsafe)}(), which can read outside the project."
        raise node.error(message, "Read {object} and other contracts' tables, by name.")
    # Outside its own WITH, a name with a dot would be taken for a file.
    local = {name.casefold() for name in found.defined if "." not in name} | {table.casefold()}
    return statement, tuple(sorted(name for name in found.tables if name.casefold() not in local))


def read_time_query(node: YamlNode, table: Table) -> str:
    """Return a statement that gives the time of the newest row in one batch of a feed."""
    from tidegate.project.sql_reading import is_plain_maximum

    statement, others = read_statement(node, table.name, None)
    if others:
        raise node.error(f"The query reads {others[0]}, which is another table.", "Read only {object}.")
    try:
        with duckdb.connect() as db:
            rows = f"with {sql.name(table.name)} as {no_native_rows(table)}"
            types = [row[1] for row in db.execute(f"describe {rows} select * from (\n{statement}\n)").fetchall()]
    except duckdb.Error as error:
        raise node.error(
            f"The query cannot be run: {str(error).splitlines()[0].rstrip('.!')}.", "Correct it."
        ) from None
    if len(types) != 1 or not re.fullmatch("DATE|TIMESTAMP.*[^]]|TIMESTAMP", types[0]):
        raise node.error(f"The query gives {', '.join(types).lower()}, which is not one timestamp.", "Cast it to one.")
    if (table.grain or table.load is not Load.SNAPSHOT) and not is_plain_maximum(statement):
        message = "The query needs the whole table at once, and the feed comes in several batches."
        raise node.error(message, "Write it as: select max(...) from {object} where ...")
    return statement
