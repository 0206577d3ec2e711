"""Runs a product's dbt tests that look across rows on the tables as they would be after a release."""

import shutil
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from operator import attrgetter
from pathlib import Path

from tidegate import sql
from tidegate.engines.dbt.build import NodeRun
from tidegate.engines.errors import EngineError
from tidegate.engines.factory import workspace_for
from tidegate.engines.workspace import Workspace
from tidegate.grouping import grouped
from tidegate.pipeline.build.attempt import ABOUT_THE_CODE, bind_stored, node_result
from tidegate.pipeline.build.blame import Finding, Level, blame
from tidegate.pipeline.build.intake_rules import judged_at_intake
from tidegate.pipeline.gate.whole_tables import WholeTables
from tidegate.project.contracts.rules import Severity
from tidegate.project.contracts.tables import Load
from tidegate.project.project import WholeTableTest
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Batch, Outcome, Result, Version
from tidegate.storage.records import batches, versions

Files = Mapping[str, tuple[str, ...]]
_LEVELS = {"pass": Level.PASSES, "warn": Level.WARNS, "fail": Level.FAILS}
_PASSED = NodeRun("pass")


@dataclass(frozen=True)
class _Ran:
    run: NodeRun
    finding: Finding
    failing: Path | None = None


@dataclass
class WholeTableAuditor:
    """A test is run once on the same files, whichever product asks."""

    context: Context
    # For failing rows, of which only those of blamed partitions are stored.
    folder: Path
    _ran: dict[object, _Ran] = field(default_factory=dict)
    # By the fingerprint of a version's inputs: what it has of each table's partitions.
    _inputs: dict[str, dict[tuple[str, str], list[Batch | Version]]] = field(default_factory=dict)

    def results(self, tables: WholeTables) -> dict[str, list[Result]]:
        """Return each candidate's, by its partition."""
        nodes, keys = self.context.project.nodes, [each.partition for each in tables.candidates]
        settled = judged_at_intake(self.context, [tables.product])
        tables, blamed = replace(tables, tests=tuple(test for test in tables.tests if test.node not in settled)), {}
        if tables.tests:
            self.context.progress(f"Testing the whole of {tables.product.name}")
            self._load_inputs(tables)
            whole = self._run(tables.tests, self._files(tables, keys, True))
            failing = [test for test in tables.tests if whole[test.node].finding.level]
            blamed = {test.node: self._blamed(tables, test, whole[test.node], failing) for test in failing}
        judged = (test.node for test in tables.product.whole_table_tests if test.node not in settled)
        passed = {node: node_result(nodes[node], _PASSED) for node in judged}
        return {key: [blamed.get(node, {}).get(key, result) for node, result in passed.items()] for key in keys}

    def _blamed(
        self, tables: WholeTables, test: WholeTableTest, whole: _Ran, failing: Sequence[WholeTableTest]
    ) -> dict[str, Result]:
        node, keys = self.context.project.nodes[test.node], [each.partition for each in tables.candidates]
        if whole.run.ran_out_of_time or ABOUT_THE_CODE.search(whole.run.message):
            return dict.fromkeys(keys, self._result(test, whole))

        def tried(chosen: Collection[str], keep_published: bool, in_step: bool) -> _Ran:
            # The other tests will mostly want the same trials.
            return self._run(failing, self._files(tables, chosen, keep_published, in_step))[test.node]

        # A test that compares two tables day by day would fail on every day that a trial leaves out of only one.
        compares = not test.refers_to_it and not tables.others.keys().isdisjoint(test.tables)
        in_step = compares and tried((), False, False).finding.exceeds(tried((), False, True).finding)

        def ran(chosen: Collection[str], keep_published: bool) -> _Ran:
            found = tried(chosen, keep_published, in_step)
            # A part of the table may fail where the whole only warns.
            return found if found.finding.level <= whole.finding.level else replace(whole, finding=found.finding)

        def blocks(found: Finding) -> bool:
            status = "warn" if found.level is Level.WARNS else whole.run.status
            return found.level is not Level.PASSES and node.severity_after(status) is Severity.ERROR

        allowed, waived = Finding(), tables.waived.get(node.rule, ())
        if test.refers_to_it:
            # Rows that refer to nothing already are the other table's fault.
            allowed = ran((), True).finding
        elif {each.partition for each in tables.published} - {*keys}:
            allowed = ran((), True).finding & ran((), False).finding
            if blocks(allowed) and blocks(whole.finding) and node.rule not in tables.waived:
                return dict.fromkeys(keys, self._result(test, whole, ", and fails without the new partitions too"))
        found = blame(keys, lambda *trial: ran(*trial).finding, allowed, lambda key, f: key in waived or not blocks(f))
        return {key: self._result(test, ran(found[key], False) if key in found else whole) for key in {*found, *waived}}

    def _result(self, test: WholeTableTest, ran: _Ran, note: str = "") -> Result:
        result = node_result(self.context.project.nodes[test.node], ran.run)
        failing = self.context.store.put("evidence", ran.failing, ".parquet") if ran.failing else None
        where = " in the whole table" if result.outcome is Outcome.FAILED else ""
        return replace(result, message=result.message + where + note, failing=failing)

    def _load_inputs(self, tables: WholeTables) -> None:
        product, read = tables.product, {name for test in tables.tests for name in test.tables}
        if read.isdisjoint((*product.feeds, *product.upstream)):
            return
        wanted = {each.inputs for each in (*tables.published, *tables.candidates)} - self._inputs.keys()
        with self.context.ledger.read() as tx:
            members = versions.members_of(tx, wanted)
            landed = {b.id: b for b in batches.by_id(tx, sorted({b for m in members.values() for b in m.batches}))}
            upstream = versions.by_id(tx, (version for each in members.values() for version in each.versions))
        for digest, each in members.items():
            held: list[Batch | Version] = [*(landed[b] for b in each.batches), *(upstream[v] for v in each.versions)]
            self._inputs[digest] = grouped(held, lambda h: (h.feed if isinstance(h, Batch) else h.product, h.partition))

    def _files(
        self, tables: WholeTables, chosen: Collection[str], keep_published: bool, in_step: bool = False
    ) -> Files:
        """The product has the chosen candidates, and each of its inputs has what its partitions were built from.

        With `in_step`, the other tables lack the partitions that the product lacks for this trial.
        """
        product, chosen = tables.product, set(chosen)
        gone = chosen if keep_published else {each.partition for each in tables.candidates}
        own = sorted((each for each in tables.published if each.partition not in gone), key=attrgetter("id"))
        own += [each for each in tables.candidates if each.partition in chosen]
        behind: dict[tuple[str, str], list[Batch | Version]] = {}
        # Where two of them read the same partition of an input, the later build counts.
        for inputs in reversed(dict.fromkeys(each.inputs for each in reversed(own))):
            behind |= self._inputs.get(inputs, {})
        lacking = {each.partition for each in tables.candidates if in_step} - {each.partition for each in own}
        held = {name: [each for each in its if each.partition not in lacking] for name, its in tables.others.items()}
        held[product.name] = sorted(own, key=attrgetter("partition"))
        for name in (*product.feeds, *product.upstream):
            parts = [behind[place] for place in sorted(behind) if place[0] == name]
            is_snapshot = self.context.project.tables[name].load is Load.SNAPSHOT
            held[name] = [each for part in (parts[-1:] if is_snapshot else parts) for each in part]
        return {name: tuple(each.rows for each in its if each.rows and not each.expired) for name, its in held.items()}

    def _run(self, tests: Iterable[WholeTableTest], files: Files) -> dict[str, _Ran]:
        keys = {test: (test.node, *(files[name] for name in test.tables)) for test in tests}
        if due := [test for test, key in keys.items() if key not in self._ran]:
            with workspace_for(self.context.home, self.context.project.target) as space:
                for name in sorted({name for test in due for name in test.tables}):
                    bind_stored(self.context, space, name, files[name])
                runs = self._invoke(space, {node for test in due for node in test.nodes})
                for test in due:
                    self._ran[keys[test]] = self._keep(space, _run_of(test, runs))
        return {test.node: self._ran[key] for test, key in keys.items()}

    def _invoke(self, space: Workspace, nodes: set[str]) -> dict[str, NodeRun]:
        context, runs, tried = self.context, dict[str, NodeRun](), None
        assert context.dbt
        timeout = context.home.settings.dbt_timeout_seconds
        # dbt skips whatever follows a failed test.
        while nodes and nodes != tried:
            runs |= space.build(context.project, context.dbt, tried := nodes, timeout)
            nodes = {node for node, run in runs.items() if run.status == "skipped"}
        return runs

    def _keep(self, space: Workspace, run: NodeRun) -> _Ran:
        level = _LEVELS.get(run.status, Level.CRASHES)
        if level in (Level.WARNS, Level.FAILS) and run.compiled:
            # A custom test need not be a plain query. Its outcome stands without its rows.
            with suppress(EngineError):
                file = self.folder / f"{len(self._ran)}.parquet"
                shutil.move(space.fetch(space.users_query(run.compiled, compiled=True)), file)
                columns = sql.names(space.local.columns(rows := sql.read_parquet([file])))
                digest = f"md5_number(to_json(row({columns}))::varchar)"
                counts = Counter(dict(space.local.rows(f"select {digest}, count(*) from {rows} group by 1")))
                return _Ran(run, Finding(level, run.failures, counts), file)
        return _Ran(run, Finding(level, run.failures))


def _run_of(test: WholeTableTest, runs: Mapping[str, NodeRun]) -> NodeRun:
    """A model that the test reads can fail on the whole table and on no single partition."""
    broken = (runs[node] for node in test.nodes if node in runs and runs[node].status == "error")
    return next(broken, runs[test.node])
