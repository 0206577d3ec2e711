"""The operations of an engine. Callers write no SQL for it, and get back only counts, sums and samples."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from tidegate import sql
from tidegate.engines.compare.comparison import compare, compare_files, is_exact
from tidegate.engines.compare.options import EXACTLY, CompareOptions
from tidegate.engines.compare.results import Comparison
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.profiles import stored_rows
from tidegate.engines.profiles.profile import Profile
from tidegate.engines.profiles.profiling import Profiled
from tidegate.engines.queries import groups, selections, statistics
from tidegate.engines.queries.evaluation import Evaluation
from tidegate.engines.queries.row_rules import RowsUnderTest
from tidegate.engines.queries.text_search import Tally, TextSearch
from tidegate.engines.readers.results import TypedRelation
from tidegate.engines.session import SqlSession
from tidegate.engines.tasks_by_part import TasksByPart
from tidegate.project.contracts.rules import Reference, Rule, Unique
from tidegate.project.contracts.tables import Table
from tidegate.project.project import Product, Project, Relation
from tidegate.storage.store.files import Store, StoreFolder

if TYPE_CHECKING:
    from tidegate.engines.dbt.build import DbtSession, NodeRun
    from tidegate.project.dbt.parsing import ParsedDbt

Item = TypeVar("Item")
Made = TypeVar("Made")
# Stands for some rows in the workspace that gave it, and means nothing anywhere else.
Rows = str


@dataclass(frozen=True)
class Capabilities:
    # Its rows are in this process, so `local` can read them too.
    rows_are_local: bool


@dataclass(frozen=True)
class Frozen:
    key: str
    count: int
    # What the fingerprint is made of, if it was asked for.
    sums: Sequence[object] = ()


class Workspace(ABC):
    """All in it is gone when the work is done. An operation raises `EngineError` or `PassingFailure`."""

    capabilities: ClassVar[Capabilities]

    def __init__(self, session: SqlSession, local: LocalWorkspace) -> None:
        self._session = session
        # For what is small on any engine, such as a control file or a sample.
        self.local = local

    # Getting rows.

    @abstractmethod
    def read(self, file: Path, table: Table, *, name: str, partition: str | None, timezone: str) -> TypedRelation:
        """Read a file that landed as `name` into the table's types, or raise `UnreadableFile`."""

    def relation(self, table: Table, stored: Sequence[Path]) -> Rows:
        """Give stored rows, in their order of arrival, as today's contract has them."""
        return self._session.table(table, stored)

    def as_stored(self, stored: Path, *, numbered: bool = False) -> Rows:
        """Give stored rows with their own columns. A version's have no lines, unless they are `numbered`."""
        return self._session.numbered_rows(stored) if numbered else self._session.files([stored])

    def users_query(self, statement: str, tables: Mapping[str, Rows] = {}, *, compiled: bool = False) -> Rows:
        """Give the rows of a contract's query over these tables, or of one that dbt `compiled`."""
        return self._session.users_query(statement, tables, compiled=compiled)

    # Choosing among them.

    def union(self, table: Table, *rows: Rows) -> Rows:
        """Give the table's columns of all these rows, and no others."""
        return selections.union(table.column_names, rows)

    def within(
        self, table: Table, rows: Rows, spans: Sequence[tuple[str, str]], timezone: str, *, undated: bool = False
    ) -> Rows:
        """Give the rows from the first to the last partition of any span, and if `undated` those of no partition."""
        return selections.within(self._session.dialect, table, rows, spans, timezone, undated=undated)

    def to_store(self, table: Table, typed: Rows) -> Rows:
        """Give a batch's rows as they are stored: with their lines, and nothing of a column that is dropped."""
        return selections.to_store(self._session.dialect, table, typed)

    # Building.

    @abstractmethod
    def _dbt(self, project: Project) -> "DbtSession": ...

    def bind(self, project: Project, name: str, rows: Rows) -> None:
        """Make a feed or a product stand for `rows`."""
        holder = project.holders[name]
        self._dbt(project).bind_table(holder.relation, holder.table, rows)

    def bind_stored(self, project: Project, name: str, stored: Sequence[Path]) -> None:
        """Make it stand for stored rows. An older and wider type is narrowed."""
        holder = project.holders[name]
        rows = selections.cast(self._session, holder.table, self.relation(holder.table, stored))
        self._dbt(project).bind_table(holder.relation, holder.table, rows, stored=stored)

    def bind_history(self, project: Project, product: Product, file: Path) -> None:
        """Put a history's rows where dbt goes on from them. It is left to decide what a new column means."""
        rows = selections.cast(self._session, product.table, self.as_stored(file))
        self._dbt(project).bind_table(product.relation, product.table, rows, stored=[file], is_history=True)

    def build(
        self,
        project: Project,
        dbt: "ParsedDbt",
        nodes: Collection[str],
        timeout: float,
        on_built: Callable[[str], None] = lambda node: None,
        snapshot_times: Mapping[str, datetime] = {},
    ) -> "dict[str, NodeRun]":
        """Build exactly `nodes`. `on_built` is called for each model once it exists, before anything reads it."""
        from tidegate.engines.dbt.build import run_nodes

        return run_nodes(self._dbt(project), project, dbt, nodes, on_built, timeout, snapshot_times)

    def built(self, project: Project, relation: Relation) -> Rows:
        return self._dbt(project).name_of(relation)

    def catalog(self, project: Project) -> list[tuple[str, str, str, str]]:
        """Return the schema, table, name and type of every column that was built, each table's in order."""
        return self._dbt(project).catalog()

    @abstractmethod
    def conform(self, rows: Rows, table: Table, *, keep_lines: bool = False) -> TypedRelation:
        """Convert rows exactly to the table's types, once. Each partition can then be read without the others."""

    # Finding things out.

    def columns(self, rows: Rows) -> dict[str, str]:
        return self._session.columns(rows)

    def count(self, rows: Rows) -> int:
        return int(self._session.value(f"select count(*) from {rows}"))

    def sample(self, rows: Rows, most: int) -> list[tuple[Any, ...]]:
        return self._session.rows(f"select * from {rows} limit {most}")

    def totals(self, rows: Rows, columns: Sequence[str]) -> tuple[Any, ...]:
        """Return the number of rows, and then each column's sum."""
        sums = "".join(f", {self._session.dialect.total(sql.name(column))}" for column in columns)
        return self._session.row(f"select count(*){sums} from {rows}")

    def statistic(self, rows: Rows, statistic: str, column: str | None) -> statistics.Measure:
        return statistics.measure(self._session, rows, statistic, column)

    def evaluate(self, subject: RowsUnderTest) -> Evaluation:
        """Give what finds the rows that break each rule. Whether they are too many is for the caller to say."""
        return Evaluation(self._session, subject)

    def count_partitions(
        self, subject: RowsUnderTest, rules: Sequence[Rule], partitions: Sequence[str]
    ) -> dict[str, groups.PartitionCounts]:
        """Count the rows, and those that fail each row rule, in all of the ordered `partitions` that have any."""
        # Only DuckDB takes fingerprints.
        with_sums = self.capabilities.rows_are_local
        return groups.count_partitions(self._session, subject, rules, partitions, with_sums=with_sums)

    def files_with_repeats(self, table: Table, test: Unique, files: Sequence[Path], others: Sequence[Path]) -> set[int]:
        """Return the places of the stored `files` with a key that another row has, among them or in the `others`."""
        return groups.files_with_repeats(self._session, table, test, files, others)

    def files_with_missing_references(
        self, table: Table, test: Reference, files: Sequence[Path], target: Rows
    ) -> set[int]:
        return groups.files_with_missing_references(self._session, table, test, files, target)

    def diff(self, left: Rows, right: Rows, key: Sequence[str], options: CompareOptions = EXACTLY) -> Comparison:
        """Compare by key, or with an empty key as multisets. A tolerance, a conversion or an export takes DuckDB."""
        if self.capabilities.rows_are_local or is_exact(self._session, left, right, key, options):
            return compare(self._session, left, right, key, options)
        sides = [self._session.written(f"select * from {rows}") for rows in (left, right)]
        if options.export:
            return compare_files(key, options, self.local, sides)
        [found] = self.near_the_files(partial(compare_files, key, options), [sides])
        return found

    def profile(self, profiled: Profiled, loads: Sequence[stored_rows.StoredRows]) -> list[Profile]:
        """Take the profile of each load's stored rows. Every engine gives the same, whatever their parts."""
        return stored_rows.profiles(self._tasks, profiled, loads)

    def scan(self, stored: Sequence[Path], search: TextSearch, tally: Tally[Made]) -> dict[Path, list[Made]]:
        """Return tallies of the matches in each of these stored rows, leaving out those that cannot be read.

        Each value of a column is in just one tally. `tally` is called as in `near_the_files`.
        """
        return search.tallies(self._tasks, stored, tally)

    # Storing.

    @abstractmethod
    def freeze(
        self,
        rows: Rows,
        store: Store,
        folder: StoreFolder,
        *,
        order: Sequence[str] = (),
        series: str = "",
        fingerprint: Table | None = None,
    ) -> Frozen:
        """Put rows in the store, in the given `order` or else in that of their lines."""

    def expecting_freeze(self, rows: Rows) -> AbstractContextManager[object]:
        """Say that these rows will most likely be frozen next, so that writing them can begin meanwhile."""
        return nullcontext()

    @abstractmethod
    def fetch(self, rows: Rows) -> Path:
        """Bring rows to this machine, as one Parquet file. It is for few rows, such as a test's failing ones."""

    # Dividing work.

    @property
    def _tasks(self) -> TasksByPart:
        return TasksByPart(self._session, self.local, self.near_the_files)

    def from_tasks(
        self, work: Callable[[LocalWorkspace, Item], tuple[str, Made]], items: Sequence[Item], timezone: str
    ) -> tuple[Rows, list[Made]]:
        """As `near_the_files`, but `work` also gives a query for DuckDB. All their rows stay in the engine."""
        files, made = self._tasks.written(work, items, timezone)
        return self._session.files(files), made

    @abstractmethod
    def tidied(self) -> AbstractContextManager[None]:
        """Remove all that is made meanwhile, so that a long run does not pile it up."""

    @abstractmethod
    def side_by_side(self, work: "Callable[[Workspace, Item], Made]", items: Sequence[Item]) -> Iterator[Made]:
        """Work on several items at once, where that is quicker. Results come in order."""

    @abstractmethod
    def near_the_files(self, work: Callable[[LocalWorkspace, Item], Made], items: Sequence[Item]) -> Iterator[Made]:
        """Have work on whole files done wherever the engine reads them. It may be done twice, and in another process.

        So `work`, the items and the results have to be small, and fit for `pickle`. Results come in order.
        """
