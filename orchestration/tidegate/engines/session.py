"""What an engine has to supply, so that the operations in `queries` can run on it. Only `engines` uses this."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from tidegate import sql
from tidegate.engines.dialect import SqlDialect
from tidegate.project.contracts.tables import Table


class SqlSession(ABC):
    """A relation is a name or a bracketed query, which can follow `from`. It lasts as long as the session."""

    dialect: ClassVar[SqlDialect]

    @abstractmethod
    def rows(self, query: str) -> list[tuple[Any, ...]]: ...

    @abstractmethod
    def columns(self, relation: str) -> dict[str, str]:
        """Return the name of each column, with its type as DuckDB names it."""

    @abstractmethod
    def kept(self, query: str) -> str:
        """Run a query once, and give its rows as a relation."""

    @abstractmethod
    def written(self, query: str) -> list[Path]:
        """Run a query once, into at least one Parquet file that tasks can read."""

    @abstractmethod
    def files(self, paths: Sequence[Path]) -> str:
        """Give Parquet files with the columns that they have themselves."""

    @abstractmethod
    def table(self, table: Table, paths: Sequence[Path]) -> str:
        """Give stored files, in their order of arrival, as a contract's table. Columns added since read as NULL."""

    @abstractmethod
    def numbered_files(self, table: Table, paths: Sequence[Path]) -> str:
        """Give all rows of the files, with at least the table's columns, and the place of their file as `sql.FILE`."""

    @abstractmethod
    def numbered_rows(self, file: Path) -> str:
        """Give the rows of a file that has no lines, with their place from 1 as `sql.LINE`."""

    def users_query(self, statement: str, tables: Mapping[str, str], *, compiled: bool = False) -> str:
        """Give a contract's query over these relations, or one that dbt `compiled`. Neither is ever translated."""
        return with_tables(statement, tables, "not materialized ")

    def ascends(self, relation: str, key: str) -> bool:
        """Tell, if that is quick, that each row's key is above the last, which rules duplicates out."""
        return False

    def discard(self, kept: str) -> None:
        """Say that what `kept` gave is not needed any more."""
        return

    def maybe_repeated(self, relation: str, key: str) -> str | None:
        """Give at least the rows that share their key with another, or None if it is quick to tell that none do."""
        return relation

    def row(self, query: str) -> tuple[Any, ...]:
        return self.rows(query)[0]

    def value(self, query: str) -> Any:
        return self.row(query)[0]


def with_tables(statement: str, tables: Mapping[str, str], hint: str = "") -> str:
    named = ", ".join(f"{sql.name(name)} as {hint}(select * from {rows})" for name, rows in tables.items())
    return f"({f'with {named} ' if named else ''}select * from (\n{statement}\n))"
