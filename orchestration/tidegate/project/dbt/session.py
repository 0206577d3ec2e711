"""A scratch database as dbt sees it: relations put in place beforehand, and a `dbt build` of chosen nodes."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import duckdb

from tidegate import digests, sql
from tidegate.errors import TidegateError
from tidegate.next_action import NextAction
from tidegate.project.dbt.batch_runs import BatchRuns
from tidegate.project.dbt.command import invoke
from tidegate.project.dbt.features.build_steps import Step, build_in_steps
from tidegate.project.dbt.parsing import ParsedDbt
from tidegate.project.dbt.private_api import adapt, interrupt_duckdb
from tidegate.project.project import DbtTarget, Relation


@dataclass(frozen=True)
class Session:
    # Opened on `database_file(target)` in `folder`.
    db: duckdb.DuckDBPyConnection
    folder: Path
    target: DbtTarget
    timezone: str

    def bind(self, relation: Relation, rows: str, kind: Literal["view", "table"] = "view") -> None:
        """Make `relation` a view or a table of `rows`, in place of whatever it was."""
        database, name = self.target.place(relation)[0], self.target.name_of(relation)
        self._attach(database)
        self.db.execute(f"create schema if not exists {sql.name(database, relation.schema)}")
        wanted = sql.texts(part.lower() for part in self.target.place(relation))
        found = self.db.execute(
            "select table_type from information_schema.tables "
            f"where (lower(table_catalog), lower(table_schema), lower(table_name)) = ({wanted})"
        ).fetchall()
        if found:
            self.db.execute(f"drop {'view' if found[0][0] == 'VIEW' else 'table'} {name}")
        self.db.execute(f"create {kind} {name} as from {rows}")

    def _attach(self, database: str) -> None:
        """A database that the profile attaches gets an empty stand-in."""
        file = self.folder / f"attached-{digests.of(database.lower())[:8]}.duckdb"
        self.db.execute(f"attach if not exists {sql.text(str(file))} as {sql.name(database)}")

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
        """Build exactly `nodes`, and return the manifest and dbt's results. `times` stops snapshots' clocks."""
        # A view would be worked out by whoever reads it, under that connection's settings and not the profile's.
        as_tables = read_afterwards if self.target.settings or self.timezone != "UTC" else ()

        def run(step: Step) -> tuple[Any, list[Any]]:
            manifest = dbt.manifest(self.target)
            adapt(manifest, dbt.hooks, step, as_tables, times, only_warn=only_warn)
            for database in {manifest.expect(node).database for node in step.nodes if node not in manifest.unit_tests}:
                self._attach(database or self.target.database)
            batches = BatchRuns(self.db, manifest, dbt.hooks, step.nodes, times, on_event)
            results = self.invoke(step.arguments, dbt, manifest, batches.on_event)
            return manifest, batches.finish(results, self.folder / "target")

        with self._as_in_the_profile():
            return build_in_steps(dbt.hooks, nodes, lambda ids: self.definitions(dbt.relations(ids, self.target)), run)

    def invoke(
        self, arguments: Sequence[str], dbt: ParsedDbt, manifest: Any, on_event: Callable[[Any], None] | None = None
    ) -> list[Any]:
        at = self.folder
        return results_of(invoke(arguments, dbt.code, at, at, self.target, manifest=manifest, on_event=on_event))

    def name_of(self, relation: Relation) -> str:
        return self.target.name_of(relation)

    def definitions(self, relations: Mapping[str, Relation]) -> dict[str, object]:
        """Return what each of the relations that exist stands for."""
        rows = self.db.execute(
            "select database_name, schema_name, view_name, sql from duckdb_views() where not internal "
            "union all select database_name, schema_name, table_name, sql from duckdb_tables()"
        ).fetchall()
        found = {sql.name(*place).lower(): definition for *place, definition in rows}
        return {name: found[at] for name, each in relations.items() if (at := self.name_of(each).lower()) in found}

    def interrupt(self) -> None:
        """End the statements that are running, dbt's and this connection's. It is called from another thread."""
        self.db.interrupt()
        interrupt_duckdb()

    @contextmanager
    def _as_in_the_profile(self) -> Iterator[None]:
        self.db.execute(f"set global TimeZone = {sql.text(self.timezone)}")
        for extension in self.target.extensions:
            # Nothing is downloaded. A model that needs one that is not installed fails, and DuckDB names it.
            with suppress(duckdb.Error):
                self.db.execute(f"load {sql.name(extension)}")
        try:
            yield
        finally:
            # Some settings hold for the whole database, where they would go on to shape the audit.
            for name, _ in self.target.settings:
                with suppress(duckdb.Error), self.db.cursor() as cursor:
                    cursor.execute(f"reset {sql.name(name)}")


def results_of(result: Any) -> list[Any]:
    """Return what became of each node, unless the build as a whole failed."""
    if result.exception:
        raise TidegateError(f"dbt could not run: {result.exception}\nCorrect it, then run: {NextAction('validate')}")
    return list(result.result.results)
