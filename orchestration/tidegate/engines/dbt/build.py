"""`dbt build` of chosen nodes, on a scratch database whose sources are views."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Protocol

from tidegate import clock
from tidegate.engines.dbt import canaries
from tidegate.engines.dbt.watchdog import STOPPED, Watchdog
from tidegate.errors import TidegateError
from tidegate.next_action import NextAction
from tidegate.project.contracts.tables import Table
from tidegate.project.dbt.parsing import ParsedDbt
from tidegate.project.dbt.variables import without_secrets
from tidegate.project.project import DbtTarget, Project, Relation

_READERS = ("model", "seed", "snapshot", "test")
_CHANGES_ROWS = re.compile(r"\b(insert|update|delete|merge|alter|truncate|replace)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Model:
    """What lineage needs to know of a model or a seed."""

    file: str
    checksum: str
    # sql, python or seed.
    language: str
    relation: Relation
    # Ephemeral models and functions are looked through: their SQL runs as part of that of their readers.
    parents: dict[str, Relation]
    hooks_change_rows: bool
    reads_through_a_function: bool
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

    @property
    def ran_out_of_time(self) -> bool:
        return self.message.startswith(STOPPED)


class DbtSession(Protocol):
    """An engine's scratch database, as dbt sees it."""

    def bind_table(
        self,
        relation: Relation,
        table: Table,
        rows: str,
        *,
        stored: Sequence[Path] | None = None,
        is_history: bool = False,
    ) -> None:
        """Make `relation` stand for `rows`, in place of whatever it was. dbt is going to change a history.

        If the rows are those of whole files, these are given as `stored`.
        """

    def build(
        self,
        dbt: ParsedDbt,
        nodes: Collection[str],
        *,
        on_event: Callable[[Any], None],
        read_afterwards: Collection[str],
        times: Mapping[str, datetime],
    ) -> tuple[Any, list[Any]]:
        """Build exactly `nodes`, and return the manifest and dbt's results. `times` stops snapshots' clocks."""

    def invoke(self, arguments: Sequence[str], dbt: ParsedDbt, manifest: Any) -> list[Any]: ...

    def name_of(self, relation: Relation) -> str: ...

    def definitions(self, relations: Mapping[str, Relation]) -> dict[str, object]:
        """Return what each of the relations that exist stands for."""

    def catalog(self) -> list[tuple[str, str, str, str]]: ...

    def interrupt(self) -> None:
        """End the statements that are running. It is called from another thread."""

    def gives_way(self, error: str) -> bool:
        """Remove the cause of a node's error if that is the engine's own doing, and say whether to try again."""


def results_of(result: Any) -> list[Any]:
    """Return what became of each node, unless the build as a whole failed."""
    if result.exception:
        raise TidegateError(f"dbt could not run: {result.exception}\nCorrect it, then run: {NextAction('validate')}")
    return list(result.result.results)


def run_nodes(
    session: DbtSession,
    project: Project,
    dbt: ParsedDbt,
    nodes: Collection[str],
    on_built: Callable[[str], None],
    timeout: float,
    snapshot_times: Mapping[str, datetime],
) -> dict[str, NodeRun]:
    runs = _run_nodes(session, project, dbt, nodes, on_built, timeout, snapshot_times)
    while any(run.status == "error" and session.gives_way(run.message) for run in runs.values()):
        # A test that failed runs again too, so that it still keeps what follows it from being built.
        left = [node for node, run in runs.items() if run.status in ("error", "fail", "skipped")]
        again = _run_nodes(session, project, dbt, left, on_built, timeout, snapshot_times)
        runs |= {node: replace(run, position=len(runs) + run.position) for node, run in again.items()}
    return runs


def _run_nodes(
    session: DbtSession,
    project: Project,
    dbt: ParsedDbt,
    nodes: Collection[str],
    on_built: Callable[[str], None],
    timeout: float,
    snapshot_times: Mapping[str, datetime],
) -> dict[str, NodeRun]:
    crashes: list[Exception] = []
    times: dict[tuple[str, str], datetime] = {}
    swaps: dict[str, tuple[float, float]] = {}
    watchdog = Watchdog(timeout, session.interrupt)

    def on_event(event: Any) -> None:
        if event.info.name in ("NodeStart", "NodeFinished"):
            times[event.info.name, event.data.node_info.unique_id] = clock.now()
        if event.info.name == "NodeStart":
            watchdog.started(event.data.node_info.unique_id)
        # dbt fires this in the node's own thread, and starts its children only when we return.
        if event.info.name == "NodeFinished" and event.data.run_result.status == "success":
            try:
                began = clock.dbt_seconds()
                on_built(event.data.node_info.unique_id)
                swaps[event.data.node_info.unique_id] = began, clock.dbt_seconds()
            except Exception as error:
                crashes.append(error)
        if event.info.name == "NodeFinished":
            watchdog.finished()

    products = {product.node for product in project.products.values()}
    inputs = {name: holder.relation for name, holder in project.holders.items() if holder.node not in nodes}
    before = session.definitions(inputs)
    with watchdog.watching():
        manifest, results = session.build(dbt, nodes, on_event=on_event, read_afterwards=products, times=snapshot_times)
    if crashes:
        raise crashes[0]

    def rendered(node: str) -> str:
        source = manifest.sources[node]
        inline = f"{{{{ source({source.source_name!r}, {source.name!r}) }}}}"
        (ran,) = session.invoke(["compile", "--inline", inline, "--no-write-json"], dbt, manifest)
        return str(ran.node.compiled_code or "")

    # A unit test reads its fixtures only, and runs before its model.
    readers = [(ran, _parents(manifest, ran.node)) for ran in results if ran.node.resource_type in _READERS]
    sources = {f.node: session.name_of(f.relation) for f in project.feeds.values() if f.node in manifest.sources}
    canaries.check_inputs_kept(before, session.definitions(inputs))
    canaries.check_sources(readers, sources, rendered)
    canaries.check_swaps(readers, products.intersection(nodes), swaps)
    runs = {
        ran.node.unique_id: NodeRun(
            str(ran.status),
            without_secrets(ran.message or "", project.target),
            ran.failures or 0,
            getattr(ran.node, "compiled_code", None),
            times.get(("NodeStart", ran.node.unique_id)),
            times.get(("NodeFinished", ran.node.unique_id)),
            position,
        )
        for position, ran in enumerate(results)
    }
    for node in watchdog.stopped & runs.keys():
        runs[node] = replace(runs[node], status="error", message=f"{STOPPED} ({timeout:g})")
    return {
        node: replace(runs.get(node, NodeRun("skipped")), model=_model(manifest, node, project.target))
        for node in nodes
        if node not in manifest.nodes or not manifest.nodes[node].is_ephemeral_model
    }


def _model(manifest: Any, node_id: str, target: DbtTarget) -> Model | None:
    node = manifest.nodes.get(node_id)
    if node is None or node.resource_type == "test" or _is_function(node):
        return None
    exposures = [each for each in manifest.exposures.values() if node_id in each.depends_on.nodes]
    owners = [each.owner.name or each.owner.email for each in exposures]
    return Model(
        node.original_file_path,
        node.checksum.checksum,
        "seed" if node.resource_type == "seed" else str(node.language),
        target.relation(node.database, node.schema, node.identifier),
        _parents(manifest, node),
        # A macro may do anything.
        any(_CHANGES_ROWS.search(hook.sql) or re.search(r"{{[^}]*\(", hook.sql) for hook in node.config.post_hook),
        _reads_through_a_function(manifest, node),
        tuple((e.name, o[0] if isinstance(o, list) else o) for e, o in zip(exposures, owners, strict=True)),
    )


def _is_function(node: Any) -> bool:
    return node.resource_type == "function" or getattr(node.config, "materialized", None) == "table_function"


def _reads_through_a_function(manifest: Any, node: Any) -> bool:
    parents = [manifest.nodes.get(name) or manifest.functions.get(name) for name in node.depends_on_nodes]
    return any(
        _parents(manifest, each) if _is_function(each) else _reads_through_a_function(manifest, each)
        for each in parents
        if each and (_is_function(each) or each.is_ephemeral_model)
    )


def _parents(manifest: Any, node: Any) -> dict[str, Relation]:
    found: dict[str, Relation] = {}
    for name in node.depends_on_nodes:
        if parent := manifest.sources.get(name) or manifest.nodes.get(name) or manifest.functions.get(name):
            inlined = parent.is_ephemeral_model or _is_function(parent)
            found |= _parents(manifest, parent) if inlined else {name: Relation(parent.schema, parent.identifier)}
    return found
