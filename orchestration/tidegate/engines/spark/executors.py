"""A workspace whose statements run on Spark's executors. Only counts, sums and samples come back."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import duckdb
from pyspark.sql import DataFrame
from pyspark.sql.types import StructType
from sqlglot import exp
from sqlglot.errors import SqlglotError

from tidegate import sql
from tidegate.engines.spark import PATTERN_MARK, dialect, files
from tidegate.engines.spark.cluster import Cluster
from tidegate.engines.spark.failures import SparkFailure, as_engine_errors
from tidegate.engines.workspace import Workspace

# All of a process's scratch spaces share one session, and so one set of names.
_NAMES = count(1)


@dataclass(frozen=True)
class Executors(Workspace):
    cluster: Cluster
    own_driver: Workspace
    # The executors see what lies below it.
    shared: Path
    # Each view, with what it stands for.
    _views: dict[str, object] = field(default_factory=dict)
    _folders: dict[Path, StructType] = field(default_factory=dict)
    _verbatim: dict[str, str] = field(default_factory=dict)
    _variables: dict[str, str] = field(default_factory=dict)

    @property
    def driver(self) -> Workspace:
        return self.own_driver

    def new_name(self, stem: str) -> str:
        return f"{sql.RESERVED_PREFIX}{stem}_{next(_NAMES)}"

    def adopt(self, relation: str) -> str:
        return sql.read_parquet([self.driver.write_parquet(f"from {relation}")])

    def as_written(self, query: str, *, compiled: bool = False) -> str:
        name = self.new_name("written")
        # In a contract, as in standard SQL, a backslash is itself.
        self._verbatim[name] = query if compiled else query.replace("\\", "\\\\")
        return f"select * from {name}"

    def run(self, statement: str) -> None:
        with _translating():
            match tree := dialect.parse(statement):
                case exp.Create(kind="TABLE"):
                    self._view(self._kept(self._frame(tree.expression.pop())), name=tree.this.name)
                case exp.Copy():
                    self._kept(self._frame(tree.this.pop()), Path(tree.args["files"][0].name))
                case exp.Drop():
                    self._drop(next(tree.find_all(exp.Table)).name)
                case exp.Set(expressions=[exp.SetItem(this=exp.EQ() as given)]):
                    self._variables[given.this.name] = self._translate(given.expression.pop())
                case _:
                    raise AssertionError(statement)

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        with _translating():
            return [tuple(row) for row in self.frame(query).collect()]

    def columns(self, relation: str) -> dict[str, str]:
        with _translating():
            schema = self.frame(f"select * from {relation}").schema
        return {field.name: dialect.duckdb_type(field.dataType.simpleString()) for field in schema}

    def catalog(self, database: str) -> list[tuple[Any, ...]]:
        found = []
        with as_engine_errors():
            session = self.cluster.models
            for (schema,) in session.sql("show schemas").collect():
                for _, table, _ in session.sql(f"show tables in {files.quoted(schema.strip('`'))}").collect():
                    # A view over a model that failed cannot be described.
                    with suppress(duckdb.Error):
                        found += [(schema, table, *each) for each in self.columns(sql.name(schema, table)).items()]
        return found

    def write_parquet(self, query: str) -> Path:
        """The store takes single files, so the executors' parts are joined, in order and as a stream."""
        parts = self.new_file(".parts")
        with _translating():
            frame = files.named_apart(self.frame(query))
            if sql.LINE in frame.columns and not dialect.parse(query).args.get("order"):
                frame = frame.orderBy(sql.LINE)
            frame.write.parquet(str(parts))
        path = self.driver.write_parquet(f"from {sql.read_parquet(sorted(parts.glob('part-*'), key=_part_number))}")
        shutil.rmtree(parts)
        return path

    @contextmanager
    def tidied(self) -> Iterator[None]:
        views, folders = set(self._views), set(self._folders)
        with self.driver.tidied():
            yield
        for name in self._views.keys() - views:
            self._drop(name)
        for folder in self._folders.keys() - folders:
            del self._folders[folder]
            shutil.rmtree(folder)

    def close(self) -> None:
        with suppress(duckdb.Error):
            for name in list(self._views):
                self._drop(name)

    def frame(self, query: str) -> DataFrame:
        return self._frame(dialect.parse(query))

    def _frame(self, tree: dialect.Node) -> DataFrame:
        return self.cluster.audits.sql(self._translate(tree))

    def _translate(self, tree: dialect.Node) -> str:
        return dialect.written(dialect.rewritten(tree, self._resolve))

    def _resolve(self, node: dialect.Node) -> dialect.Node:
        """Put a view in the place of what Spark's SQL cannot say."""
        match node:
            case exp.Table(this=exp.ReadParquet() as call):
                paths = [Path(re.sub(r"\[([*?\[])\]", r"\1", each.name)) for each in call.expressions[0].expressions]
                node.set("this", exp.to_identifier(self._files(paths, call.meta.get("added", ()))))
            case exp.Table() if node.name in self._views:
                node.set("db", None)
            case exp.Table() if node.name in self._verbatim:
                query = re.sub(
                    r"getvariable\('(\w+)'\)",
                    lambda call: self._variables.get(call[1], "null"),
                    self._verbatim[node.name],
                )
                return exp.Var(this=f"(\n{query}\n)")
            case exp.Select() if node.ctes:
                # A user's query, whose join may give two columns one name.
                query = dialect.written(node)
                name = self._known(query) or self._view(files.named_apart(self.cluster.audits.sql(query)), query)
                return exp.select("*").from_(name)
            case exp.Select(expressions=[exp.Star() as star]) if star.args.get("replace"):
                given = {each.alias.lower(): each for each in star.args.pop("replace")}
                names = self.cluster.audits.sql(dialect.written(node)).columns
                node.set("expressions", [given.get(name.lower(), exp.column(name, quoted=True)) for name in names])
            case exp.Union() if node.args.get("by_name"):
                sides = tuple(dialect.written(side) for side in (node.this, node.expression))
                name = self._known(sides) or self._view(
                    files.union_by_name(*map(self.cluster.audits.sql, sides)), sides
                )
                return exp.select("*").from_(name)
        return node

    def _files(self, paths: list[Path], added: tuple[str, ...]) -> str:
        if name := self._known((paths, added)):
            return name
        if paths[0] in self._folders:
            frame = files.read(self.cluster.audits, self._folders[paths[0]], paths)
        else:
            frame = files.read_files(self.cluster.audits, self.driver, list(map(self._within_reach, paths)), added)
        return self._view(frame, (paths, added))

    def _within_reach(self, path: Path) -> Path:
        if path.is_relative_to(self.shared) and not PATTERN_MARK.search(str(path)):
            return path
        near = self.new_file(".parquet")
        try:
            os.link(path, near)
        except OSError:
            shutil.copyfile(path, near)
        return near

    def _kept(self, frame: DataFrame, folder: Path | None = None) -> DataFrame:
        folder = folder or self.new_file(".table")
        frame.write.parquet(str(folder))
        self._folders[folder] = frame.schema
        return files.read(self.cluster.audits, frame.schema, [folder])

    def _known(self, meaning: object) -> str | None:
        return next((name for name, known in self._views.items() if known == meaning), None)

    def _view(self, frame: DataFrame, meaning: object = None, name: str | None = None) -> str:
        name = name or self.new_name("view")
        frame.createOrReplaceTempView(name)
        self._views[name] = meaning
        return name

    def _drop(self, name: str) -> None:
        del self._views[name]
        with as_engine_errors():
            self.cluster.audits.catalog.dropTempView(name)


@contextmanager
def _translating() -> Iterator[None]:
    try:
        with as_engine_errors():
            yield
    except SqlglotError as error:
        raise SparkFailure(f"Spark Error: the statement cannot be put to Spark: {error}") from None


def _part_number(path: Path) -> tuple[int, str]:
    return int(path.name.split("-")[1]), path.name
