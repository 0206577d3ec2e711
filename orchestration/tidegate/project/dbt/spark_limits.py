"""What `engine: spark` cannot build or judge, as far as the project's files show."""

import re
from collections.abc import Iterator

from tidegate.errors import Problem
from tidegate.project import dbt_side_effects
from tidegate.project.contracts.rules import Query
from tidegate.project.contracts.tables import Table
from tidegate.project.dbt.features.microbatch import is_microbatch
from tidegate.project.dbt.graph import Graph
from tidegate.project.project import Project

_OR_DUCKDB = "or use `engine: duckdb`."
_CALLS_JAVA = re.compile(r"\b(java_method|reflect|try_reflect|identifier)\b\W*\(", re.IGNORECASE)


def spark_problems(project: Project, graph: Graph) -> Iterator[Problem]:
    for table in project.tables.values():
        yield from _table_problems(table)
    histories = {product.node for product in project.products.values() if product.keeps_history}
    for node_id in sorted({*project.nodes, *(feed.node for feed in project.feeds.values())}):
        node = graph.nodes[node_id]
        name, place = node["name"], graph.place(node)
        if node_id in histories:
            message = f"{name} keeps history, and Spark cannot merge into a Parquet table."
            yield place.problem(message, f"Build it afresh, {_OR_DUCKDB}")
        if node.get("language") == "python":
            yield place.problem(f"{name} is a Python model, which Spark cannot run here.", f"Write SQL, {_OR_DUCKDB}")
        if is_microbatch(node["config"]):
            message = f"{name} is a microbatch model, and Spark cannot replace a batch of a Parquet table."
            yield place.problem(message, f"Make it a table, {_OR_DUCKDB}")
        if graph.is_function(node_id):
            yield place.problem(f"{name} is a function, which Spark cannot create here.", f"Use a macro, {_OR_DUCKDB}")
        for path in dbt_side_effects.files_read(node.get("raw_code") or ""):
            message = f"{name} reads {path} directly, which Spark's executors cannot."
            yield place.problem(message, f"Make the file a seed or a source, {_OR_DUCKDB}")
        if node["resource_type"] not in ("test", "unit_test") and (database := graph.relation(node_id).database):
            message = f"{name} is in the database {database}, and Spark has only schemas."
            yield place.problem(message, f"Remove its `database`, {_OR_DUCKDB}")


def _table_problems(table: Table) -> Iterator[Problem]:
    for column in table.columns:
        if column.type in ("TIME", "JSON") or column.native in ("BLOB", "INTERVAL"):
            kind = (column.native or column.type).lower()
            message = f"{table.name}.{column.name} is {kind}, a type that Spark and DuckDB do not share."
            yield Problem(table.file, column.line, message, f"Make it a string, {_OR_DUCKDB}")
    for rule in table.rules:
        if isinstance(rule.test, Query) and (call := _CALLS_JAVA.search(rule.test.statement)):
            message = f"The query of {rule.id} calls {call[1]}(), which on Spark can reach outside the project."
            yield Problem(table.file, rule.line, message, "Read {object} and other contracts' tables, by name.")
