"""One dbt invocation over some product partitions, and what came out of it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from operator import itemgetter

from tidegate import prose
from tidegate.engines.dbt.build import NodeRun
from tidegate.engines.errors import EngineError
from tidegate.engines.factory import workspace_for
from tidegate.engines.queries.groups import PartitionCounts
from tidegate.engines.queries.row_rules import RowsUnderTest
from tidegate.engines.readers.results import TypedRelation, UnreadableFile
from tidegate.engines.workspace import Workspace
from tidegate.pipeline.gate.histories import HistoryBase, history_base
from tidegate.pipeline.gate.inputs import ProjectedState
from tidegate.progress import Progress
from tidegate.project.contracts.rules import Group, RowTest
from tidegate.project.project import DbtNode, Product
from tidegate.quality.rules.rule_context import files_of
from tidegate.quality.rules.runner import Counted, RuleRunner
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Outcome, Published, Result, Version
from tidegate.storage.records import versions
from tidegate.storage.store.files import Store

Targets = Mapping[str, Sequence[str]]
_OUTCOMES = {"fail": Outcome.FAILED, "warn": Outcome.FAILED, "error": Outcome.ERRORED, "skipped": Outcome.SKIPPED}
# One partition is counted while it is stored.
_FEWEST_TOGETHER = 2
# Errors in the SQL itself, which no choice of rows can cause or cure.
ABOUT_THE_CODE = re.compile(r"(Binder|Parser|Catalog|Compilation|Analysis) Error")


@dataclass(frozen=True)
class Built:
    """One partition's rows, with the results of dbt and of the rules that look at nothing else."""

    results: tuple[Result, ...]
    rows: str | None = None
    row_count: int = 0
    digest: str = ""
    # The stored SQL and column lineage of its models.
    steps: str | None = None
    history_base: HistoryBase | None = None


def bindings(projected: ProjectedState, targets: Targets) -> dict[str, tuple[str, ...]]:
    """Return the files that stand for each feed and product that the targets read."""
    project = projected.project
    read: dict[str, dict[tuple[str, str], str]] = {}
    for name, partitions in targets.items():
        product = project.products[name]
        for source in (*product.feeds, *product.upstream):
            read.setdefault(source, {})
        for inputs in {found.digest: found for found in (projected.inputs(product, p) for p in partitions)}.values():
            for batch in inputs.batches:
                read[batch.feed][batch.partition, batch.name] = batch.rows or ""
            for version in inputs.upstream:
                if version.partition not in targets.get(version.product, ()):
                    read[version.product][version.partition, ""] = version.rows or ""
    # Within a partition the order stays as it is given, which for a rebuild is as it was recorded.
    bound = {
        source: tuple(files[place] for place in sorted(files, key=itemgetter(0)) if files[place])
        for source, files in read.items()
    }
    for source in {source for name in targets for source in project.products[name].tested_against}:
        if source in targets:
            bound[source] = files_of(v for v in projected.versions(source) if v.partition not in targets[source])
        else:
            bound[source] = projected.whole(source)
    return bound


@dataclass
class Attempt:
    context: Context
    space: Workspace
    targets: Targets
    bound: Mapping[str, tuple[str, ...]]
    # By the dbt node of each target that keeps history.
    history_bases: Mapping[str, HistoryBase]
    published: Mapping[str, Mapping[str, Published]]
    runs: dict[str, NodeRun] = field(default_factory=dict)
    typed_relations: dict[str, TypedRelation] = field(default_factory=dict)
    _unreadable: dict[str, NodeRun] = field(default_factory=dict)

    def run(self, nodes: set[str]) -> None:
        assert self.context.dbt
        times = {node: each.at for node, each in self.history_bases.items()}
        timeout = self.context.home.settings.dbt_timeout_seconds
        ran = self.space.build(self.context.project, self.context.dbt, nodes, timeout, self._on_built, times)
        self.runs |= ran | self._unreadable | {node: run for node, run in ran.items() if run.ran_out_of_time}

    def _on_built(self, node: str) -> None:
        """Take a product's rows, and leave in its place what will be published: tests and other products read that."""
        project = self.context.project
        product = next((project.products[name] for name in self.targets if project.products[name].node == node), None)
        if product is None:
            return
        space, table = self.space, product.table
        around = self.context.store.paths(self.bound.get(product.name, ()))
        try:
            # A view is only now read for the first time, so its errors show here.
            typed = space.conform(space.built(project, product.relation), table)
        except (EngineError, UnreadableFile) as error:
            self._unreadable[node] = NodeRun("error", str(error))
            space.bind_stored(project, product.name, around)
        else:
            self.typed_relations[product.name] = typed
            spans = _spans(product, self.targets[product.name])
            own = space.within(table, typed.relation, spans, project.calendar.timezone)
            space.bind(project, product.name, space.union(table, space.relation(table, around), own))

    def failures(self, product: Product) -> dict[str, NodeRun]:
        return {n: self.runs[n] for n in product.nodes if n in self.runs and self.runs[n].status in _OUTCOMES}

    def has_undated_rows(self, product: Product) -> bool:
        """Rows that belong to no partition must fail one, or they would vanish."""
        typed, column = self.typed_relations.get(product.name), product.table.partition_column
        if not typed or not column or column in typed.absent:
            return False
        return bool(self.space.count(self.space.within(product.table, typed.relation, [], "UTC", undated=True)))

    def is_clean(self, product: Product) -> bool:
        return not self.failures(product) and not self.has_undated_rows(product)

    def has_broken_code(self, product: Product) -> bool:
        causes = [run for run in self.failures(product).values() if run.status != "skipped"]
        # Trying each half of the range would wait as long again.
        if any(run.ran_out_of_time for run in causes):
            return True
        return bool(causes) and all(run.status == "error" and ABOUT_THE_CODE.search(run.message) for run in causes)

    def go_past_failed_tests(self, product: Product) -> None:
        """dbt skips whatever follows a failed test, but the gate lists every reason, and a waiver needs rows."""
        nodes, tried = self.context.project.nodes, None
        while True:
            failures = self.failures(product)
            skipped = {node for node, run in failures.items() if run.status == "skipped"}
            if not skipped or skipped == tried or any(not nodes[node].is_test for node in failures.keys() - skipped):
                return
            self.run(tried := skipped)

    def dbt_results(self, product: Product) -> list[Result]:
        nodes = self.context.project.nodes
        return [
            self._result(nodes[node], self.runs[node])
            for node in product.nodes
            if node in self.runs and (nodes[node].is_test or node == product.node or self.runs[node].status == "error")
        ]

    def _result(self, node: DbtNode, run: NodeRun) -> Result:
        result = node_result(node, run)
        if result.outcome is Outcome.FAILED and run.compiled and not node.id.startswith("unit_test."):
            # A custom test need not be a plain query. Its outcome stands without its rows.
            with suppress(EngineError):
                failing = self.space.users_query(run.compiled, compiled=True)
                return replace(result, failing=RuleRunner(self.space, self.context.store).keep(failing))
        return result

    def take(self, product: Product) -> dict[str, Built]:
        """Store each target partition's rows, and judge them."""
        from_dbt = self.dbt_results(product)
        if product.name not in self.typed_relations:
            return dict.fromkeys(self.targets[product.name], Built(tuple(from_dbt)))
        built = {}
        with self.context.ledger.read() as tx:
            kept = versions.before_erasure(tx, product.name)
        partitions = self.targets[product.name]
        progress = Progress(self.context.progress, len(partitions))
        counts = self._count_partitions(product)
        # Rows that were erased from a version are no longer those of its fingerprint.
        erased, published = set(kept.values()), self.published.get(product.name, {})
        stored = {key: entry.basis for key, entry in published.items() if entry.basis.digest not in erased}

        def take(space: Workspace, partition: str) -> Built:
            return self._take_partition(product, space, partition, counts.get(partition), stored.get(partition))

        every = self.space.side_by_side(take, partitions)
        for position, (partition, taken) in enumerate(zip(partitions, every, strict=True), 1):
            progress.at(position, f"Auditing {prose.subject(product.name, partition)}")
            built[partition] = replace(
                taken, results=(*from_dbt, *taken.results), digest=kept.get(taken.digest, taken.digest)
            )
        return built

    def _count_partitions(self, product: Product) -> dict[str, PartitionCounts]:
        """One scan serves many partitions, unless a row fails them all by being in none, or a rule breaks it."""
        table, whole, partitions = product.table, self.typed_relations[product.name], self.targets[product.name]
        if (
            len(partitions) < _FEWEST_TOGETHER
            or table.partition_column in whole.absent
            or self.has_undated_rows(product)
        ):
            return {}
        subject = RowsUnderTest(table, whole, timezone=self.context.project.calendar.timezone)
        row_rules = [rule for rule in table.rules if isinstance(rule.test, RowTest)]
        with suppress(EngineError):
            return self.space.count_partitions(subject, row_rules, sorted(partitions))
        return {}

    def _take_partition(
        self, product: Product, space: Workspace, partition: str, counts: PartitionCounts | None, last: Version | None
    ) -> Built:
        """`last` is the build that the published rows stand on. If these are the same, its file serves again."""
        table, whole, store = product.table, self.typed_relations[product.name], self.context.store
        timezone, is_dated = self.context.project.calendar.timezone, table.partition_column not in whole.absent
        rows = space.within(table, whole.relation, [(partition, partition)], timezone, undated=is_dated)
        subject = RowsUnderTest(table, replace(whole, relation=rows), None, partition, timezone)
        own = [rule for rule in table.rules if not rule.looks_around]
        counted = Counted(counts.count, counts.failing) if counts else None
        results = tuple(RuleRunner(space, store).results(subject, own, counted=counted))
        digest = versions.fingerprint(table, counts.count, counts.sums) if counts and counts.sums else None
        if last and last.digest == digest and _is_whole_file(store, last.rows):
            return Built(results, last.rows, last.row_count, last.digest)
        frozen = space.freeze(
            space.union(table, rows),
            store,
            "versions",
            order=table.row_order,
            series=table.series,
            fingerprint=None if digest else table,
        )
        return Built(
            results, frozen.key, frozen.count, digest or versions.fingerprint(table, frozen.count, frozen.sums)
        )


def _is_whole_file(store: Store, key: str | None) -> bool:
    """A damaged file is mended by writing it again. A list of parts says nothing of their state."""
    return bool(key and key.endswith(".parquet") and store.is_intact(key))


def node_result(node: DbtNode, run: NodeRun) -> Result:
    outcome = _OUTCOMES.get(run.status, Outcome.PASSED)
    what = f"the dbt {'test' if node.is_test else 'model'} {node.name}"
    message = {
        Outcome.FAILED: f"{what} found {prose.count(run.failures, 'failing row')}",
        Outcome.ERRORED: f"{what} could not be run: {' '.join(run.message.split('LINE ')[0].split())}",
        Outcome.SKIPPED: f"{what} was not run, because a model before it failed",
    }.get(outcome, "")
    if outcome is Outcome.FAILED and node.id.startswith("unit_test."):
        message = f"{what} gave other rows than expected"
    return Result(node.rule, Group.DBT, node.severity_after(run.status), outcome, None, run.failures, message=message)


def bind_stored(context: Context, space: Workspace, name: str, files: Sequence[str]) -> None:
    space.bind_stored(context.project, name, context.store.paths(files))


def _spans(product: Product, partitions: Sequence[str]) -> list[tuple[str, str]]:
    spans: list[tuple[str, str]] = []
    for key in partitions:
        follows = spans and product.table.grain and product.table.grain.shift(spans[-1][1], 1) == key
        spans.append((spans.pop()[0] if follows else key, key))
    return spans


@contextmanager
def attempt(context: Context, projected: ProjectedState, targets: Targets) -> Iterator[Attempt]:
    project = context.project
    with workspace_for(context.home, project.target) as space:
        bound = bindings(projected, targets)
        for name, files in bound.items():
            if name not in targets:
                bind_stored(context, space, name, files)
        history_bases = {}
        for product in (project.products[name] for name in targets if project.products[name].keeps_history):
            assert context.dbt
            history_bases[product.node] = start = history_base(context, projected, product)
            previous = context.store.path(start.previous.rows) if start.previous and start.previous.rows else None
            # Without published rows, it goes on from those from before Tidegate.
            if file := previous or context.dbt.earlier_history(project.nodes[product.node].name):
                space.bind_history(project, product, file)
        made = Attempt(context, space, targets, bound, history_bases, projected.state.published)
        made.run({node for name in targets for node in project.products[name].nodes})
        yield made
