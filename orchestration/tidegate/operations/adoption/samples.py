"""A table's real rows, held in the scratch database while contracts are drafted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tidegate import sql
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.readers.databases.extract import extract, extracted_rows
from tidegate.engines.readers.databases.locations import DatabaseLocation
from tidegate.project.contracts.tables import Column, Table
from tidegate.project.contracts.types import MAY_NEED_TEXT, as_native, column_of
from tidegate.project.partitions import Grain

PARTITION = f"{sql.RESERVED_PREFIX}partition"


@dataclass(frozen=True)
class TableSample:
    columns: tuple[Column, ...]
    # In the contract's types. With a grain, it has the column PARTITION too.
    rows: str
    grain: Grain | None = None
    partitions: tuple[str, ...] = ()

    def for_dbt(self, condition: str = "true") -> str:
        names = sql.names(column.name for column in self.columns)
        return as_native(Table("", self.columns), f"(select {names} from {self.rows} where {condition})")


def partition_of(column: Column, grain: Grain) -> str:
    value = sql.name(column.name)
    if grain is Grain.HOUR:
        return f"""strftime({f"timezone('UTC', {value})" if column.type == "TIMESTAMPTZ" else value}, '%Y-%m-%dT%H')"""
    return f"strftime({value}, '{'%Y-%m' if grain is Grain.MONTH else '%Y-%m-%d'}')"


def kept(space: LocalWorkspace, query: str) -> str:
    name = space.new_name("sample")
    space.run(f"create table {name} as {query}")
    return name


def take(space: LocalWorkspace, relation: str, columns: Sequence[Column] | None = None) -> TableSample:
    types = space.columns(relation)
    columns = columns or [column_of(*each) for each in types.items()]
    columns = [_fitted(space, relation, c) if types.get(c.name) in MAY_NEED_TEXT else c for c in columns]
    typed = ", ".join(f"try_cast({sql.name(c.name)} as {c.type}) as {sql.name(c.name)}" for c in columns)
    return TableSample(tuple(columns), kept(space, f"select {typed} from {relation}"))


def _fitted(space: LocalWorkspace, relation: str, column: Column) -> Column:
    name = sql.name(column.name)
    lost = f"try_cast(try_cast({name} as {column.type}) as {column.native or column.type}) is distinct from {name}"
    return replace(column, type="VARCHAR") if space.value(f"select bool_or({lost}) from {relation}") else column


def take_from(space: LocalWorkspace, location: DatabaseLocation, relation: str) -> tuple[TableSample, str]:
    """Read a table of a database, or of a folder's files, as a run would. Also return the query that does it."""
    query, columns = f"select * from {relation}", None
    if location.as_attached:
        from tidegate.engines.readers.databases.postgres import attached_types

        columns = [column_of(*each) for each in attached_types(location, query)]
    elif location.kind == "duckdb":
        described = extracted_rows(space, location, f"select column_name, column_type from (describe {query})")
        columns = [column_of(*row) for row in described]
        if casts := [f"{sql.name(c.name)}::{c.type} as {sql.name(c.name)}" for c in columns if _parquet_blurs(c)]:
            query = f"select * replace ({', '.join(casts)}) from {relation}"
    file = extract(space, location, query)
    sample = take(space, sql.read_parquet([file]), columns)
    file.unlink()
    return sample, query


def _parquet_blurs(column: Column) -> bool:
    native = column.native or ""
    if column.type == "JSON":
        return any(word in native for word in ("HUGEINT", "INTERVAL", "UNION", "VARIANT"))
    return column.type == "VARCHAR" and bool(native) and not native.startswith(("UUID", "ENUM", "BLOB"))
