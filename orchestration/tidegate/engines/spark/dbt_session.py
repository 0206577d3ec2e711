"""`dbt build` on Spark: dbt-spark's `session` method, on a catalog that is emptied again afterwards."""

import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

from tidegate.engines.dbt.build import results_of
from tidegate.engines.errors import EngineError, PassingFailure
from tidegate.engines.spark import files
from tidegate.engines.spark.dialect import SPARK
from tidegate.engines.spark.failures import translated
from tidegate.engines.spark.session import SparkSqlSession
from tidegate.engines.spark.statements import Statements
from tidegate.errors import TidegateError
from tidegate.project.contracts.tables import Load, Table
from tidegate.project.dbt.command import invoke
from tidegate.project.dbt.features.build_steps import Step, build_in_steps
from tidegate.project.dbt.parsing import ParsedDbt
from tidegate.project.dbt.private_api import adapt, add_macros, spark_statements_to, stopped_clock
from tidegate.project.project import DbtTarget, Relation

# A process has one catalog, so one build at a time can fill it.
_CATALOG = threading.RLock()


@dataclass(frozen=True)
class SparkDbtSession:
    space: SparkSqlSession
    target: DbtTarget
    timezone: str
    _statements: Statements = field(default_factory=Statements)

    def bind_table(
        self,
        relation: Relation,
        table: Table,
        rows: str,
        *,
        stored: Sequence[Path] | None = None,
        is_history: bool = False,
    ) -> None:
        """It is a table over a folder: a view that dbt sees cannot list files."""
        name = self.name_of(relation)
        with _or_give_up(f"prepare {relation.identifier}"):
            session, frame = self.space.cluster.audits, self.space.frame(f"select * from {rows}")
            # Of the types that contracts lack, only this one computes otherwise than the one that it is kept as.
            for column in {each.name for each in table.columns if each.native == "FLOAT"} & {*frame.columns}:
                frame = frame.withColumn(column, frame[files.quoted(column)].cast("float"))
            is_plain = table.load is not Load.UPSERT and not any(column.dropped for column in table.columns)
            linked = self.space.linked(stored, frame) if stored is not None and is_plain else None
            folder = linked or self.space.write(frame)
            self._add_schema(relation.schema)
            if session.catalog.tableExists(name):
                is_view = session.catalog.getTable(name).tableType == "VIEW"
                session.sql(f"drop {'view' if is_view else 'table'} {name}")
            session.catalog.createTable(name, str(folder), "parquet", frame.schema)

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
        def tagging(event: Any) -> None:
            try:
                on_event(event)
            finally:
                self._statements.on_event(self.space.cluster.models, event.info.name)

        def run(step: Step) -> tuple[Any, list[Any]]:
            manifest = dbt.manifest(self.target, spark=True)
            if absent := sorted(set(step.nodes) - manifest.nodes.keys() - manifest.unit_tests.keys()):
                raise TidegateError(f"On Spark, dbt has no {absent[0]}. Enable the same nodes for both engines.")
            # A view would be worked out by the audit's session, and so in UTC.
            adapt(manifest, dbt.hooks, step, read_afterwards if self.timezone != "UTC" else (), times, spark=True)
            if times:
                add_macros(manifest, _macros_for_histories(times))
            with _or_give_up("prepare the build"):
                for schema in {manifest.nodes[node].schema for node in step.nodes if node in manifest.nodes}:
                    self._add_schema(schema)
                self.space.cluster.models.conf.set("spark.sql.session.timeZone", self.timezone)
            return manifest, self.invoke(step.arguments, dbt, manifest, tagging)

        return build_in_steps(dbt.hooks, nodes, lambda ids: self.definitions(dbt.relations(ids, self.target)), run)

    def invoke(
        self, arguments: Sequence[str], dbt: ParsedDbt, manifest: Any, on_event: Callable[[Any], None] | None = None
    ) -> list[Any]:
        at, target = self.space.local.folder, self.target
        run = partial(self._statements.run, self.space.cluster.models)
        with self._statements.ending_on_a_loss(), spark_statements_to(run, _seed_value):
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
        self._statements.interrupt(self.space.cluster.models)

    def gives_way(self, error: str) -> bool:
        return False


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


def _macros_for_histories(times: Mapping[str, datetime]) -> str:
    fixed = {node: f"timestamp_ltz {SPARK.text(at.isoformat())}" for node, at in times.items()}
    return (
        f"{Path(__file__).with_name('histories.sql').read_text(encoding='utf-8')}\n"
        f"{{% macro tidegate_as_text(value) %}}{SPARK.as_text('{{ value }}')}{{% endmacro %}}\n"
        f"{stopped_clock('spark', fixed)}"
    )


def _seed_value(value: object) -> str:
    if isinstance(value, Decimal):
        value = int(value) if value == value.to_integral_value() else f"{value:f}"
    return "null" if value is None else SPARK.text(str(value))
