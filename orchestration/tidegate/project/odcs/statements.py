"""Checks the SQL and the patterns in a contract with the parser that will run them."""

import json
import re
from collections.abc import Iterator
from typing import Any

import duckdb

from tidegate import sql
from tidegate.project.contracts.rules import PARTITION_VARIABLE
from tidegate.project.documents import YamlNode

# Any other table function could read a file or the network.
_TABLE_FUNCTIONS = ("range", "generate_series", "unnest", "json_each")


def read_pattern(node: YamlNode) -> str:
    try:
        duckdb.cursor().execute(f"select regexp_matches('', {sql.text(node.text)})")
    except duckdb.Error as error:
        raise node.error(
            f"The pattern is not valid: {str(error).splitlines()[0].partition(': ')[2]}.",
            "Patterns are RE2: rewrite it without look-arounds and back-references.",
        ) from None
    return node.text


def read_statement(node: YamlNode, table: str, column: str | None) -> tuple[str, tuple[str, ...]]:
    """Return a read-only statement with its placeholders filled, and the tables that it names."""

    def fill(match: re.Match[str]) -> str:
        name = table if match[2] in ("object", "table", "model") else column
        if name is None:
            raise node.error(f"{match[0]} is used in a rule of the whole table.", "Move the rule under a column.")
        return sql.name(name)

    placeholder = r"(\"?)\$?\{(object|table|model|property|column|field)\}\1"
    statement = re.sub(
        r"('?)\$?\{partition\}\1", f"getvariable('{PARTITION_VARIABLE}')", re.sub(placeholder, fill, node.text)
    )
    tokens = duckdb.tokenize(statement)
    if tokens and statement.encode()[tokens[-1][0] :].startswith(b";"):
        statement = statement.encode()[: tokens[-1][0]].decode()
    (serialized,) = duckdb.cursor().execute(f"select json_serialize_sql({sql.text(statement)})").fetchall()[0]
    tree = json.loads(serialized)
    if tree["error"] and tree["error_type"] == "parser":
        raise node.error(f"The query is not valid SQL: {tree['error_message']}.", "Write it in DuckDB's dialect.")
    if tree["error"] or len(tree["statements"]) != 1:
        raise node.error("The query is not one SELECT statement.", "A rule may only read: write a single SELECT.")
    parts = list(parts_of(tree))
    for part in parts:
        if part.get("type") == "TABLE_FUNCTION" and part["function"].get("function_name") not in _TABLE_FUNCTIONS:
            raise node.error(
                f"The query calls {part['function'].get('function_name')}(), which can read outside the project.",
                "Read {object} and other contracts' tables, by name.",
            )
    defined = {entry["key"].casefold() for part in parts if "cte_map" in part for entry in part["cte_map"]["map"]}
    named = {
        ".".join(filter(None, (part["catalog_name"], part["schema_name"], part["table_name"])))
        for part in parts
        if part.get("type") == "BASE_TABLE"
    }
    # Outside its own WITH, a name with a dot would be taken for a file.
    local = {name for name in defined if "." not in name} | {table.casefold()}
    return statement, tuple(sorted(name for name in named if name.casefold() not in local))


def parts_of(tree: Any) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
    for child in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from parts_of(child)
