"""Promise 3: each published version, built again from its recorded inputs and code. Nothing is published."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from tidegate import digests, prose
from tidegate.errors import TidegateError
from tidegate.grouping import grouped
from tidegate.next_action import NextAction
from tidegate.pipeline.build.attempt import Attempt, Built, attempt
from tidegate.pipeline.build.pinned import recorded_code, recorded_dbt
from tidegate.pipeline.gate.inputs import ProjectedState
from tidegate.pipeline.verify.findings import Boundary, Check, VerificationFinding, differences
from tidegate.pipeline.verify.recorded import VersionInputs, read_recorded, sealed_finding, with_inputs_left
from tidegate.project.contracts.tables import Load
from tidegate.project.dbt.parsing import ParsedDbt
from tidegate.project.project import Project
from tidegate.quality.rules.rule_context import files_of
from tidegate.storage.context import Context, project_named
from tidegate.storage.ledger.types import Published, Version
from tidegate.storage.records.state import LedgerState, read_state


@dataclass
class Rebuilder:
    context: Context
    # Gets a parsed copy of each recorded state of the dbt project.
    folder: Path
    _recorded: dict[str, Context] = field(default_factory=dict)
    _parsed: dict[str, ParsedDbt] = field(default_factory=dict)

    def verify(self, product: str, by_partition: Mapping[str, Published]) -> list[VerificationFinding]:
        with self.context.ledger.read() as tx:
            left = with_inputs_left(tx, by_partition)
        sealed = sealed_finding(_check(product), len(by_partition) - len(left))
        return [*(self._verify(product, left) if left else ()), *sealed]

    def _verify(self, product: str, by_partition: Mapping[str, Published]) -> list[VerificationFinding]:
        # A later build that gave the same rows is on record as giving them too.
        built = list(
            {each.id: each for entry in by_partition.values() for each in (entry.version, entry.basis)}.values()
        )
        with self.context.ledger.read() as tx:
            recorded, state = read_recorded(tx, built), read_state(tx)
        check, found = _check(product), []
        for (_, inputs), group in grouped(built, lambda version: (version.project, version.inputs)).items():
            found += check.run(partial(self._alone, group, recorded[inputs]))
        if found:
            return found
        message = f"{prose.count(len(built), 'version')} came out the same from the recorded inputs and code."
        together = partial(
            self._over_all_history, product, [entry.basis for entry in by_partition.values()], recorded, state
        )
        return [check.matches(message), *check.run(together)]

    def store_again(self, version: Version) -> Built:
        with self.context.ledger.read() as tx:
            inputs = read_recorded(tx, [version])[version.inputs]
        if inputs.expired:
            raise TidegateError("retention has removed its inputs")
        context = self._as_recorded(version.project)
        with _attempt(context, inputs.laid_over(LedgerState(), context.project.tables), [version]) as made:
            return made.take(made.context.project.products[version.product])[version.partition]

    def _alone(self, group: Sequence[Version], inputs: VersionInputs) -> list[VerificationFinding]:
        context = self._as_recorded(group[0].project)
        state = inputs.laid_over(LedgerState(), context.project.tables)
        remedy = (
            "Look in its SQL for the current time, random values, an ORDER BY with ties, or an environment variable."
        )
        return list(_gaps(context, state, group, "from its recorded inputs and code", remedy))

    def _over_all_history(
        self, product: str, built: Sequence[Version], recorded: Mapping[str, VersionInputs], now: LedgerState
    ) -> list[VerificationFinding]:
        """Test `inputWindow`: with every partition of its inputs in view, each partition has to stay the same."""
        groups: dict[object, list[Version]] = {}
        for version in built:
            project = self._as_recorded(version.project).project
            if project.tables[product].window:
                fixed = [files_of(recorded[version.inputs].of(name)) for name in _outside_windows(project, product)]
                groups.setdefault((version.code, *fixed), []).append(version)
        gaps, tested = list[VerificationFinding](), 0
        for group in groups.values():
            context = self._as_recorded(group[0].project)
            project, own = context.project, context.project.products[product]
            state = recorded[group[0].inputs].laid_over(now, _outside_windows(project, product))
            # Where a rebuild is due anyway, a difference would say nothing about the window.
            projected = ProjectedState(project, state)
            current = [each for each in group if projected.inputs(own, each.partition).digest == each.inputs]
            tested += len(current)
            unbounded = {**project.products, product: replace(own, table=replace(own.table, window=None))}
            context = replace(context, project=replace(project, products=unbounded))
            remedy = "Its inputWindow is too narrow: widen it, and backfill."
            gaps += _gaps(context, state, current, "over all history", remedy) if current else ()
        check = _check(product)
        if untested := sum(map(len, groups.values())) - tested:
            message = f"Its inputWindow is untested on {prose.count(untested, 'partition')} whose inputs have changed."
            return [*gaps, check.unverified(f"{message} Publish those partitions first; see: {NextAction('status')}")]
        if gaps or not tested:
            return gaps
        message = f"Its inputWindow holds: {prose.count(tested, 'partition')} came out the same over all history."
        return [check.matches(message)]

    def _as_recorded(self, digest: str) -> Context:
        if digest == self.context.project.digest and self.context.dbt:
            return self.context
        if digest not in self._recorded:
            with self.context.ledger.read() as tx:
                project = project_named(tx, digest)
            if (same := digests.of(recorded_code(self.context, project).digest, project.target)) not in self._parsed:
                self._parsed[same] = recorded_dbt(self.context, project, self.folder / same)
            self._recorded[digest] = replace(self.context, project=project, dbt=self._parsed[same])
        return self._recorded[digest]


def _outside_windows(project: Project, product: str) -> list[str]:
    """Return the inputs that no window narrows, and which a partition keeps as they were when it was built."""
    own = project.products[product]
    tables = [project.tables[name] for name in (*own.feeds, *own.upstream)]
    return [table.name for table in tables if not table.grain or table.load is Load.SNAPSHOT]


def _check(product: str) -> Check:
    return Check(Boundary.REBUILD, product, product)


@contextmanager
def _attempt(context: Context, state: LedgerState, group: Sequence[Version]) -> Iterator[Attempt]:
    project, partitions = context.project, sorted({version.partition for version in group})
    product = project.products[group[0].product]
    named = prose.subject(product.name, prose.span(partitions[0], partitions[-1]))
    context.progress(f"Building {named} again")
    # Tests shape no row, and one that a waiver let through would stop the build.
    models = tuple(node for node in product.nodes if not project.nodes[node].is_test)
    project = replace(project, products={**project.products, product.name: replace(product, nodes=models)})
    with attempt(replace(context, project=project), ProjectedState(project, state), {product.name: partitions}) as made:
        if product.name not in made.typed_relations:
            said = " ".join(run.message for run in made.runs.values() if run.status == "error")
            raise TidegateError(f"{named} could not be built again: {' '.join(said.split('LINE ')[0].split())}")
        yield made


def _gaps(
    context: Context, state: LedgerState, group: Sequence[Version], how: str, remedy: str
) -> Iterator[VerificationFinding]:
    """Build the versions again, and yield a gap for each that gives other rows."""
    table = context.project.tables[group[0].product]
    with _attempt(context, state, group) as made:
        for version in group:
            space, span = made.space, (version.partition, version.partition)
            own = space.within(
                table, made.typed_relations[table.name].relation, [span], context.project.calendar.timezone
            )
            stored = space.relation(table, context.store.paths(files_of([version])))
            if not (comparison := space.diff(stored, space.union(table, own), table.key)).equal:
                subject = prose.subject(version.product, version.partition)
                message = f"{subject} gives other rows {how}: {differences(comparison)}. {remedy}"
                yield _check(version.product).gap(message, comparison=comparison)
