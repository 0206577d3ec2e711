"""`dbt build` of chosen nodes, on a scratch database whose sources are views."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from tidegate import sql
from tidegate.engine.database import Scratch
from tidegate.errors import TidegateError
from tidegate.project.dbt.command import invoke
from tidegate.project.dbt.parsing import ParsedDbt
from tidegate.project.project import Project, Relation

_TAG = "tidegate_selected"


@dataclass(frozen=True)
class NodeRun:
    # One of dbt's own: success, pass, warn, fail, error or skipped.
    status: str
    message: str = ""
    failures: int = 0
    compiled: str | None = None


def relation_name(project: Project, relation: Relation) -> str:
    return sql.name(project.target.database, relation.schema, relation.identifier)


def bind(scratch: Scratch, project: Project, relation: Relation, rows: str) -> None:
    """Make `relation` a view of `rows`, in place of whatever it was."""
    name = relation_name(project, relation)
    scratch.run(f"create schema if not exists {sql.name(project.target.database, relation.schema)}")
    wanted = f"({sql.texts((relation.schema.lower(), relation.identifier.lower()))})"
    if scratch.rows(f"from duckdb_tables() where (lower(schema_name), lower(table_name)) = {wanted} and not temporary"):
        scratch.run(f"drop table {name}")
    scratch.run(f"create or replace view {name} as from {rows}")


def run_nodes(
    scratch: Scratch, project: Project, dbt: ParsedDbt, nodes: Collection[str], on_built: Callable[[str], None]
) -> dict[str, NodeRun]:
    """Build exactly `nodes`. `on_built` is called for each model once it exists, before anything reads it."""
    manifest = dbt.manifest()
    # A tag selects exactly; dbt's names and paths also match whatever lies below them.
    for node in nodes:
        (manifest.unit_tests[node].config if node in manifest.unit_tests else manifest.nodes[node]).tags.append(_TAG)
    for feed in project.feeds.values():
        _read_from_database(manifest.sources[feed.node])
    crashes: list[Exception] = []

    def on_event(event: Any) -> None:
        # dbt fires this in the node's own thread, and starts its children only when we return.
        if event.info.name == "NodeFinished" and event.data.run_result.status == "success":
            try:
                on_built(event.data.node_info.unique_id)
            except Exception as error:
                crashes.append(error)

    scratch.run(f"set global TimeZone = {sql.text(project.calendar.timezone)}")
    arguments = ["build", "--select", f"tag:{_TAG}", "--indirect-selection", "empty", "--no-write-json"]
    result = invoke(
        arguments, dbt.code, scratch.folder, scratch.folder, project.target, manifest=manifest, on_event=on_event
    )
    if crashes:
        raise crashes[0]
    if result.exception:
        raise TidegateError(f"dbt could not run: {result.exception}\nCorrect it, then run: tidegate validate")
    runs = {
        ran.node.unique_id: NodeRun(
            str(ran.status), ran.message or "", ran.failures or 0, getattr(ran.node, "compiled_code", None)
        )
        for ran in result.result.results
    }
    if hooks := [run.message for node, run in runs.items() if node.startswith("operation.") and run.status == "error"]:
        raise TidegateError(f"A dbt hook failed: {hooks[0]}\nCorrect it in dbt_project.yml.")
    return {
        node: runs.get(node, NodeRun("skipped"))
        for node in nodes
        if node in manifest.unit_tests or not manifest.nodes[node].is_ephemeral_model
    }


def _read_from_database(source: Any) -> None:
    """dbt-duckdb would otherwise read the landed files themselves, quarantined ones included."""
    for settings in (source.meta, source.source_meta, source.config.meta, source.config._extra):
        for key in ("external_location", "plugin"):
            (settings or {}).pop(key, None)
