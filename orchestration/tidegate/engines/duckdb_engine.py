"""`engine: duckdb`: every operation runs in this process."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from tidegate import sql
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.readers.conform import conform, conform_with_lines
from tidegate.engines.readers.files import read_landed
from tidegate.engines.readers.results import TypedRelation
from tidegate.engines.relations import rows_digest
from tidegate.engines.workspace import Capabilities, Frozen, Item, Made, Rows, Workspace
from tidegate.project.contracts.tables import Table
from tidegate.project.project import Project
from tidegate.storage.store.files import Store, StoreFolder

if TYPE_CHECKING:
    from tidegate.engines.dbt.build import DbtSession


class DuckDBWorkspace(Workspace):
    capabilities = Capabilities(rows_are_local=True)

    def __init__(self, local: LocalWorkspace) -> None:
        super().__init__(local, local)
        self._written: dict[str, Future[Path]] = {}

    def read(self, file: Path, table: Table, *, name: str, partition: str | None, timezone: str) -> TypedRelation:
        return read_landed(self.local, file, table, name=name, partition=partition, timezone=timezone)

    def _dbt(self, project: Project) -> "DbtSession":
        from tidegate.engines.local.dbt_session import Session

        return Session(self.local, project.target, project.calendar.timezone)

    def conform(self, rows: Rows, table: Table, *, keep_lines: bool = False) -> TypedRelation:
        if keep_lines:
            return conform_with_lines(self.local, self.fetch(rows), table)
        if table.partition_column in self.columns(rows):
            rows = f"(from {rows} order by {sql.name(table.partition_column)})"
        return conform(self.local, rows, table)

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
        query = f"from {rows}" + (f" order by {sql.names(order)}" if order else "")
        ahead = self._written.pop(query, None)
        file = ahead.result() if ahead else self.local.write_parquet(query)
        counted = rows_digest(fingerprint, rows) if fingerprint else f"select count(*) from {sql.read_parquet([file])}"
        count, *sums = self.local.row(counted)
        key = store.put(folder, file, ".parquet", series=series)
        file.unlink()
        return Frozen(key, count, sums)

    @contextmanager
    def expecting_freeze(self, rows: Rows) -> Iterator[None]:
        with self.local.beside() as other, ThreadPoolExecutor(1) as pool:
            self._written = {f"from {rows}": pool.submit(other.write_parquet, f"from {rows}")}
            yield

    def fetch(self, rows: Rows) -> Path:
        return self.local.write_parquet(f"from {rows}")

    def tidied(self) -> AbstractContextManager[None]:
        return self.local.tidied()

    def side_by_side(self, work: Callable[[Workspace, Item], Made], items: Sequence[Item]) -> Iterator[Made]:
        return self.local.side_by_side(lambda local, item: work(DuckDBWorkspace(local), item), items)

    def near_the_files(self, work: Callable[[LocalWorkspace, Item], Made], items: Sequence[Item]) -> Iterator[Made]:
        return self.local.side_by_side(work, items)
