"""Queries on Spark's executors, and the views and scratch tables that they read."""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame

from tidegate import sql
from tidegate.engines.errors import EngineError, PassingFailure
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.relations import is_latest
from tidegate.engines.session import SqlSession, with_tables
from tidegate.engines.spark import PATTERN_MARK, files
from tidegate.engines.spark.cluster import Cluster, connect
from tidegate.engines.spark.dialect import SPARK, duckdb_type
from tidegate.engines.spark.failures import retried, translated
from tidegate.file_parts import files_in, parts_of
from tidegate.project.contracts.tables import Load, Table
from tidegate.project.settings.spark import SparkSettings

# All of a process's workspaces share one session, and so one set of names.
_NAMES = count(1)


@dataclass
class SparkSqlSession(SqlSession):
    dialect = SPARK

    settings: SparkSettings
    # Its folder lies below `shared`, which the executors see.
    local: LocalWorkspace
    shared: Path
    # Each view, with what it stands for.
    _views: dict[str, object] = field(default_factory=dict)

    @cached_property
    def cluster(self) -> Cluster:
        """Spark starts only when there is work for it."""
        return connect(self.settings, self.local.folder.parent)

    def frame(self, query: str) -> DataFrame:
        return retried(lambda: self.cluster.audits.sql(query))

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return [tuple(row) for row in retried(self.frame(query).collect)]

    def columns(self, relation: str) -> dict[str, str]:
        fields = retried(lambda: self.cluster.audits.sql(f"select * from {relation}").schema)
        return {each.name: duckdb_type(each.dataType.simpleString()) for each in fields}

    def write(self, frame: DataFrame, rows_per_file: int = 0) -> Path:
        """Return a scratch folder with the rows' parts. Each attempt has its own, so none sees a lost one's files."""

        def attempt() -> Path:
            folder = self.local.new_file(".table")
            frame.write.option("maxRecordsPerFile", rows_per_file).parquet(str(folder))
            return folder

        return retried(attempt)

    def kept(self, query: str) -> str:
        folder = self.write(frame := self.frame(query))
        return self._view(retried(lambda: files.read(self.cluster.audits, frame.schema, [folder])))

    def written(self, query: str) -> list[Path]:
        return sorted(self.write(self.frame(query)).glob("part-*"))

    def files(self, paths: Sequence[Path], added: tuple[str, ...] = ()) -> str:
        if name := self._known(meaning := (tuple(paths), added)):
            return name
        near = [part._replace(path=self._within_reach(part.path)) for part in parts_of(paths)]
        return self._view(retried(lambda: files.read_files(self.cluster.audits, self.local, near, added)), meaning)

    def linked(self, paths: Sequence[Path], frame: DataFrame) -> Path | None:
        """Return a scratch folder of links to the files, if they have the frame's types and so need no copy."""
        wanted = {each.name.lower(): SPARK.type(duckdb_type(each.dataType.simpleString())) for each in frame.schema}
        parts = files_in(paths)
        for path in {shape: path for path, shape in files.shapes(self.local, parts).items()}.values():
            held = self.local.columns(sql.read_parquet([Path(path)]))
            if any(wanted.get(name.lower(), SPARK.type(type)) != SPARK.type(type) for name, type in held.items()):
                return None
        (folder := self.local.new_file(".table")).mkdir()
        # Some shared file systems have no links.
        with suppress(OSError):
            for number, part in enumerate(parts):
                (folder / f"{number}.parquet").symlink_to(self._within_reach(part))
            return folder
        return None

    def table(self, table: Table, paths: Sequence[Path]) -> str:
        if table.load is Load.UPSERT and paths:
            latest = f"{sql.RESERVED_PREFIX}latest"
            marked = f"select *, {is_latest(table)} as {latest} from {self.numbered_files(table, paths)}"
            rows = f"(select * from ({marked}) where {latest})"
        else:
            rows = self._widened(table, paths, ())
        columns = (f"{SPARK.cast('null', c.type)} as " * c.dropped + sql.name(c.name) for c in table.columns)
        return f"(select {', '.join(columns)} from {rows})"

    def numbered_files(self, table: Table, paths: Sequence[Path]) -> str:
        return self._widened(table, paths, (sql.FILE,))

    def numbered_rows(self, file: Path) -> str:
        return self.files([file], (sql.LINE,))

    def users_query(self, statement: str, tables: Mapping[str, str], *, compiled: bool = False) -> str:
        # In a contract, as in standard SQL, a backslash is itself.
        query = with_tables(statement if compiled else statement.replace("\\", "\\\\"), tables)
        return self._view(files.named_apart(self.frame(query)))

    @contextmanager
    def tidied(self) -> Iterator[None]:
        views, held = set(self._views), set(self.local.folder.iterdir())
        with self.local.tidied():
            yield
        self.drop_views(self._views.keys() - views)
        for folder in set(self.local.folder.glob("*.table")) - held:
            shutil.rmtree(folder)

    def drop_views(self, names: set[str] | None = None) -> None:
        for name in list(self._views) if names is None else names:
            del self._views[name]
            # They end with the application anyway.
            with suppress(EngineError, PassingFailure), translated():
                self.cluster.audits.catalog.dropTempView(name)

    def _widened(self, table: Table, paths: Sequence[Path], added: tuple[str, ...]) -> str:
        """The union widens a type that has changed, where a cast could round."""
        columns = ", ".join(f"{SPARK.cast('null', each.type)} as {sql.name(each.name)}" for each in table.columns)
        empty = f"select {columns} where false"
        if not paths:
            return f"({empty})"
        if name := self._known(meaning := (empty, tuple(paths), added)):
            return name
        sides = self.frame(empty), self.frame(f"select * from {self.files(paths, added)}")
        return self._view(retried(lambda: files.union_by_name(*sides)), meaning)

    def _within_reach(self, path: Path) -> Path:
        if path.is_relative_to(self.shared) and not PATTERN_MARK.search(str(path)):
            return path
        near = self.local.new_file(".parquet")
        try:
            os.link(path, near)
        except OSError:
            shutil.copyfile(path, near)
        return near

    def _known(self, meaning: object) -> str | None:
        return next((name for name, known in self._views.items() if known == meaning), None)

    def _view(self, frame: DataFrame, meaning: object = None) -> str:
        name = f"{sql.RESERVED_PREFIX}view_{next(_NAMES)}"
        retried(lambda: frame.createOrReplaceTempView(name))
        self._views[name] = meaning
        return name
