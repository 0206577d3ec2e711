"""What Tidegate cannot build, what it builds differently from dbt, and how it builds the rest."""

from collections.abc import Iterator
from typing import Any

from tidegate.errors import Problem
from tidegate.project import dbt_side_effects
from tidegate.project.dbt.features.microbatch import is_microbatch
from tidegate.project.dbt.graph import Graph
from tidegate.project.source_files import MOST_DATA_BYTES

_AS_A_SOURCE = "Declare it as a source with an `external_location`, and give that a contract."


def refusals(graph: Graph, node: dict[str, Any]) -> Iterator[tuple[str, str]]:
    name = node["name"]
    if node["unique_id"] in graph.hooks.own_tables:
        return
    for parts in dbt_side_effects.tables_named(node["raw_code"]) if node.get("language") == "sql" else ():
        # A build of everything would find such a table by luck, and a change to it would rebuild nothing.
        meant = graph.by_relation.get(((graph.target.schema.lower(), *parts)[-2], parts[-1]), set())
        if meant and meant.isdisjoint({node["unique_id"], *node["depends_on"]["nodes"]}):
            yield (
                f"{name} reads {'.'.join(parts)} by name, so dbt does not know of that dependency.",
                "Use ref() or source().",
            )
    for path in dbt_side_effects.files_read(node.get("raw_code") or ""):
        if not graph.sources.data_files(path):
            reason = f"is missing, lies outside the dbt project or is over {MOST_DATA_BYTES >> 20} MB"
            yield f"{name} reads {path} directly, which {reason}.", _AS_A_SOURCE


def hidden_inputs(graph: Graph, node: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Only running it tells which schema it means, so `init` leaves it out, but `validate` only warns."""
    is_sql = node.get("language") == "sql" and node["resource_type"] != "test"
    if not is_sql or node["unique_id"] in graph.hooks.own_tables:
        return
    for table in dbt_side_effects.tables_in_computed_schemas(node["raw_code"]):
        meant = {each for (_, name), nodes in graph.by_relation.items() if name == table for each in nodes}
        if meant and meant.isdisjoint({node["unique_id"], *node["depends_on"]["nodes"]}):
            yield (
                f"{node['name']} reads {table} by name, so it is not built again when that changes.",
                "Use ref() or source().",
            )


def limit_warnings(graph: Graph, node: dict[str, Any]) -> Iterator[Problem]:
    name, kind, code = node["name"], node["resource_type"], graph.code(node["unique_id"])

    def caution(message: str, remedy: str, clue: str | None = None) -> Problem:
        place = graph.sources.place(graph.file(node), clue) if clue else graph.place(node)
        return place.problem(message, remedy, warning=True)

    hooks, node_id = graph.hooks, node["unique_id"]
    if node_id in hooks.own_tables or hooks.only_records_the_run(node_id):
        return
    for why, remedy in dict.fromkeys(filter(None, (hooks.why_not_run(node_id, hook) for hook in hooks.of(node_id)))):
        which = f"The hook {name}" if kind == "operation" else f"A hook of {name}"
        yield caution(f"{which} {why}, so it is not run.", remedy)
    if kind not in ("model", "snapshot", "function"):
        return
    yield from (caution(*each) for each in hidden_inputs(graph, node))
    if node["config"].get("materialized") == "external":
        message = f"{name} is built as a table: its file would be written before the audit."
        yield caution(message, "To get the file, declare a copy on an exposure.", "external")
    for found, what in (
        (dbt_side_effects.clock_read(code), "reads the clock"),
        (dbt_side_effects.randomness_used(code), "relies on chance"),
    ):
        if found:
            message = f"{name} {what} ({found}), so a rebuild can give other rows."
            yield caution(
                message, "The model is built again only when an input changes. Take the value from the data.", found
            )
    for path in dbt_side_effects.files_read(node["raw_code"]):
        message = f"{name} reads {path} directly. Like a seed, it is recorded with the code, and no contract checks it."
        yield caution(message, _AS_A_SOURCE, path)


def how_rebuilt(node: dict[str, Any], keeps_history: bool) -> str:
    materialized = node["config"].get("materialized")
    if keeps_history:
        return f"{materialized}: goes on from its published rows, which only a release advances"
    if node["resource_type"] == "function" or materialized == "table_function":
        return "function: created in each build that calls it"
    if is_microbatch(node["config"]):
        return "microbatch: built afresh, batch by batch, from its inputs"
    return {
        "seed": "seed: loaded from its file",
        "ephemeral": "ephemeral: written into the models that read it",
        "incremental": "incremental: built afresh from all of its inputs, so is_incremental() is false",
    }.get(materialized, f"{'Python' if node.get('language') == 'python' else materialized}: built afresh")
