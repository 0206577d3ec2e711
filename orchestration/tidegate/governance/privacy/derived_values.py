"""Works out again what models made from erased values, such as a hash of an address, which no swap can find."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from tidegate import prose, sql
from tidegate.engines.compare.comparison import compare
from tidegate.engines.errors import EngineError, PassingFailure
from tidegate.engines.relations import stored_rows
from tidegate.errors import TidegateError
from tidegate.governance.privacy.file_replacement import FileReplacement
from tidegate.governance.privacy.requests import Task
from tidegate.governance.privacy.stored_files import every_build
from tidegate.grouping import grouped
from tidegate.pipeline.build.attempt import Attempt, attempt
from tidegate.pipeline.build.pinned import recorded_dbt
from tidegate.pipeline.gate.inputs import ProjectedState
from tidegate.pipeline.verify.recorded import VersionInputs, read_recorded
from tidegate.project.contracts.tables import TableColumn
from tidegate.project.dbt.parsing import ParsedDbt
from tidegate.quality.lineage import steps
from tidegate.quality.lineage.steps import Build, UseKind
from tidegate.quality.rules.rule_context import files_of
from tidegate.storage.context import Context, project_named
from tidegate.storage.ledger.types import Version
from tidegate.storage.records import releases, versions
from tidegate.storage.records.state import LedgerState

_MAKING = (UseKind.TRANSFORMATION, UseKind.CONDITIONAL)


def derived_columns(build: Build, swapped: Collection[TableColumn], derived: Collection[TableColumn]) -> set[str]:
    """Return the product's columns that are made from swapped ones, where a swap of its own rows does not do."""
    copied, made = set(swapped), set(derived)
    for step in build.steps:
        for column, type in step.columns:
            for use in step.uses_of(column):
                source = use.table, use.column
                # A count stays the same, but a list or the greatest of some texts does not.
                shapes = use.kind in _MAKING or (use.kind is UseKind.AGGREGATION and type == "VARCHAR")
                if (source in copied and shapes) or (
                    source in made and use.kind is not UseKind.JOIN and use not in step.row_uses
                ):
                    made.add((step.name, column))
                elif source in copied and use.kind is UseKind.IDENTITY:
                    copied.add((step.name, column))
    return {column for name, column in made if name == build.steps[-1].name}


@dataclass
class DerivedValues:
    replacing: FileReplacement
    # The columns in which something was swapped, and the files that came of it. Both grow.
    swapped: set[TableColumn]
    files: set[str]
    folder: Path
    # Those that got other rows.
    products: set[str] = field(default_factory=set)
    _derived: set[TableColumn] = field(default_factory=set)
    # The rows of each new file that the ledger has yet to name, and their product.
    _counts: dict[str, int] = field(default_factory=dict)
    _latest: str | None = None
    _parsed: dict[str, ParsedDbt] = field(default_factory=dict)

    def run(self) -> Iterator[Task]:
        """Go upstream first, so that each build reads inputs that are final. Yield a task where it cannot."""
        context = self.replacing.context
        with context.ledger.read() as tx:
            built = [version for version in versions.find(tx) if version.rows and not version.expired]
            builds, keys = every_build(tx, context), steps.keys_of(tx, [version.id for version in built])
            entries = [entry for by_partition in releases.published(tx).values() for entry in by_partition.values()]
        published = {version.id for entry in entries for version in (entry.version, entry.basis)}
        traced = (version for version in built if version.id in keys)
        groups = grouped(traced, lambda version: (version.product, version.project, version.inputs, keys[version.id]))
        order = list(context.project.products)
        # Products that the project no longer has go last, in the order in which they were built.
        in_order = sorted(groups.items(), key=lambda item: [*order, item[0][0]].index(item[0][0]))
        for (name, _, inputs, key), group in in_order:
            if name != self._latest:
                self._commit()
            columns = derived_columns(builds[key], self.swapped, self._derived)
            self._derived |= {(name, column) for column in columns}
            if not columns:
                continue
            with context.ledger.read() as tx:
                recorded, project = read_recorded(tx, group)[inputs], project_named(tx, group[0].project)
                group = list(versions.by_id(tx, [version.id for version in group]).values())
            if self.files.isdisjoint((*files_of(recorded.batches), *files_of((*recorded.upstream, *group)))):
                continue
            if project.products[name].keeps_history:
                # Only a history's published step can be played again. Its earlier ones keep their swapped rows.
                group = [version for version in group if version.id in published]
            try:
                self._rebuild(replace(context, project=project), recorded, group, columns)
            except PassingFailure:
                # The erasure stays unfinished, and the next run goes on with it.
                raise
            except (TidegateError, EngineError) as error:
                why = self.replacing.swap.text(str(error).partition("\n")[0].rstrip("."))
                text = (
                    f"{name} has {', '.join(sorted(columns))} made from erased values, and version {group[0].id} "
                    f"could not be recomputed: {why}. Backfill {name}, and let retention remove the old version."
                )
                yield Task(name, project.tables[name].owner, text)
        self._commit()

    def _commit(self) -> None:
        if self._counts:
            self.replacing.commit(self._counts)
            self._counts = {}

    def _rebuild(self, context: Context, recorded: VersionInputs, group: Sequence[Version], columns: set[str]) -> None:
        if not group:
            return
        if recorded.expired:
            raise TidegateError("its inputs have expired")
        project, name = context.project, group[0].product
        if project.digest not in self._parsed:
            self._parsed[project.digest] = recorded_dbt(context, project, self.folder / project.digest)
        product, state = project.products[name], recorded.laid_over(LedgerState(), project.tables)
        models = tuple(node for node in product.nodes if not project.nodes[node].is_test)
        project = replace(project, products={**project.products, name: replace(product, nodes=models)})
        context = replace(context, project=project, dbt=self._parsed[project.digest])
        partitions = sorted({version.partition for version in group})
        context.progress(f"Building {prose.subject(name, prose.span(partitions[0], partitions[-1]))} again")
        with attempt(context, ProjectedState(project, state), {name: partitions}) as made:
            if name not in made.typed_relations:
                raise TidegateError("dbt could not build it")
            counts = dict(filter(None, (self._take(made, version, columns) for version in group)))
        if counts:
            self.files.update(counts)
            self.products.add(name)
            self._counts |= counts
            # A history's next step reads this one.
            self._latest = None if product.keeps_history else name

    def _take(self, made: Attempt, version: Version, columns: set[str]) -> tuple[str, int] | None:
        """No gate sees these rows, so they are taken only if every total is as it was audited."""
        assert version.rows
        project, space = made.context.project, made.space.local
        table, span = project.tables[version.product], (version.partition, version.partition)
        own = made.space.within(table, made.typed_relations[table.name].relation, [span], project.calendar.timezone)
        rows = sql.read_parquet([made.space.fetch(made.space.union(table, own))])
        file = space.write_parquet(f"from {rows} order by {sql.names(table.row_order)}")
        old, new = stored_rows(table, [made.context.store.path(version.rows)]), sql.read_parquet([file])
        if (comparison := compare(space, old, new, ())).equal:
            return None
        figures = [c.name for c in table.columns if c.is_numeric and c.name not in (*columns, *table.key)]
        sums = ", ".join(["count(*) > 0", *(f"sum(try({sql.name(name)}::decimal(38, 6)))" for name in figures)])
        if space.row(f"select {sums} from {old}") != space.row(f"select {sums} from {new}"):
            raise TidegateError("its totals would change")
        if version.adjusted:
            raise TidegateError("its adjustment rows would no longer fit")
        return self.replacing.keep_rows(version.rows, file, comparison.right_rows), comparison.right_rows
