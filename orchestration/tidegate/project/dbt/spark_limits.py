"""What `engine: spark` cannot build or judge, as far as the project's files show."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from tidegate.errors import Problem
from tidegate.project import dbt_side_effects
from tidegate.project.contracts.rules import Query
from tidegate.project.contracts.tables import Table
from tidegate.project.dbt.features.microbatch import is_microbatch
from tidegate.project.dbt.graph import Graph
from tidegate.project.project import Project

_OR_DUCKDB = "or use `engine: duckdb`."
# Microbatch models are refused whether or not they keep history.
_STRATEGIES = (None, "default", "append", "merge", "delete+insert", "microbatch")
_OF_DUCKDBS_MERGE = ("merge_clauses", "merge_on_using_columns", "merge_update_set_expressions")
# Macros of dbt's that only one engine would call, if the project has its own.
_OWN_WAY = re.compile(
    r"materialization_(snapshot|incremental)_\w+|(default|duckdb|spark)__snapshot_(hash_arguments|get_time)"
    r"|(duckdb|spark)__(snapshot_staging_table|build_snapshot_table)"
    r"|((default|duckdb)__)?(snapshot_merge_sql|build_snapshot_staging_table|get_(delete_insert_)?merge_sql"
    r"|get_incremental_(default|append|merge|delete_insert)_sql|process_schema_changes|sync_column_schemas)"
)
_CALLS_JAVA = re.compile(r"\b(java_method|reflect|try_reflect|identifier)\b\W*\(", re.IGNORECASE)


def spark_problems(project: Project, graph: Graph) -> Iterator[Problem]:
    for table in project.tables.values():
        yield from _table_problems(table)
    histories = {product.node: product.table for product in project.products.values() if product.keeps_history}
    for macro in graph.manifest["macros"].values() if histories else ():
        if macro["package_name"] == graph.manifest["metadata"]["project_name"] and _OWN_WAY.fullmatch(macro["name"]):
            message = f"{macro['name']} changes how dbt keeps history, and Spark and DuckDB would not both follow it."
            place = graph.sources.place(graph.file(macro), macro["macro_sql"].strip().partition("\n")[0])
            yield place.problem(message, f"Remove the macro, {_OR_DUCKDB}")
    for node_id in sorted({*project.nodes, *(feed.node for feed in project.feeds.values())}):
        node = graph.nodes[node_id]
        name, place = node["name"], graph.place(node)
        for key, why, remedy in _unlike_duckdb(node["config"], histories[node_id]) if node_id in histories else ():
            line = graph.sources.place(graph.file(node), name if node["resource_type"] == "snapshot" else "", key)
            yield line.problem(f"{name} keeps history, and {why}.", f"{remedy}, {_OR_DUCKDB}")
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


def _unlike_duckdb(config: Mapping[str, Any], table: Table) -> Iterator[tuple[str, str, str]]:
    """Yield each setting with which Spark would not give a history the same rows, with the reason and the remedy."""
    if (strategy := config.get("incremental_strategy")) not in _STRATEGIES:
        why = f"Spark lacks the strategy {strategy}"
        yield "incremental_strategy", why, "Use append, merge or delete+insert"
    for key in (key for key in _OF_DUCKDBS_MERGE if strategy == "merge" and config.get(key)):
        yield key, f"Spark lacks `{key}`", "Say it with `unique_key`, `merge_update_columns` and the model's SQL"
    if isinstance(unique := config.get("unique_key"), str) and "," in re.sub(r"\(.*\)|'.*?'", "", unique):
        yield "unique_key", "the engines compare NULLs differently in a key of several columns in one text", "List them"
    if "infinity" in str(config.get("dbt_valid_to_current")).lower():
        yield "dbt_valid_to_current", "Spark has no infinite time", "Use a day such as 9999-12-31"
    valid_from = (config.get("snapshot_meta_column_names") or {}).get("dbt_valid_from") or "dbt_valid_from"
    notes_deletes = config.get("invalidate_hard_deletes") or config.get("hard_deletes") not in (None, "ignore")
    if notes_deletes and any(
        (each.name.lower(), each.type) == (valid_from.lower(), "VARCHAR") for each in table.columns
    ):
        yield "updated_at", "Spark would rewrite its times, which are text", "Cast `updated_at` to a timestamp"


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
