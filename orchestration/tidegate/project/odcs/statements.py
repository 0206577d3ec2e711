"""Checks the SQL and the patterns in a contract with the parser that will run them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from tidegate import sql
from tidegate.engines.errors import EngineError
from tidegate.engines.local import syntax
from tidegate.errors import InvalidProject
from tidegate.project.contracts.rules import PARTITION_VARIABLE, Allowed, Query, Unrunnable
from tidegate.project.contracts.tables import Load, Table
from tidegate.project.contracts.types import no_native_rows
from tidegate.project.documents import YamlNode

# Any other table function could read a file or the network.
_TABLE_FUNCTIONS = {"range", "generate_series", "unnest", "json_each"}
# sqlglot's name for the dialect of each type of server.
_DIALECTS = {
    **{name: name for name in ("athena", "bigquery", "clickhouse", "databricks", "dremio", "exasol", "hive", "mysql")},
    **{name: name for name in ("oracle", "postgres", "presto", "redshift", "snowflake", "teradata", "trino")},
    "postgresql": "postgres",
    "sqlserver": "tsql",
    "synapse": "tsql",
}
# What ECMA-262, the standard's syntax, spells otherwise than RE2. Other escapes are matched so that they stay whole.
_ECMA = re.compile(r"((?:\\u[0-9a-fA-F]{4})+)|\\u(\{[0-9a-fA-F]+\})|\\.|\(\?<(?=\w+>)")


class NotDuckDB(InvalidProject):
    """The statement may be sound in another dialect."""


@dataclass(frozen=True)
class SqlDialects:
    """The dialects besides DuckDB's in which a contract's SQL rules may be written."""

    names: tuple[str, ...] = ()
    # Whether a query that DuckDB would accept as it stands is translated too.
    come_first: bool = False
    # The contract's name for each table, by the folded names that it has on a server.
    tables: Mapping[str, str] = field(default_factory=dict)


def sql_dialects(document: YamlNode, *, strict: bool) -> SqlDialects:
    types = [server["type"].text for server in document["servers"]]
    come_first = strict and not {"local", "duckdb"} & set(types)
    tables = {node["name"].text.casefold(): node["name"].text for node in document["schema"]}
    for node in document["schema"] if come_first else ():
        tables.setdefault(
            node["physicalName"].text.rpartition(".")[2].casefold() or node["name"].text, node["name"].text
        )
    return SqlDialects(tuple(dict.fromkeys(_DIALECTS[each] for each in types if each in _DIALECTS)), come_first, tables)


def unrunnable(invalid: InvalidProject) -> Unrunnable:
    problem = invalid.problems[0]
    return Unrunnable(re.sub("^The ", "the ", problem.message).rstrip("."), problem.remedy)


def pattern_test(node: YamlNode, values: tuple[str, ...] | None = None) -> Allowed | Unrunnable:
    def respelled(found: re.Match[str]) -> str:
        if found[1]:
            characters = bytes.fromhex(found[1].replace("\\u", "")).decode("utf-16-be", "surrogatepass")
            return "".join(rf"\x{{{ord(character):04X}}}" for character in characters)
        return rf"\x{found[2]}" if found[2] else found[0].replace("(?<", "(?P<")

    pattern = _ECMA.sub(respelled, node.text)
    try:
        syntax.ask(f"select regexp_matches('', {sql.text(pattern)})")
    except EngineError as error:
        reason = f"the pattern is not valid: {error.headline.partition(': ')[2]}"
        return Unrunnable(reason, "Patterns are RE2: rewrite it without look-arounds and back-references.")
    return Allowed(values, pattern)


def query_test(node: YamlNode, table: Table, column: str | None, dialects: SqlDialects) -> Query | Unrunnable:
    """Of the query as written and its translations, take the first that DuckDB can run on the table."""
    texts: list[str | None] = [node.text]
    if dialects.names:
        from tidegate.project.odcs.translation import translated

        others = [translated(node.text, name, table, dialects.tables) for name in dialects.names]
        texts = [*others, *texts] if dialects.come_first else [*texts, *others]
    queries, failures = [], []
    for text in (text for text in texts if text is not None):
        try:
            queries.append(Query(*read_statement(replace(node, text=text), table.name, column)))
        except InvalidProject as invalid:
            failures.append(invalid)
    if len(queries) > 1:
        return min(queries, key=lambda query: (len(query.tables), not query.tables and not _binds(query, table)))
    if not queries and not dialects.names and not isinstance(failures[0], NotDuckDB):
        raise failures[0]
    return queries[0] if queries else unrunnable(failures[0])


def _binds(query: Query, table: Table) -> bool:
    try:
        _types(query.statement, table)
    except EngineError:
        return False
    return True


def _types(statement: str, table: Table) -> list[str]:
    described = f"describe with {sql.name(table.name)} as {no_native_rows(table)} select * from (\n{statement}\n)"
    return [row[1] for row in syntax.ask(described)]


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
    tokens = syntax.tokens(statement)
    if tokens and statement.encode()[tokens[-1][0] :].startswith(b";"):
        statement = statement.encode()[: tokens[-1][0]].decode()
    try:
        if not is_one_select(statement):
            raise node.error("The query is not one SELECT statement.", "A rule may only read: write a single SELECT.")
    except EngineError as error:
        reason = str(error).partition(": ")[2]
        remedy = "Write it in DuckDB's dialect, or list a server whose type names its own."
        raise NotDuckDB([node.problem(f"The query is not valid SQL: {reason}.", remedy)]) from None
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
        types = _types(statement, table)
    except EngineError as error:
        raise node.error(f"The query cannot be run: {error.headline.rstrip('.!')}.", "Correct it.") from None
    if len(types) != 1 or not re.fullmatch("DATE|TIMESTAMP.*[^]]|TIMESTAMP", types[0]):
        raise node.error(f"The query gives {', '.join(types).lower()}, which is not one timestamp.", "Cast it to one.")
    if (table.grain or table.load is not Load.SNAPSHOT) and not is_plain_maximum(statement):
        message = "The query needs the whole table at once, and the feed comes in several batches."
        raise node.error(message, "Write it as: select max(...) from {object} where ...")
    return statement
