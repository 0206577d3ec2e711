"""Describes the models of one dbt invocation, while its scratch database is still there."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from tidegate import clock
from tidegate.engine.database import Scratch
from tidegate.engine.dbt_build import NodeRun, relation_name
from tidegate.ledger.context import Context
from tidegate.lineage import emitting, names, steps
from tidegate.lineage.columns import Uses, trace
from tidegate.lineage.events import Data, Work
from tidegate.lineage.parsing import Unknown, without_values
from tidegate.lineage.steps import Build, Exposure, Source, Step
from tidegate.project.project import Product, Relation


@dataclass
class Models:
    context: Context
    space: Scratch
    runs: Mapping[str, NodeRun]
    _steps: dict[str, Step] = field(default_factory=dict)

    def keep(self, product: Product) -> str:
        """Store the steps that made a product, and return their key."""
        holders = {holder.node for holder in self.context.project.holders.values()}
        found: dict[str, Step] = {}

        def visit(node: str) -> None:
            if node not in found and (model := self.runs[node].model):
                for parent in model.parents:
                    if parent not in holders and parent in self.runs:
                        visit(parent)
                found[node] = self._step(node)

        visit(product.node)
        model = self.runs[product.node].model
        exposures = tuple(Exposure(*each) for each in model.exposures) if model else ()
        return steps.keep(self.context.store, Build(tuple(found.values()), exposures))

    def emit(self, partitions: Mapping[str, Sequence[str]]) -> None:
        ran = [node for node, run in self.runs.items() if run.model and run.status != "skipped"]
        works = [self._work(node, partitions) for node in sorted(ran, key=lambda node: self.runs[node].position)]
        with self.context.ledger.write() as tx:
            emitting.emit(tx, self.context, works)

    def _work(self, node: str, partitions: Mapping[str, Sequence[str]]) -> Work:
        context, run, step = self.context, self.runs[node], self._step(node)
        built = dict.fromkeys(partitions.get(step.name, ()))
        failed = run.status == "error"
        return Work(
            "model",
            step.name,
            run.started or clock.now(),
            run.ended or clock.now(),
            [Data(names.own(context, source.name)) for source in step.sources],
            [Data(names.own(context, step.name), step.columns, partitions=built, made_by=None if failed else step)],
            # dbt's own words can quote a row.
            f"dbt could not build {step.name}. See: tidegate status" if failed else None,
            without_values(step.sql) if step.sql else None,
            None if failed else step.unknown,
        )

    @cached_property
    def _catalog(self) -> dict[tuple[str, str], list[tuple[str, str]]]:
        found: dict[tuple[str, str], list[tuple[str, str]]] = {}
        for schema, table, column, kind in self.space.catalog(self.context.project.target.database):
            found.setdefault((schema.lower(), table.lower()), []).append((column, kind))
        return found

    def _columns(self, name: str, relation: Relation) -> tuple[tuple[str, str], ...]:
        """Other models see a feed or a product as its contract has it."""
        place = relation.schema.lower(), relation.identifier.lower()
        return tuple(emitting.columns_of(self.context, name) or self._catalog.get(place, ()))

    def _step(self, node: str) -> Step:
        if node not in self._steps:
            self._steps[node] = self._describe(node)
        return self._steps[node]

    def _describe(self, node: str) -> Step:
        project, run = self.context.project, self.runs[node]
        model, name = run.model, names.of_node(project, node)
        assert model
        parents = {names.of_node(project, parent): relation for parent, relation in model.parents.items()}
        sources = tuple(
            Source(parent, at.schema, at.identifier, tuple(column for column, _ in self._columns(parent, at)))
            for parent, at in sorted(parents.items())
        )
        at = model.relation
        step = Step(name, model.file, model.checksum, at.schema, at.identifier, self._columns(name, at), sources)
        if model.language == "seed" and run.status == "success":
            file = self.space.write_parquet(f"from {relation_name(project, at)}")
            return replace(step, rows=self.context.store.put("projects", file, ".parquet"))
        if model.language != "sql" or not run.compiled:
            return replace(step, unknown="it is a Python model" if model.language == "python" else "it has no SQL")
        step = replace(step, sql=run.compiled)
        return replace(step, unknown="a hook changes rows") if model.hooks_change_rows else with_lineage(step)


def with_lineage(step: Step) -> Step:
    try:
        shape = trace(step.sql or "", step.sources)
    except Unknown as unknown:
        return replace(step, unknown=str(unknown))
    except Exception:
        # A fault in reading SQL must not stop a build that dbt has finished.
        return replace(step, unknown="its SQL cannot be parsed")
    found: dict[str, Uses | None] = {name: shape.find(name.lower()) for name, _ in step.columns}
    uses = {name: tuple(sorted(each)) for name, each in found.items() if each is not None}
    return replace(step, uses=uses, row_uses=tuple(sorted(shape.rows)))
