"""`engine: spark`: the operations, on Spark's executors."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from tidegate import sql
from tidegate.engines.dbt.build import DbtSession
from tidegate.engines.local.workspace import LocalWorkspace, open_workspace
from tidegate.engines.readers.results import TypedRelation
from tidegate.engines.spark import converting, freezing
from tidegate.engines.spark.dbt_session import SparkDbtSession, own_catalog
from tidegate.engines.spark.pieces import LandedSource
from tidegate.engines.spark.session import SparkSqlSession
from tidegate.engines.spark.tasks import run_tasks
from tidegate.engines.workspace import Capabilities, Frozen, Item, Made, Rows, Workspace
from tidegate.project.contracts.tables import Table
from tidegate.project.project import Project
from tidegate.project.settings.settings_file import ProjectPaths
from tidegate.storage.store.files import Store, StoreFolder


class SparkWorkspace(Workspace):
    capabilities = Capabilities(rows_are_local=False)

    def __init__(self, spark: SparkSqlSession) -> None:
        super().__init__(spark, spark.local)
        self.spark = spark

    def read(self, file: Path, table: Table, *, name: str, partition: str | None, timezone: str) -> TypedRelation:
        return converting.read(self.spark, LandedSource(file, table, name, partition, timezone))

    def _dbt(self, project: Project) -> DbtSession:
        return SparkDbtSession(self.spark, project.target, project.calendar.timezone)

    def conform(self, rows: Rows, table: Table, *, keep_lines: bool = False) -> TypedRelation:
        return converting.conform(self.spark, rows, table, keep_lines=keep_lines)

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
        order = order or [name for name in self.columns(rows) if name == sql.LINE]
        return freezing.freeze(self.spark, rows, store, folder, order, series, fingerprint)

    def fetch(self, rows: Rows) -> Path:
        parts = self.spark.written(f"select * from {rows}")
        return self.local.write_parquet(f"from {sql.read_parquet(parts)}")

    def tidied(self) -> AbstractContextManager[None]:
        return self.spark.tidied()

    def side_by_side(self, work: Callable[[Workspace, Item], Made], items: Sequence[Item]) -> Iterator[Made]:
        for item in items:
            with self.tidied():
                yield work(self, item)

    def near_the_files(self, work: Callable[[LocalWorkspace, Item], Made], items: Sequence[Item]) -> Iterator[Made]:
        return run_tasks(self.spark, work, items)


@contextmanager
def open_spark(home: ProjectPaths, *, builds: bool) -> Iterator[Workspace]:
    home.spark_scratch.mkdir(parents=True, exist_ok=True)
    with open_workspace(home.settings.memory_limit, within=home.spark_scratch) as local:
        spark = SparkSqlSession(home.settings.spark, local, home.spark_scratch.parent)
        try:
            with own_catalog(spark) if builds else nullcontext():
                yield SparkWorkspace(spark)
        finally:
            spark.drop_views()
