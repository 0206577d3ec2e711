"""A scratch database as dbt sees it: relations put in place beforehand, and a `dbt build` of chosen nodes."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from tidegate import digests, sql
from tidegate.engines.dbt.build import results_of
from tidegate.engines.errors import EngineError
from tidegate.engines.local.batch_runs import BatchRuns
from tidegate.engines.local.failures import translated
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.project.contracts.tables import Table
from tidegate.project.contracts.types import as_native
from tidegate.project.dbt.command import invoke
from tidegate.project.dbt.features.build_steps import Step, build_in_steps
from tidegate.project.dbt.parsing import ParsedDbt
from tidegate.project.dbt.private_api import adapt, interrupt_duckdb
from tidegate.project.project import DbtTarget, Relation


@dataclass(frozen=True)
class Session:
    # Opened on `database_file(target)`.
    space: LocalWorkspace
    target: DbtTarget
    timezone: str

    def bind(self, relation: Relation, rows: str, kind: Literal["view", "table"] = "view") -> None:
        """Make `relation` a view or a table of `rows`, in place of whatever it was."""
        database, name = self.target.place(relation)[0], self.target.name_of(relation)
        self._attach(database)
        self.space.run(f"create schema if not exists {sql.name(database, relation.schema)}")
        wanted = sql.texts(part.lower() for part in self.target.place(relation))
        found = self.space.rows(
            "select table_type from information_schema.tables "
            f"where (lower(table_catalog), lower(table_schema), lower(table_name)) = ({wanted})"
        )
        if found:
            self.space.run(f"drop {'view' if found[0][0] == 'VIEW' else 'table'} {name}")
        self.space.run(f"create {kind} {name} as from {rows}")

    def bind_table(
        self,
        relation: Relation,
        table: Table,
        rows: str,
        *,
        stored: Sequence[Path] | None = None,
        is_history: bool = False,
    ) -> None:
        if is_history:
            held = self.space.columns(rows)
            table = replace(table, columns=tuple(column for column in table.columns if column.name in held))
        self.bind(relation, as_native(table, rows), "table" if is_history else "view")

    def _attach(self, database: str) -> None:
        """A database that the profile attaches gets an empty stand-in."""
        file = self.space.folder / f"attached-{digests.of(database.lower())[:8]}.duckdb"
        self.space.run(f"attach if not exists {sql.text(str(file))} as {sql.name(database)}")

    def build(
        self,
        dbt: ParsedDbt,
        nodes: Collection[str],
        *,
        on_event: Callable[[Any], None] | None = None,
        read_afterwards: Collection[str] = (),
        times: Mapping[str, datetime] = {},
        only_warn: bool = False,
    ) -> tuple[Any, list[Any]]:
        # A view would be worked out by whoever reads it, under that connection's settings and not the profile's.
        as_tables = read_afterwards if self.target.settings or self.timezone != "UTC" else ()

        def run(step: Step) -> tuple[Any, list[Any]]:
            manifest = dbt.manifest(self.target)
            adapt(manifest, dbt.hooks, step, as_tables, times, only_warn=only_warn)
            for database in {manifest.expect(node).database for node in step.nodes if node not in manifest.unit_tests}:
                self._attach(database or self.target.database)
            batches = BatchRuns(self.space.db, manifest, dbt.hooks, step.nodes, times, on_event)
            results = self.invoke(step.arguments, dbt, manifest, batches.on_event)
            return manifest, batches.finish(results, self.space.folder / "target")

        with self._as_in_the_profile():
            return build_in_steps(dbt.hooks, nodes, lambda ids: self.definitions(dbt.relations(ids, self.target)), run)

    def invoke(
        self, arguments: Sequence[str], dbt: ParsedDbt, manifest: Any, on_event: Callable[[Any], None] | None = None
    ) -> list[Any]:
        at = self.space.folder
        return results_of(invoke(arguments, dbt.code, at, at, self.target, manifest=manifest, on_event=on_event))

    def name_of(self, relation: Relation) -> str:
        return self.target.name_of(relation)

    def definitions(self, relations: Mapping[str, Relation]) -> dict[str, object]:
        rows = self.space.rows(
            "select database_name, schema_name, view_name, sql from duckdb_views() where not internal "
            "union all select database_name, schema_name, table_name, sql from duckdb_tables()"
        )
        found = {sql.name(*place).lower(): definition for *place, definition in rows}
        return {name: found[at] for name, each in relations.items() if (at := self.name_of(each).lower()) in found}

    def catalog(self) -> list[tuple[str, str, str, str]]:
        return self.space.rows(
            "select schema_name, table_name, column_name, data_type from duckdb_columns() "
            f"where database_name = {sql.text(self.target.database)} order by column_index"
        )

    def gives_way(self, error: str) -> bool:
        return self.space.gives_way(error)

    def interrupt(self) -> None:
        self.space.db.interrupt()
        interrupt_duckdb()

    @contextmanager
    def _as_in_the_profile(self) -> Iterator[None]:
        self.space.run(f"set global TimeZone = {sql.text(self.timezone)}")
        for extension in self.target.extensions:
            # Nothing is downloaded. A model that needs one that is not installed fails, and DuckDB names it.
            with suppress(EngineError):
                self.space.run(f"load {sql.name(extension)}")
        try:
            yield
        finally:
            # Some settings hold for the whole database, where they would go on to shape the audit.
            for name, _ in self.target.settings:
                with suppress(EngineError), translated(), self.space.db.cursor() as cursor:
                    cursor.execute(f"reset {sql.name(name)}")
