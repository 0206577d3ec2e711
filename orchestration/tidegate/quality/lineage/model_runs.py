"""Describes the models of one dbt invocation, while its scratch database is still there."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from tidegate import clock
from tidegate.engines.dbt.build import NodeRun
from tidegate.engines.workspace import Workspace
from tidegate.next_action import NextAction
from tidegate.project.dbt.variables import without_secrets
from tidegate.project.project import Product, Relation
from tidegate.quality.lineage import emitting, names, steps
from tidegate.quality.lineage.columns import Uses, trace
from tidegate.quality.lineage.events import DatasetUse, LineageJob
from tidegate.quality.lineage.parsing import UntraceableSql, without_values
from tidegate.quality.lineage.steps import Build, DbtExposure, ModelStep, SourceStep
from tidegate.storage.context import Context


@dataclass
class Models:
    context: Context
    space: Workspace
    runs: Mapping[str, NodeRun]
    _steps: dict[str, ModelStep] = field(default_factory=dict)

    def keep(self, product: Product) -> str:
        """Store the steps that made a product, and return their key."""
        holders = {holder.node for holder in self.context.project.holders.values()}
        found: dict[str, ModelStep] = {}

        def visit(node: str) -> None:
            if node not in found and (model := self.runs[node].model):
                for parent in model.parents:
                    if parent not in holders and parent in self.runs:
                        visit(parent)
                found[node] = self._step(node)

        visit(product.node)
        model = self.runs[product.node].model
        exposures = tuple(DbtExposure(*each) for each in model.exposures) if model else ()
        return steps.keep(self.context.store, Build(tuple(found.values()), exposures))

    def emit(self, partitions: Mapping[str, Sequence[str]]) -> None:
        ran = [node for node, run in self.runs.items() if run.model and run.status != "skipped"]
        works = [self._work(node, partitions) for node in sorted(ran, key=lambda node: self.runs[node].position)]
        with self.context.ledger.write() as tx:
            emitting.emit(tx, self.context, works)

    def _work(self, node: str, partitions: Mapping[str, Sequence[str]]) -> LineageJob:
        context, run, step = self.context, self.runs[node], self._step(node)
        made, built = names.own(context, step.name), dict.fromkeys(partitions.get(step.name, ()))
        failed = run.status == "error"
        return LineageJob(
            "model",
            step.name,
            run.started or clock.now(),
            run.ended or clock.now(),
            [DatasetUse(names.own(context, source.name)) for source in step.sources],
            [DatasetUse(made, step.columns, partitions=built, made_by=None if failed else step)],
            # dbt's own words can quote a row.
            f"dbt could not build {step.name}. See: {NextAction('status')}" if failed else None,
            without_values(step.sql) if step.sql else None,
            None if failed else step.unknown,
        )

    @cached_property
    def _catalog(self) -> dict[tuple[str, str], list[tuple[str, str]]]:
        found: dict[tuple[str, str], list[tuple[str, str]]] = {}
        for schema, table, column, kind in self.space.catalog(self.context.project):
            found.setdefault((schema.lower(), table.lower()), []).append((column, kind))
        return found

    def _columns(self, name: str, relation: Relation) -> tuple[tuple[str, str], ...]:
        """Other models see a feed or a product as its contract has it."""
        place = relation.schema.lower(), relation.identifier.lower()
        return tuple(emitting.columns_of(self.context, name) or self._catalog.get(place, ()))

    def _step(self, node: str) -> ModelStep:
        if node not in self._steps:
            self._steps[node] = self._describe(node)
        return self._steps[node]

    def _describe(self, node: str) -> ModelStep:
        project, run = self.context.project, self.runs[node]
        model, name = run.model, names.of_node(project, node)
        assert model
        parents = {names.of_node(project, parent): relation for parent, relation in model.parents.items()}
        sources = tuple(
            SourceStep(parent, at.schema, at.identifier, tuple(column for column, _ in self._columns(parent, at)))
            for parent, at in sorted(parents.items())
        )
        at = model.relation
        step = ModelStep(name, model.file, model.checksum, at.schema, at.identifier, self._columns(name, at), sources)
        if model.language == "seed" and run.status == "success":
            return replace(
                step, rows=self.space.freeze(self.space.built(project, at), self.context.store, "projects").key
            )
        if model.language != "sql" or not run.compiled:
            return replace(step, unknown="it is a Python model" if model.language == "python" else "it has no SQL")
        step = replace(step, sql=run.compiled)
        if model.hooks_change_rows:
            step = replace(step, unknown="a hook changes rows")
        elif model.reads_through_a_function:
            step = replace(step, unknown="it reads a table through a function")
        else:
            step = with_lineage(step)
        if (kept := without_secrets(run.compiled, project.target)) != run.compiled:
            return replace(step, sql=kept, unknown=step.unknown or "its SQL holds a secret")
        return step


def with_lineage(step: ModelStep) -> ModelStep:
    try:
        shape = trace(step.sql or "", step.sources)
    except UntraceableSql as unknown:
        return replace(step, unknown=str(unknown))
    except Exception:
        # A fault in reading SQL must not stop a build that dbt has finished.
        return replace(step, unknown="its SQL cannot be parsed")
    found: dict[str, Uses | None] = {name: shape.find(name.lower()) for name, _ in step.columns}
    uses = {name: tuple(sorted(each)) for name, each in found.items() if each is not None}
    return replace(step, uses=uses, row_uses=tuple(sorted(shape.rows)))
