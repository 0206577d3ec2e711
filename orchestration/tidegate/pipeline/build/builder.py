"""Turns a plan's builds into candidates: in one dbt invocation, unless they are large or a failure needs placing."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

from sqlalchemy import Connection

from tidegate import clock, prose
from tidegate.engines.factory import uses_cluster
from tidegate.grouping import grouped
from tidegate.pipeline.build.adjustments import with_adjustments
from tidegate.pipeline.build.attempt import Attempt, Built, Targets, attempt, bindings
from tidegate.pipeline.build.intake_rules import judged_at_intake
from tidegate.pipeline.build.sizing import ranges_that_fit
from tidegate.pipeline.gate.inputs import ProjectedState, keys_read
from tidegate.pipeline.gate.plan import BuildPlan, is_current, missing_upstream
from tidegate.project.contracts.tables import Load, VersionPolicy
from tidegate.project.partitions import KeyRange
from tidegate.project.project import Product
from tidegate.quality.lineage import steps
from tidegate.quality.lineage.model_runs import Models
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Outcome, Result, Version
from tidegate.storage.records import audits, versions
from tidegate.storage.records.audits import Audit
from tidegate.storage.records.state import LedgerState
from tidegate.storage.records.versions import Members


@dataclass
class Builder:
    """Moves every build of `plan` to its candidates, or to what is waiting."""

    context: Context
    state: LedgerState
    plan: BuildPlan
    # By partition, in place of those of the inputs that were read.
    triggers: Mapping[str, str] = field(default_factory=dict)

    def build_all(self) -> None:
        self.context = _without_tests_judged_elsewhere(self.context, self.plan.builds)
        for wave in self._waves():
            self._build({name: self.plan.builds.pop(name) for name in wave})

    def _waves(self) -> list[list[str]]:
        """A history has to know whether its inputs are new, so it waits for the products that it reads."""
        depth: dict[str, int] = {}
        for product in (self.context.project.products[name] for name in self.plan.builds):
            above = [depth[name] + product.keeps_history for name in product.upstream if name in depth]
            depth[product.name] = max([0, *above, *(depth.get(name, 0) for name in product.tested_against)])
        return [[name for name in depth if depth[name] == level] for level in sorted(set(depth.values()))]

    def _build(self, remaining: dict[str, list[str]]) -> None:
        project = self.context.project
        fits = (len(self._ranges(project.products[name], keys)) < 2 for name, keys in remaining.items())
        if len(remaining) > 1 and all(fits) and self._share_their_snapshots(remaining):
            self._announce(remaining)
            with self._attempt(dict(remaining)) as (together, models):
                for product in [project.products[name] for name in remaining]:
                    if (
                        together.is_clean(product)
                        and remaining.keys().isdisjoint(product.upstream)
                        and self._buildable(product, remaining[product.name]) == remaining[product.name]
                    ):
                        self._record(product, _take(together, models, product))
                        del remaining[product.name]
        for product in [project.products[name] for name in remaining]:
            buildable = self._buildable(product, remaining.pop(product.name))
            for partitions in grouped(buildable, partial(self._snapshots, self._projected(), product)).values():
                for own in self._ranges(product, partitions):
                    self._record(product, self._place_failures(product, own))

    def _ranges(self, product: Product, partitions: list[str]) -> list[list[str]]:
        if uses_cluster(self.context.home):
            return [partitions]
        return ranges_that_fit(self._projected(), product, partitions)

    @contextmanager
    def _attempt(self, targets: Targets) -> Iterator[tuple[Attempt, Models]]:
        with attempt(self.context, self._projected(), targets) as made:
            models = Models(self.context, made.space, made.runs)
            yield made, models
            models.emit(targets)

    def _projected(self) -> ProjectedState:
        return ProjectedState(self.context.project, self.state, dict(self.plan.candidates))

    def _announce(self, targets: Targets) -> None:
        dated = sorted(partition for partitions in targets.values() for partition in partitions if partition)
        span = prose.span(dated[0], dated[-1]) if dated else ""
        self.context.progress(f"Building {', '.join(targets)} {span}".strip())

    def _snapshots(self, projected: ProjectedState, product: Product, partition: str) -> frozenset[tuple[str, str]]:
        """A source is one view, so partitions that see different snapshots of it cannot be built together."""
        project = self.context.project
        ranges = {feed: keys_read(project, product, partition, feed) for feed in product.feeds}
        ranges |= {name: KeyRange() for name in product.tested_against if name in project.feeds}
        return frozenset(
            (feed, max((batch.partition for batch in projected.batches(feed, keys)), default=""))
            for feed, keys in ranges.items()
            if project.tables[feed].load is Load.SNAPSHOT
        )

    def _share_their_snapshots(self, targets: Targets) -> bool:
        projected, products = self._projected(), self.context.project.products
        partition_ids = (
            (products[name], partition) for name, partitions in targets.items() for partition in partitions
        )
        seen = {
            snapshot
            for product, partition in partition_ids
            for snapshot in self._snapshots(projected, product, partition)
        }
        return len(seen) == len({feed for feed, _ in seen})

    def _buildable(self, product: Product, partitions: list[str]) -> list[str]:
        projected = self._projected()
        for partition in partitions:
            if objections := list(missing_upstream(projected, product, partition, {})):
                self.plan.waiting[product.name, partition] = objections
        return [partition for partition in partitions if (product.name, partition) not in self.plan.waiting]

    def _place_failures(self, product: Product, partitions: list[str]) -> dict[str, Built]:
        """Build the partitions, and halve the range for as long as that can tell which of them fail."""
        self._announce({product.name: partitions})
        with self._attempt({product.name: partitions}) as (made, models):
            if made.is_clean(product) or not self._can_narrow(made, product, partitions):
                made.go_past_failed_tests(product)
                return _take(made, models, product)
            seen = [result for result in made.dbt_results(product) if result.outcome is Outcome.FAILED]
        middle = len(partitions) // 2
        built = self._place_failures(product, partitions[:middle]) | self._place_failures(product, partitions[middle:])
        placed = {result.rule for each in built.values() for result in each.results if result.outcome != Outcome.PASSED}
        # A failure that shows in neither half stands against the whole range.
        across = f" across {prose.span(partitions[0], partitions[-1])}"
        lost = {each.rule: replace(each, message=each.message + across) for each in seen if each.rule not in placed}
        return {partition: _with_results(each, lost) for partition, each in built.items()}

    def _can_narrow(self, made: Attempt, product: Product, partitions: list[str]) -> bool:
        if len(partitions) == 1 or made.has_broken_code(product):
            return False
        nodes = self.context.project.nodes
        if (
            any(product.node in nodes[node].judges for node in made.failures(product))
            and product.name in made.typed_relations
        ):
            return True
        ends = ({product.name: partitions[:1]}, {product.name: partitions[-1:]})
        return any(bindings(self._projected(), end) != made.bound for end in ends)

    def _record(self, product: Product, built: dict[str, Built]) -> None:
        context, projected = self.context, self._projected()
        tested_against = projected.tested_against(product)
        prepared, members = [], dict[str, Members]()
        for partition, each in built.items():
            partition_id, inputs = (product.name, partition), projected.inputs(product, partition)
            # It was built because something upstream was, and that came out as before.
            if partition_id not in self.plan.forced and is_current(self.state, partition_id, inputs):
                continue
            version = Version(
                id=0,
                product=product.name,
                partition=partition,
                rows=each.rows,
                row_count=each.row_count,
                digest=each.digest,
                inputs=inputs.digest,
                triggers=self.triggers.get(partition, inputs.triggers),
                code=product.code,
                tested_against=tested_against,
                project=context.project.digest,
                built_at=each.history_base.at if each.history_base else clock.now(),
                follows=each.history_base.previous.id if each.history_base and each.history_base.previous else None,
            )
            before = self.state.last_read(partition_id)
            if product.table.policy is VersionPolicy.COMPENSATE and before and version.rows:
                version = with_adjustments(context, product.table, before, version)
            if inputs.digest not in members:
                members[inputs.digest] = Members([b.id for b in inputs.batches], [v.id for v in inputs.upstream])
            prepared.append((version, audits.prepare(context.store, "", each.results), each.steps))

        def save(tx: Connection, each: tuple[Version, Audit, str | None]) -> None:
            version, audit, made_by = each
            saved = versions.save(tx, version, members[version.inputs], context.run)
            audits.save(tx, context, audit, version_id=saved.id)
            if made_by:
                steps.attach(tx, saved.id, made_by)
            self.plan.candidates[product.name, version.partition] = saved

        context.ledger.write_each(prepared, save)


def _without_tests_judged_elsewhere(context: Context, names: Iterable[str]) -> Context:
    products = [context.project.products[name] for name in names]
    settled = judged_at_intake(context, products)
    built = {
        each.name: replace(each, nodes=tuple(sorted({*each.nodes} - {*each.not_in_builds} - settled)))
        for each in products
    }
    return replace(context, project=replace(context.project, products=context.project.products | built))


def _take(made: Attempt, models: Models, product: Product) -> dict[str, Built]:
    made_by = models.keep(product) if product.name in made.typed_relations else None
    base = made.history_bases.get(product.node)
    return {
        partition: replace(built, steps=made_by, history_base=base) for partition, built in made.take(product).items()
    }


def _with_results(built: Built, results: dict[str, Result]) -> Built:
    return replace(built, results=tuple(results.get(result.rule, result) for result in built.results))
