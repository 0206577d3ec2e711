"""Follows published rows back through each version's own recorded inputs and SQL, down to rows of batches."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from tidegate import sql
from tidegate.engines.errors import EngineError
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.relations import no_rows
from tidegate.errors import TidegateError
from tidegate.project.contracts.tables import Load, Table
from tidegate.project.project import Project
from tidegate.quality.lineage import steps
from tidegate.quality.lineage.explain.rerun import ROW, Rerun
from tidegate.quality.lineage.parsing import UntraceableSql
from tidegate.quality.lineage.steps import Build, ModelStep, UseKind
from tidegate.storage.context import Context, project_named
from tidegate.storage.ledger.types import Batch, Version
from tidegate.storage.records import batches, versions

# The number of the batch or version that a row is in, and its place there: a batch's line, or a version's row.
HOLDER, PLACE = "_tidegate_holder", "_tidegate_place"


def numbered_rows(
    context: Context, table: Table, holders: Sequence[Batch] | Sequence[Version], *, replaced_too: bool = False
) -> str:
    """Return a bracketed query over the rows as a build saw them, each with where it is stored."""
    if any(holder.expired for holder in holders):
        raise TidegateError(f"Retention has removed rows of {table.name} that lie behind this, so it cannot be traced.")
    stored = [holder for holder in holders if holder.rows]
    columns, empty = sql.names(table.column_names), f"select *, 0 as {HOLDER}, 0 as {PLACE} from ({no_rows(table)})"
    if not stored:
        return f"({empty})"
    paths = context.store.paths(holder.rows or "" for holder in stored)
    file, place = sql.file_place(paths), sql.LINE if isinstance(stored[0], Batch) else sql.row_place(paths)
    where = f"{file} as _tidegate_file, {[h.id for h in stored]}[{file} + 1] as {HOLDER}, {place} as {PLACE}"
    rows = f"({empty} union all by name select *, {where} from {sql.read_parquet(paths)})"
    latest = f"row_number() over (partition by {sql.names(table.key)} order by _tidegate_file desc, {PLACE} desc) = 1"
    typed = ", ".join(f"try_cast({sql.name(c.name)} as {c.type}) as {sql.name(c.name)}" for c in table.columns)
    in_force = f" qualify {latest}" if table.load is Load.UPSERT and not replaced_too else ""
    return f"(select {typed}, {HOLDER}, {PLACE} from (select {columns}, {HOLDER}, {PLACE} from {rows}{in_force}))"


@dataclass
class Reached:
    """What is known so far of one feed or product."""

    # A table of the holder and place of each wanted row.
    wanted: str
    table: Table
    # Whether each column that bears on the figure goes into its value.
    columns: dict[str, bool] = field(default_factory=dict)
    wider: set[str] = field(default_factory=set)
    # Of a feed: all that the builds on the way could read.
    batches: dict[int, Batch] = field(default_factory=dict)


@dataclass
class Ran:
    step: ModelStep
    project: str
    columns: set[str] = field(default_factory=set)
    versions: set[int] = field(default_factory=set)


@dataclass
class Trace:
    context: Context
    space: LocalWorkspace
    reached: dict[str, Reached] = field(default_factory=dict)
    # From the product back to the sources.
    ran: dict[tuple[str, str | None, str], Ran] = field(default_factory=dict)
    recomputed: bool = True
    _projects: dict[str, Project] = field(default_factory=dict)

    def project(self, digest: str) -> Project:
        if digest not in self._projects:
            with self.context.ledger.read() as tx:
                self._projects[digest] = project_named(tx, digest)
        return self._projects[digest]

    def follow(self, version: Version, place: int | None, column: str) -> None:
        """Without a row's place, find only the steps and batches behind the whole version."""
        start = self._at(self.project(version.project).tables[version.product])
        start.columns[column] = True
        if place is not None:
            self.space.run(f"insert into {start.wanted} values ({version.id}, {place})")
        waiting = {version.id: version}
        while waiting:
            # A version is always younger than its inputs, so nothing adds to the wanted rows of the youngest.
            youngest = waiting[max(waiting)]
            alike = [v for v in waiting.values() if _build_of(v) == _build_of(youngest)]
            for each in alike:
                del waiting[each.id]
            waiting |= {each.id: each for each in self._work_back(alike, place is not None)}

    def _at(self, table: Table) -> Reached:
        if table.name not in self.reached:
            self.reached[table.name] = Reached(self.space.new_name("wanted"), table)
            self.space.run(f"create table {self.reached[table.name].wanted} ({HOLDER} bigint, {PLACE} bigint)")
        return self.reached[table.name]

    def _work_back(self, made: list[Version], by_row: bool) -> list[Version]:
        """Mark the input rows behind the wanted rows of some versions, and return the upstream ones that have any."""
        first, project = made[0], self.project(made[0].project)
        product, here = project.products[first.product], self.reached[first.product]
        with self.context.ledger.read() as tx:
            members = versions.members_of(tx, [first.inputs])[first.inputs]
            landed = {batch.id: batch for batch in batches.by_id(tx, members.batches)}
            read = [landed[number] for number in members.batches]
            upstream = versions.by_id(tx, members.versions)
            key = steps.keys_of(tx, [first.id]).get(first.id)
        held: dict[str, list[Batch] | list[Version]] = {}
        held |= {name: [batch for batch in read if batch.feed == name] for name in product.feeds}
        held |= {name: [each for each in upstream.values() if each.product == name] for name in product.upstream}
        rows = {name: numbered_rows(self.context, project.tables[name], holders) for name, holders in held.items()}
        inputs = {name: self._at(project.tables[name]) for name in held}
        for batch in read:
            inputs[batch.feed].batches[batch.id] = batch
        build = steps.read(self.context.store, key) if key else None
        self._note_columns(build, made, inputs)
        if not by_row:
            return list(upstream.values())
        self.space.run(f"set TimeZone = {sql.text(project.calendar.timezone)}")
        stored = numbered_rows(self.context, product.table, made)
        wanted = f"(from {stored} p semi join {here.wanted} using ({HOLDER}, {PLACE}))"
        doubt = self._narrow(build, product.table, wanted, rows) if build else f"the SQL of {product.name} is not kept"
        for name, source in inputs.items():
            source.wider |= here.wider | ({doubt} if doubt else set())
            if doubt:
                self.space.run(f"insert into {source.wanted} select {HOLDER}, {PLACE} from {rows[name]}")
        self.recomputed &= not doubt
        listings = (f"select distinct {HOLDER} from {inputs[name].wanted}" for name in product.upstream)
        return [upstream[number] for each in listings for (number,) in self.space.rows(each) if number in upstream]

    def _narrow(self, build: Build, table: Table, wanted: str, rows: dict[str, str]) -> str | None:
        """Return why the rows could not be narrowed, or None once the narrowed rows have given the wanted ones."""
        if unknown := next((step for step in build.steps if step.unknown), None):
            return f"{unknown.name} cannot be followed: {unknown.unknown}"
        rerun = Rerun(self.space)
        try:
            for name, query in rows.items():
                rerun.add_rows(name, query)
            for step in build.steps:
                if step.rows:
                    rerun.add_rows(step.name, sql.read_parquet([self.context.store.path(step.rows)]))
                else:
                    rerun.add_step(step)
            built = rerun.tables[table.name]
            same = _same_row(table, self.space.columns(built))
            lost = f"from {wanted} w anti join {built} b on {same} limit 1"
            if self.space.rows(lost):
                return f"the recorded inputs of {table.name} do not give its published row again; check its inputWindow"
            rerun.want(built, f"select b.{ROW} from {built} b semi join {wanted} w on {same}")
            rerun.work_back()
            rerun.run_on_wanted(list(rows))
            if self.space.rows(lost):
                return f"{table.name} depends on rows that do not appear in its result"
            for name in rows:
                source = self.reached[name]
                self.space.run(f"insert into {source.wanted} select {HOLDER}, {PLACE} from {rerun.tables[name]}")
                source.wider |= rerun.wider[rerun.tables[name]]
        except (EngineError, UntraceableSql, KeyError, ValueError):
            return f"the SQL of {table.name} cannot be run again piece by piece"
        finally:
            rerun.close()
        return None

    def _note_columns(self, build: Build | None, made: list[Version], inputs: dict[str, Reached]) -> None:
        if build is None:
            for source in inputs.values():
                source.columns |= dict.fromkeys(source.table.column_names, True)
            return
        bearing = {name: source.columns for name, source in inputs.items()}
        bearing[made[0].product] = self.reached[made[0].product].columns
        for step in reversed(build.steps):
            columns = bearing.setdefault(step.name, {})
            ran = self.ran.setdefault((step.name, step.sql, step.code), Ran(step, made[0].project))
            ran.columns.update(columns)
            ran.versions.update(version.id for version in made)
            uses = [(use, is_value) for name, is_value in columns.items() for use in step.uses_of(name)]
            for use, is_value in (*uses, *((use, False) for use in step.row_uses)):
                theirs = bearing.setdefault(use.table, {})
                theirs[use.column] = theirs.get(use.column, False) or (is_value and use.kind in UseKind.direct())


def _build_of(version: Version) -> tuple[str, ...]:
    return version.product, version.inputs, version.project


def _same_row(table: Table, built: Iterable[str]) -> str:
    present, tests = {name.lower() for name in built}, []
    for column in table.columns:
        if column.name.lower() in present:
            ours, theirs = f"w.{sql.name(column.name)}", f"try_cast(b.{sql.name(column.name)} as {column.type})"
            # Floating-point sums differ with the order of their rows.
            near = f" or abs({ours} - {theirs}) <= 1e-9 * abs({ours})" if column.type == "DOUBLE" else ""
            tests.append(f"({ours} is not distinct from {theirs}{near})")
    return " and ".join(tests) or "false"
