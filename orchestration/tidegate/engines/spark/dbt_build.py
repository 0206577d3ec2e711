"""`dbt build` on Spark: dbt-spark's `session` method, on a catalog that is emptied again afterwards."""

import tempfile
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from importlib.metadata import version
from pathlib import Path
from typing import Any

import duckdb

from tidegate.engines.spark import files
from tidegate.engines.spark.executors import Executors
from tidegate.engines.spark.failures import as_engine_errors
from tidegate.engines.workspace import Workspace
from tidegate.errors import TidegateError
from tidegate.project.dbt.command import invoke
from tidegate.project.dbt.manifest_changes import adapt
from tidegate.project.dbt.parsing import ParsedDbt
from tidegate.project.dbt.session import BUILD, results_of
from tidegate.project.project import DbtTarget, Relation

# A process has one catalog, so one build at a time can fill it.
_CATALOG = threading.RLock()
# What would put a model's rows anywhere but in the scratch folder, or needs a table format that Spark lacks.
_NOT_APPLIED = ("location_root", "file_format", "options", "tblproperties", "partition_by", "clustered_by", "buckets")


@dataclass(frozen=True)
class SparkBuild:
    space: Executors
    target: DbtTarget
    timezone: str

    def bind(self, relation: Relation, rows: str, kind: str = "table") -> None:
        """Make `relation` a table of `rows`, whatever the `kind`: a view that dbt sees cannot list files."""
        name = files.quoted(relation.schema, relation.identifier)
        with _or_give_up(f"prepare {relation.identifier}"):
            session = self.space.cluster.audits
            self._add_schema(relation.schema)
            if session.catalog.tableExists(name):
                is_view = session.catalog.getTable(name).tableType == "VIEW"
                session.sql(f"drop {'view' if is_view else 'table'} {name}")
            self.space.frame(f"from {rows}").write.format("parquet").saveAsTable(name)

    def _add_schema(self, schema: str) -> None:
        place = files.literal(str(self.space.new_file(".schema")))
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
        manifest = self._parsed(dbt).manifest()
        if absent := sorted(set(nodes) - manifest.nodes.keys() - manifest.unit_tests.keys()):
            raise TidegateError(f"On Spark, dbt has no {absent[0]}. Enable the same nodes for both engines.")
        # A view would be worked out by the audit's session, and so in UTC.
        adapt(manifest, nodes, read_afterwards if self.timezone != "UTC" else (), times)
        built = [manifest.nodes[node] for node in nodes if node in manifest.nodes]
        for node in built:
            _as_plain_table(node.config)
        with _or_give_up("prepare the build"):
            for schema in {node.schema for node in built}:
                self._add_schema(schema)
            self.space.cluster.models.conf.set("spark.sql.session.timeZone", self.timezone)
        _run_dbt_on(self.space)
        folder = self.space.folder
        result = invoke(BUILD, dbt.code, folder, folder, self.target, manifest=manifest, on_event=on_event, spark=True)
        return manifest, results_of(result)

    def _parsed(self, dbt: ParsedDbt) -> ParsedDbt:
        """The project is the same value under both engines. Only a build needs the manifest with Spark's macros."""
        from dbt.parser.manifest import extended_mashumaro_encoder

        parsed = ParsedDbt(dbt.folder, f"manifest-spark-{version('dbt-spark')}.msgpack")
        if not (dbt.folder / parsed.packed).exists():
            with tempfile.TemporaryDirectory(dir=dbt.folder, prefix=".") as work:
                arguments = ["parse", "--no-partial-parse", "--no-write-json"]
                result = invoke(arguments, dbt.code, Path(work), Path(work), self.target, spark=True)
                if not result.success:
                    said = " ".join(str(result.exception).split())
                    raise TidegateError(f"dbt cannot read the project for Spark: {said}\nCorrect it.")
                Path(work, "packed").write_bytes(result.result.to_msgpack(extended_mashumaro_encoder))
                Path(work, "packed").replace(dbt.folder / parsed.packed)
        return parsed


@contextmanager
def own_catalog(space: Workspace) -> Iterator[None]:
    assert isinstance(space, Executors)
    with _CATALOG:
        try:
            yield
        finally:
            with suppress(duckdb.Error), as_engine_errors():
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
        with as_engine_errors():
            yield
    except duckdb.Error as error:
        raise TidegateError(f"Spark could not {work} ({error}). Check the cluster, then run again.") from None


def _as_plain_table(config: Any) -> None:
    if config.materialized == "incremental":
        config.materialized = "table"
    for key in _NOT_APPLIED:
        config._extra.pop(key, None)


def _run_dbt_on(space: Executors) -> None:
    """dbt-spark would switch ANSI mode off, so that overflows wrap, and write a seed's values into SQL unquoted."""
    from dbt.adapters.spark.session import Cursor, SessionConnectionWrapper
    from dbt_common.exceptions import DbtRuntimeError

    def execute(cursor: Any, statement: str, *values: str) -> None:
        try:
            with as_engine_errors():
                cursor._df = space.cluster.models.sql(statement % values if values else statement)
                cursor._rows = cursor._df.collect()
        except duckdb.Error as error:
            raise DbtRuntimeError(str(error)) from None

    Cursor.execute = execute
    SessionConnectionWrapper._fix_binding = staticmethod(_seed_value)


def _seed_value(value: object) -> str:
    if isinstance(value, Decimal):
        value = int(value) if value == value.to_integral_value() else f"{value:f}"
    return "null" if value is None else files.literal(str(value))
