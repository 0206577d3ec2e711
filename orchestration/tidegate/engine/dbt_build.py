"""`dbt build` of chosen nodes, on a scratch database whose sources are views."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from tidegate import clock, sql
from tidegate.engine.database import Scratch
from tidegate.errors import TidegateError
from tidegate.project.dbt.command import invoke
from tidegate.project.dbt.parsing import ParsedDbt
from tidegate.project.project import Project, Relation

_TAG = "tidegate_selected"
_CHANGES_ROWS = re.compile(r"\b(insert|update|delete|merge|alter|truncate|replace)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Model:
    """What lineage needs to know of a model or a seed."""

    file: str
    checksum: str
    # sql, python or seed.
    language: str
    relation: Relation
    # Ephemeral models are looked through: dbt writes their SQL into that of their readers.
    parents: dict[str, Relation]
    hooks_change_rows: bool
    # The name and owner of each exposure that depends on it.
    exposures: tuple[tuple[str, str | None], ...]


@dataclass(frozen=True)
class NodeRun:
    # One of dbt's own: success, pass, warn, fail, error or skipped.
    status: str
    message: str = ""
    failures: int = 0
    compiled: str | None = None
    started: datetime | None = None
    ended: datetime | None = None
    # Its place in the order in which dbt ran them.
    position: int = 0
    model: Model | None = None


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
    times: dict[tuple[str, str], datetime] = {}

    def on_event(event: Any) -> None:
        if event.info.name in ("NodeStart", "NodeFinished"):
            times[event.info.name, event.data.node_info.unique_id] = clock.now()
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
            str(ran.status),
            ran.message or "",
            ran.failures or 0,
            getattr(ran.node, "compiled_code", None),
            times.get(("NodeStart", ran.node.unique_id)),
            times.get(("NodeFinished", ran.node.unique_id)),
            position,
        )
        for position, ran in enumerate(result.result.results)
    }
    if hooks := [run.message for node, run in runs.items() if node.startswith("operation.") and run.status == "error"]:
        raise TidegateError(f"A dbt hook failed: {hooks[0]}\nCorrect it in dbt_project.yml.")
    return {
        node: replace(runs.get(node, NodeRun("skipped")), model=_model(manifest, node))
        for node in nodes
        if node in manifest.unit_tests or not manifest.nodes[node].is_ephemeral_model
    }


def _model(manifest: Any, node_id: str) -> Model | None:
    node = manifest.nodes.get(node_id)
    if node is None or node.resource_type == "test":
        return None
    exposures = [each for each in manifest.exposures.values() if node_id in each.depends_on.nodes]
    owners = [each.owner.name or each.owner.email for each in exposures]
    return Model(
        node.original_file_path,
        node.checksum.checksum,
        "seed" if node.resource_type == "seed" else str(node.language),
        Relation(node.schema, node.identifier),
        _parents(manifest, node),
        # A macro may do anything.
        any(_CHANGES_ROWS.search(hook.sql) or re.search(r"{{[^}]*\(", hook.sql) for hook in node.config.post_hook),
        tuple((e.name, o[0] if isinstance(o, list) else o) for e, o in zip(exposures, owners, strict=True)),
    )


def _parents(manifest: Any, node: Any) -> dict[str, Relation]:
    found: dict[str, Relation] = {}
    for name in node.depends_on_nodes:
        if parent := manifest.sources.get(name) or manifest.nodes.get(name):
            inlined = parent.is_ephemeral_model
            found |= _parents(manifest, parent) if inlined else {name: Relation(parent.schema, parent.identifier)}
    return found


def _read_from_database(source: Any) -> None:
    """dbt-duckdb would otherwise read the landed files themselves, quarantined ones included."""
    for settings in (source.meta, source.source_meta, source.config.meta, source.config._extra):
        for key in ("external_location", "plugin"):
            (settings or {}).pop(key, None)
