"""Reading a file's content in one call, for tests."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from tidegate import sql
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.readers.files import read_file
from tidegate.engines.readers.results import TypedRelation, UnreadableFile
from tidegate.project.contracts.dialect import Dialect
from tidegate.project.contracts.tables import Column, Table


def table(dialect: dict[str, Any] | None = None, /, **columns: str) -> Table:
    return Table("t", tuple(Column(*column) for column in columns.items()), dialect=Dialect(**dialect or {}))


def public_data(folder: str) -> Path:
    path = Path(__file__).parents[4] / "shared" / "data" / folder
    if not path.is_dir():
        pytest.skip(f"the public data in ../shared/data/{folder} is absent")
    return path


@dataclass(frozen=True)
class Result:
    rows: list[tuple[Any, ...]]
    lines: list[int]
    mistyped: dict[int, dict[str, str]]
    absent: tuple[str, ...]
    unexpected: tuple[str, ...]


@dataclass(frozen=True)
class Reader:
    workspace: LocalWorkspace

    def read(self, content: str | bytes, table: Table, name: str = "t.csv", **options: Any) -> Result:
        path = self.workspace.new_file(".stored")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return self.result(read_file(self.workspace, path, table, name=name, **options), table)

    def refusal(self, content: str | bytes, table: Table, name: str = "t.csv", **options: Any) -> str:
        with pytest.raises(UnreadableFile) as caught:
            self.read(content, table, name, **options)
        return str(caught.value)

    def parquet(self, query: str) -> bytes:
        return self.workspace.write_parquet(query).read_bytes()

    def result(self, typed: TypedRelation, table: Table) -> Result:
        types = self.workspace.columns(typed.relation)
        assert [(name, type.replace("TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ")) for name, type in types.items()] == [
            *((column.name, column.type) for column in table.columns),
            (sql.LINE, "BIGINT"),
            (sql.MISTYPED, "MAP(VARCHAR, VARCHAR)"),
        ]
        rows = self.workspace.rows(f"select * from {typed.relation} order by {sql.LINE}")
        return Result(
            [row[:-2] for row in rows],
            [row[-2] for row in rows],
            {row[-2]: row[-1] for row in rows if row[-1] is not None},
            typed.absent,
            typed.unexpected,
        )
