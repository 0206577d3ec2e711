"""Runs the microbatch models of one dbt invocation, and makes each look like any other model to the caller."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

import duckdb

from tidegate import clock, sql
from tidegate.project.dbt import private_api
from tidegate.project.dbt.features import microbatch
from tidegate.project.dbt.features.hooks import Hooks
from tidegate.project.dbt.features.microbatch import Batch


@dataclass
class BatchRuns:
    db: duckdb.DuckDBPyConnection
    manifest: Any
    hooks: Hooks
    nodes: Collection[str]
    # When each history is built.
    times: Mapping[str, datetime]
    then: Callable[[Any], None] | None
    _batches: dict[str, list[Batch]] = field(default_factory=dict)
    _open: Counter[str] = field(default_factory=Counter)
    _errors: dict[str, str] = field(default_factory=dict)
    _crash: Exception | None = None

    def __post_init__(self) -> None:
        for name, node in self.hooks.manifest["nodes"].items():
            if name in self.nodes and microbatch.is_microbatch(node["config"]):
                until = self.times.get(name) or clock.now()
                self._batches[name] = private_api.all_batches(self.manifest.nodes[name], until)

    def on_event(self, event: Any) -> None:
        """dbt reports each batch as a node, under the model's id, between the model's own start and finish."""
        name = event.info.name
        if name == "GenericExceptionOnRun":
            self._errors.setdefault(event.data.unique_id, event.data.exc.removeprefix("Exception on worker thread. "))
        if name in ("NodeStart", "NodeFinished") and (node := event.data.node_info.unique_id) in self._batches:
            self._open[node] += 1 if name == "NodeStart" else -1
            if name == "NodeFinished" and event.data.run_result.status == "error":
                self._errors.setdefault(node, event.data.run_result.message)
            if self._open[node] > (name == "NodeStart"):
                return
        if self.then:
            self.then(event)
        if name == "NodeStart" and node in self._batches:
            try:
                self._batches[node] = self._worth_running(node)
                private_api.run_only(self.manifest.nodes[node], self._batches[node])
            except Exception as error:
                # Raised in dbt's thread, it would leave dbt waiting for the node for ever.
                self._crash = error

    def _worth_running(self, name: str) -> list[Batch]:
        """Years of batches would take minutes, and most of them have no rows in one build."""
        node, batches, written = self.manifest.nodes[name], self._batches[name], self.hooks.manifest["nodes"][name]
        if name in self.times:
            # As dbt goes on, but from the history's last rows, so that a run that was blocked leaves no gap.
            held = self._with_rows(batches, node)
            batches = batches[max(max(held or [0]) - (node.config.lookback or 0), 0) :]
        parents = map(self.manifest.expect, written["depends_on"]["nodes"])
        found = [self._with_rows(batches, parent) for parent in parents if getattr(parent.config, "event_time", None)]
        if None in found or not microbatch.depends_only_on_its_inputs(self.hooks.with_macros(written["raw_code"])):
            return batches
        return microbatch.joined(batches, {position for each in found for position in each or ()})

    def _with_rows(self, batches: list[Batch], node: Any) -> set[int] | None:
        """None if the table cannot be asked. If that is a fault, dbt reports it."""
        relation = f"(\n{node.compiled_code}\n)" if node.is_ephemeral_model else node.relation_name
        for column in (node.config.event_time, sql.name(node.config.event_time)):
            # A new cursor has the time zone that dbt's have.
            with suppress(duckdb.Error), self.db.cursor() as cursor:
                return batches_with_rows(cursor, batches, relation, column)
        return None

    def finish(self, results: list[Any], target_folder: Path) -> list[Any]:
        """Give each model's result its SQL, and the error of the first batch that failed."""
        if self._crash:
            raise self._crash
        for ran in (ran for ran in results if ran.node.unique_id in self._batches):
            if ran.status not in ("success", "skipped"):
                ran.status, ran.message = "error", self._errors.get(ran.node.unique_id, ran.message)
            elif ran.status == "success" and ran.batch_results:
                first = min(ran.batch_results.successful)
                compiled = private_api.compiled_batch(ran.node, first[0], target_folder)
                ran.node.compiled_code = microbatch.for_all_batches(compiled, *first)
        return results


def batches_with_rows(db: duckdb.DuckDBPyConnection, batches: Sequence[Batch], relation: str, column: str) -> set[int]:
    """Return the positions of the batches in which an input has rows, comparing as dbt's filter does."""
    kind = db.execute(f"describe select {column} from {relation}").fetchall()[0][1]
    starts, ends = (sql.text(",".join(str(batch[side]) for batch in batches)) for side in (0, 1))
    bounds = (
        f"select unnest(range({len(batches)})) as position, unnest(string_split({starts}, ','))::{kind} as first, "
        f"unnest(string_split({ends}, ','))::{kind} as next"
    )
    times = f"select distinct {column} as moment from {relation}"
    found = f"select distinct position from ({bounds}), ({times}) where moment >= first and moment < next"
    return {position for (position,) in db.execute(found).fetchall()}
