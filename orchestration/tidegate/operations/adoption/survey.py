"""Builds a dbt project once on its real data, in a scratch database, to see what it has and what cannot come along."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from tidegate import prose, sql
from tidegate.engines.errors import EngineError
from tidegate.engines.local.dbt_session import Session
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.errors import TidegateError, suggest
from tidegate.operations.adoption.origins import CannotPartition, SourceOrigin, SourceOrigins
from tidegate.operations.adoption.samples import TableSample, take
from tidegate.project import dbt_side_effects
from tidegate.project.contracts.rules import Severity
from tidegate.project.contracts.tables import Table
from tidegate.project.contracts.types import no_native_rows
from tidegate.project.dbt.graph import Graph
from tidegate.project.dbt.limits import hidden_inputs, refusals
from tidegate.project.dbt.parsing import ParsedDbt
from tidegate.project.dbt.table_matching import keeps_history


@dataclass
class DbtSurvey:
    space: LocalWorkspace
    session: Session
    graph: Graph
    origins: SourceOrigins
    # The nodes to publish. Those that cannot be are taken out.
    wanted: set[str]
    # The tables of the contracts that are there already.
    owners: Mapping[str, Table]
    progress: Callable[[str], None]
    feeds: dict[str, SourceOrigin] = field(default_factory=dict)
    samples: dict[str, TableSample] = field(default_factory=dict)
    compiled: dict[str, str] = field(default_factory=dict)
    # The cause of each omission, by the node that it lies in.
    left_out: dict[str, str] = field(default_factory=dict)
    failing_tests: list[str] = field(default_factory=list)
    stale_feeds: list[str] = field(default_factory=list)
    # Why each history is one, which is empty where dbt says so; and the rows that it has in the user's database.
    histories: dict[str, str] = field(default_factory=dict)
    earlier: dict[str, TableSample] = field(default_factory=dict)

    def carry_out(self, dbt: ParsedDbt, partition_by: Mapping[str, str]) -> None:
        for node in sorted(self.needed()):
            found = self.graph.nodes[node]
            if reasons := [*refusals(self.graph, found), *hidden_inputs(self.graph, found)]:
                self._leave_out(node, " ".join(reasons[0]))
        self._read_sources(partition_by)
        for node in sorted(self.needed()):
            if (why := self._history(node)) is not None:
                self.histories[node] = why
                if before := self._built_before(node):
                    self.earlier[node] = before
                    self.session.bind(self.graph.relation(node), before.for_dbt(), "table")
        self._build(dbt, self.needed())
        for node in sorted(self.needed() - self.histories.keys()):
            if self.graph.nodes[node]["config"].get("materialized") == "incremental":
                self._look_for_history(node)
        self.wanted |= self.histories.keys() & self.needed()
        for node in sorted(self.wanted):
            self.progress(f"Profiling {self.graph.name(node)}")
            try:
                self.samples[node] = take(self.space, self.graph.target.name_of(self.graph.relation(node)))
            except EngineError as error:
                self._leave_out(node, f"Its rows cannot be read: {error}")

    def needed(self) -> set[str]:
        """Return what has to be there to build and test all that is wanted."""
        above = self.graph.walk_up(self.wanted)[0]
        return self.graph.walk_up([*above, *self._tests_of(above)])[0]

    def _tests_of(self, nodes: Collection[str]) -> list[str]:
        tests = (node["unique_id"] for node in self.graph.of_type("test"))
        return [test for test in tests if any(node in nodes for node in self.graph.judged_by(test))]

    def _leave_out(self, node: str, reason: str) -> None:
        if node.startswith("test."):
            for judged in self.graph.judged_by(node):
                self._leave_out(judged, f"Its test {self.graph.name(node)} cannot be run. {reason}")
            return
        if node in self.left_out or node not in self.needed():
            return
        self.left_out[node] = reason
        self.wanted -= {each for each in self.wanted if node in self.graph.walk_up([each])[0]}
        for test in self._tests_of(self.graph.walk_up(self.wanted)[0]):
            if node in self.graph.walk_up([test])[0]:
                self._leave_out(test, f"It reads {self.graph.name(node)}, which is left out.")

    def _read_sources(self, partition_by: Mapping[str, str]) -> None:
        sources = {node: self.graph.nodes[node] for node in sorted(self.needed()) if node.startswith("source.")}
        names = {node: (each["name"], f"{each['source_name']}.{each['name']}") for node, each in sources.items()}
        known = [name for both in names.values() for name in both]
        for name in partition_by.keys() - known:
            hint = suggest(name, known)
            raise TidegateError(f"--partition names {name}, which is not a selected source table. {hint}")
        for node, source in sources.items():
            self.progress(f"Reading the source {names[node][1]}")
            try:
                column = next((partition_by[name] for name in names[node] if name in partition_by), None)
                self.feeds[node] = self.origins.of(source, column)
            except CannotPartition:
                raise
            except TidegateError as error:
                if node in self.owners:
                    self.session.bind(self.graph.relation(node), no_native_rows(self.owners[node]))
                else:
                    self._leave_out(node, str(error))
            else:
                self.samples[node] = self.feeds[node].sample
                self.session.bind(self.graph.relation(node), self.samples[node].for_dbt())

    def _history(self, node: str) -> str | None:
        """In doubt it keeps history, as it does in dbt: building it afresh could lose rows for good."""
        if keeps_history(self.graph, node, self.origins.home.settings.history):
            return ""
        if self.graph.nodes[node]["config"].get("materialized") != "incremental" or node in self.owners:
            return None
        if clock := dbt_side_effects.clock_read(self.graph.code(node)):
            return f"it reads the clock ({clock})"
        behind = [self.feeds[each] for each in self.graph.walk_up([node])[0] if each in self.feeds]
        adds_up = any(origin.sample.grain or any(extra.name == "load" for extra in origin.extras) for origin in behind)
        return None if adds_up else "its inputs are replaced as a whole, so it may be all that holds older rows"

    def _built_before(self, node: str) -> TableSample | None:
        return self.origins.built_before(*self.graph.target.place(self.graph.relation(node)))

    def _look_for_history(self, node: str) -> None:
        if node in self.owners or not (before := self._built_before(node)):
            return
        fresh = take(self.space, self.graph.target.name_of(self.graph.relation(node)))
        shared = [column.name for column in fresh.columns if column.name in {each.name for each in before.columns}]
        key = re.findall(r"\w+", str(self.graph.nodes[node]["config"].get("unique_key") or "").lower())
        names = [name for name in shared if name.lower() in key] or shared
        compared = ", ".join(f"{sql.name(name)}::varchar" for name in names) or "1"
        lost = f"select {compared} from {before.rows} except select {compared} from {fresh.rows}"
        if extra := self.space.value(f"select count(*) from ({lost})"):
            self.histories[node] = f"your database holds {prose.count(extra, 'row')} that its inputs no longer give"
            self.earlier[node] = before

    def _build(self, dbt: ParsedDbt, needed: Collection[str]) -> None:
        nodes = {node for node in needed if not node.startswith("source.")}
        if not nodes:
            return
        self.progress("Building the models on your data")
        results = self.session.build(dbt, nodes, read_afterwards=nodes, only_warn=True)[1]
        for ran in results:
            node = ran.node.unique_id
            if ran.status == "error":
                said = " ".join(ran.message.split("LINE ")[0].split()).rstrip(".")
                self._leave_out(node, f"dbt says: {said}.")
            elif ran.status in ("warn", "fail") and self.graph.describe(node).severity is Severity.ERROR:
                self.failing_tests.append(self.graph.name(node))
            elif ran.status in ("success", "pass") and getattr(ran.node, "compiled_code", None):
                self.compiled[node] = ran.node.compiled_code
        # Under `warn_error`, even a test that only warns makes dbt skip what follows it.
        if any(ran.status == "fail" for ran in results):
            self._build(dbt, self.needed() & {ran.node.unique_id for ran in results if ran.status == "skipped"})
