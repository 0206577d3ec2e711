"""`dbt build` on Spark: dbt-spark's `session` method, on a catalog that is emptied again afterwards."""

import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any

from tidegate.engines.dbt.build import results_of
from tidegate.engines.errors import EngineError, PassingFailure
from tidegate.engines.spark import files
from tidegate.engines.spark.dialect import SPARK
from tidegate.engines.spark.failures import translated
from tidegate.engines.spark.session import SparkSqlSession
from tidegate.errors import TidegateError
from tidegate.project.contracts.tables import Table
from tidegate.project.dbt.command import invoke
from tidegate.project.dbt.features.build_steps import Step, build_in_steps
from tidegate.project.dbt.parsing import ParsedDbt
from tidegate.project.dbt.private_api import adapt, spark_statements_to
from tidegate.project.project import DbtTarget, Relation

# A process has one catalog, so one build at a time can fill it.
_CATALOG = threading.RLock()


@dataclass(frozen=True)
class SparkDbtSession:
    space: SparkSqlSession
    target: DbtTarget
    timezone: str

    def bind_table(self, relation: Relation, table: Table, rows: str, *, is_history: bool = False) -> None:
        """It is always a table: a view that dbt sees cannot list files."""
        name = self.name_of(relation)
        with _or_give_up(f"prepare {relation.identifier}"):
            session = self.space.cluster.audits
            self._add_schema(relation.schema)
            if session.catalog.tableExists(name):
                is_view = session.catalog.getTable(name).tableType == "VIEW"
                session.sql(f"drop {'view' if is_view else 'table'} {name}")
            self.space.frame(f"select * from {rows}").write.format("parquet").saveAsTable(name)

    def _add_schema(self, schema: str) -> None:
        place = SPARK.text(str(self.space.local.new_file(".schema")))
        self.space.cluster.audits.sql(f"create schema if not exists {files.quoted(schema)} location {place}")

    def build(
        self,
        dbt: ParsedDbt,
        nodes: Collection[str],
        *,
        on_event: Callable[[Any], None],
        read_afterwards: Collection[str],
        times: Mapping[str, datetime],
    ) -> tuple[Any, list[Any]]:
        def run(step: Step) -> tuple[Any, list[Any]]:
            manifest = dbt.manifest(self.target, spark=True)
            if absent := sorted(set(step.nodes) - manifest.nodes.keys() - manifest.unit_tests.keys()):
                raise TidegateError(f"On Spark, dbt has no {absent[0]}. Enable the same nodes for both engines.")
            # A view would be worked out by the audit's session, and so in UTC.
            adapt(manifest, dbt.hooks, step, read_afterwards if self.timezone != "UTC" else (), times, spark=True)
            with _or_give_up("prepare the build"):
                for schema in {manifest.nodes[node].schema for node in step.nodes if node in manifest.nodes}:
                    self._add_schema(schema)
                self.space.cluster.models.conf.set("spark.sql.session.timeZone", self.timezone)
            return manifest, self.invoke(step.arguments, dbt, manifest, on_event)

        return build_in_steps(dbt.hooks, nodes, lambda ids: self.definitions(dbt.relations(ids, self.target)), run)

    def invoke(
        self, arguments: Sequence[str], dbt: ParsedDbt, manifest: Any, on_event: Callable[[Any], None] | None = None
    ) -> list[Any]:
        at, target = self.space.local.folder, self.target
        with spark_statements_to(self._run, _seed_value):
            return results_of(
                invoke(arguments, dbt.code, at, at, target, manifest=manifest, on_event=on_event, spark=True)
            )

    def name_of(self, relation: Relation) -> str:
        return files.quoted(relation.schema, relation.identifier)

    def definitions(self, relations: Mapping[str, Relation]) -> dict[str, object]:
        """Return the files of each of the relations that exist. Spark gives every file that it writes a new name."""
        session, found = self.space.cluster.audits, dict[str, object]()
        with _or_give_up("list the build's inputs"):
            for name, relation in relations.items():
                if session.catalog.tableExists(table := self.name_of(relation)):
                    session.catalog.refreshTable(table)
                    found[name] = sorted(session.table(table).inputFiles())
        return found

    def catalog(self) -> list[tuple[str, str, str, str]]:
        found: list[tuple[str, str, str, str]] = []
        with translated():
            session = self.space.cluster.models
            for (schema,) in session.sql("show schemas").collect():
                for _, table, _ in session.sql(f"show tables in {files.quoted(schema.strip('`'))}").collect():
                    # A view over a model that failed cannot be described.
                    with suppress(EngineError):
                        columns = self.space.columns(files.quoted(schema, table))
                        found += [(schema, table, *each) for each in columns.items()]
        return found

    def interrupt(self) -> None:
        self.space.cluster.models.sparkContext.cancelAllJobs()

    def gives_way(self, error: str) -> bool:
        return False

    def _run(self, statement: str) -> tuple[Any, list[Any]]:
        try:
            with translated():
                frame = self.space.cluster.models.sql(statement)
                return frame, frame.collect()
        except EngineError as error:
            raise TidegateError(str(error)) from None


@contextmanager
def own_catalog(space: SparkSqlSession) -> Iterator[None]:
    with _CATALOG:
        try:
            yield
        finally:
            with suppress(EngineError, PassingFailure), translated():
                session = space.cluster.models
                for (schema,) in session.sql("show schemas").collect():
                    if schema != "default":
                        session.sql(f"drop schema {schema} cascade")
                for table in session.catalog.listTables("default"):
                    kind = "table" if table.tableType in ("MANAGED", "EXTERNAL") else "view"
                    session.sql(f"drop {kind} {files.quoted(table.name)}")


@contextmanager
def _or_give_up(work: str) -> Iterator[None]:
    try:
        with translated():
            yield
    except EngineError as error:
        raise TidegateError(f"Spark could not {work} ({error}). Check the cluster, then run again.") from None


def _seed_value(value: object) -> str:
    if isinstance(value, Decimal):
        value = int(value) if value == value.to_integral_value() else f"{value:f}"
    return "null" if value is None else SPARK.text(str(value))
