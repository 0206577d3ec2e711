"""The clean rows that a drill alters: their profile, and landing them in the copy as they are or altered."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from tidegate import sql
from tidegate.engines.local.workspace import LocalWorkspace, open_workspace
from tidegate.engines.relations import stored_rows
from tidegate.operations.drills.faults import NUMBER, ROWS, Alteration, EarlierRows, FeedProfile, Values
from tidegate.pipeline.intake.control_files import control_path
from tidegate.project.contracts.rules import Reconcile
from tidegate.project.contracts.tables import Column, Load, Table
from tidegate.project.drill_isolation import landing_folder
from tidegate.project.partitions import Grain
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Batch


@dataclass(frozen=True)
class CleanRows:
    context: Context
    space: LocalWorkspace
    table: Table
    partition: str

    def profile(self, accepted: Sequence[Batch]) -> FeedProfile:
        """`accepted` are all of the feed's batches."""
        uses = _uses(self.context, self.table)
        columns = sorted(self.table.columns, key=lambda column: -uses[column.name])
        count = self.space.value(f"select count(*) from {ROWS}")
        unnamed = frozenset(name for name, times in uses.items() if not times)
        return FeedProfile(self.table, count, tuple(map(self._values, columns)), self._earlier(accepted), unnamed)

    def _earlier(self, accepted: Sequence[Batch]) -> EarlierRows | None:
        table = self.table
        before = [b for b in accepted if b.rows and b.row_count and b.partition < self.partition]
        key = max((batch.partition for batch in before if table.can_hold(batch.partition)), default=None)
        if key is None:
            return None
        rows = _numbered(self.context, [batch for batch in before if batch.partition == key])
        if table.partition_column:
            rows = f"select * replace ({self._moved_from(key)} as {sql.name(table.partition_column)}) from ({rows})"
        return EarlierRows(key, rows)

    def _moved_from(self, key: str) -> str:
        """Return SQL for the partition column, moved from that partition to the same place in this one."""
        grain, column = self.table.grain, self.table.column(self.table.partition_column or "")
        assert grain
        if column.type == "VARCHAR":
            return sql.text(self.partition)
        then, now, name = grain.start(key), grain.start(self.partition), sql.name(column.name)
        gap = f"to_months({12 * (now.year - then.year) + now.month - then.month})"
        if grain in (Grain.HOUR, Grain.DAY):
            gap = f"to_seconds({int((now - then).total_seconds())})"
        if column.type != "TIMESTAMPTZ":
            return f"({name} + {gap})::{column.type}"
        zone = sql.text("UTC" if grain is Grain.HOUR else self.context.project.calendar.timezone)
        return f"timezone({zone}, timezone({zone}, {name}) + {gap})"

    def _values(self, column: Column) -> Values:
        name = sql.name(column.name)
        largest, fractions = (f"max(abs({name}::double))", f"bool_or({name} <> trunc({name}))")
        numeric = f"{largest} filter (isfinite({name}::double)), {fractions}" if column.is_numeric else "0, false"
        text = f"{name}::varchar"
        letters = f"bool_or({text} like '% %'), bool_or({text} <> upper({text})), bool_or({text} <> lower({text}))"
        filled, distinct, length, size, *flags = self.space.row(
            f"select count({name}), count(distinct {name}), median(length({text})), {numeric}, {letters} from {ROWS}"
        )
        has_fractions, has_spaces, lower, upper = map(bool, flags)
        commonest = self.space.rows(
            f"select {name}::varchar from {ROWS} where {name} is not null group by 1 order by count(*) desc, 1 limit 2"
        )
        texts = tuple(text for (text,) in commonest)
        return Values(
            column, filled, distinct, texts, size or 0, has_fractions, has_spaces, lower, upper, int(length or 0)
        )

    def is_changed_by(self, change: Alteration) -> bool:
        if change.query is None:
            return True
        clean, altered = (
            f"select count(*), sum(md5_number_lower(to_json({ROWS})::varchar)) from {self.rows(side)} as {ROWS}"
            for side in (None, change)
        )
        return self.space.row(clean) != self.space.row(altered)

    def rows(self, change: Alteration | None = None) -> str:
        query = change.query if change else f"from {ROWS}"
        return f"(select * exclude ({NUMBER}) from ({query}) order by {NUMBER})"

    def land(self, change: Alteration | None = None) -> None:
        """Altered or not, every feed lands in one form, so that the files give nothing away."""
        if change and change.query is None:
            return
        self._write(f"from {self.rows(change)}", self.path())
        self.land_totals(change if change and change.arises_at_the_source else None)

    def path(self, suffix: str = ".parquet") -> Path:
        return self.context.home.path(landing_folder(self.table)) / f"{self.partition or 'all'}.drill{suffix}"

    def land_totals(self, change: Alteration | None = None) -> None:
        """Stand in for the source system, which a drill never asks."""
        for test in (rule.test for rule in self.table.rules if isinstance(rule.test, Reconcile)):
            sums = "".join(f", coalesce(sum({self._as_number(n)}), 0) as {sql.name(n)}" for n in test.sums)
            path = control_path(self.context.home, self.table, test, self.partition, "")
            self._write(f"select count(*) as rows{sums} from {self.rows(change)}", path)

    def _as_number(self, name: str) -> str:
        kind = self.table.column(name).type
        return f"try_cast({sql.name(name)} as {'DECIMAL(38,0)' if 'INT' in kind else kind})"

    def _write(self, query: str, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.space.run(f"copy ({query}) to {sql.text(str(path))} (format parquet)")


@contextmanager
def sample(context: Context, batches: Sequence[Batch]) -> Iterator[CleanRows]:
    """`batches` are of one feed and partition."""
    table = context.project.tables[batches[0].feed]
    with open_workspace(context.home.settings.memory_limit) as space:
        space.run(f"create table {ROWS} as {_numbered(context, batches)}")
        yield CleanRows(context, space, table, batches[0].partition)


def _numbered(context: Context, batches: Sequence[Batch]) -> str:
    table = context.project.tables[batches[0].feed]
    files = context.store.paths(batch.rows for batch in batches if batch.rows)
    # The parts of an upsert may repeat a key, which one file must not.
    rows = stored_rows(table if len(files) > 1 else replace(table, load=Load.APPEND), files)
    return f"select *, row_number() over () - 1 as {NUMBER} from {rows}"


def _uses(context: Context, table: Table) -> dict[str, int]:
    """Count the models below a feed that name each column."""
    assert context.dbt
    project = context.project
    nodes = {project.nodes[node] for name in project.descendants(table.name) for node in project.products[name].nodes}
    paths = (context.dbt.code / node.file for node in nodes if not node.is_test and node.file.endswith((".sql", ".py")))
    code = [path.read_text(errors="replace") for path in paths if path.is_file()]
    return {
        name: sum(len(re.findall(rf"\b{re.escape(name)}\b", text, re.IGNORECASE)) for text in code)
        for name in table.column_names
    }
