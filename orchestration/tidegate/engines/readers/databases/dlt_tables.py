"""What dlt's own tables and columns say of its loads. The SQL here runs on DuckDB and on PostgreSQL."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from tidegate import sql
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.readers.databases.extract import extracted_rows
from tidegate.engines.readers.databases.locations import DatabaseLocation
from tidegate.engines.readers.results import TypedRelation
from tidegate.project.contracts.tables import DltTable

PREFIX = "_dlt_"
LOAD = f"{sql.RESERVED_PREFIX}load"
_VARIANT = re.compile(r"(.+)__v_(text|double|bool|timestamp|bigint|binary|json|complex|decimal|wei|date|time)")


def variants(names: Iterable[str], columns: Iterable[str]) -> dict[str, str]:
    """Return those names under which dlt keeps the values that did not fit one of the columns, with that column."""
    known = set(columns)
    return {name: found[1] for name in names if (found := _VARIANT.fullmatch(name)) and found[1] in known}


def with_variants_as_mistyped(
    space: LocalWorkspace, typed: TypedRelation, file: str, known: Iterable[str]
) -> TypedRelation:
    """dlt leaves such a value's own column empty, so no rule on that column would notice it."""
    if not (found := variants(typed.unexpected, known)):
        return typed
    types, marks = space.columns(file), f"typed.{sql.MISTYPED}"
    for name, column in found.items():
        value = f"landed.{sql.name(name)}"
        marked = f"map_concat(coalesce({marks}, map {{}}), map {{{sql.text(column)}: {value}::varchar}})"
        marks = f"case when {value} is null then {marks} else {marked} end"
    landed = f"(select {sql.names(found)}, file_row_number + 1 as {sql.LINE} from {file})"
    rows = f"from {typed.relation} typed join {landed} landed using ({sql.LINE}) order by {sql.LINE}"
    stored = space.write_parquet(f"select typed.* replace ({marks} as {sql.MISTYPED}) {rows}")
    retyped = (*typed.retyped, *((column, types[name]) for name, column in found.items()))
    return replace(typed, relation=f"(from {sql.read_parquet([stored])})", retyped=retyped)


def _completed(dataset: str) -> str:
    return f"select load_id from {sql.name(dataset, '_dlt_loads')} where status = 0"


def of_completed_loads(table: DltTable) -> str:
    """Return the table with a condition on it, to follow `from`."""
    root, *nested = (sql.name(table.dataset, name) for name in (*table.parents, table.table))
    rows = f"{root} where _dlt_load_id in ({_completed(table.dataset)})"
    for name in nested:
        rows = f"{name} where _dlt_parent_id in (select _dlt_id from {rows})"
    return rows


def with_loads(table: DltTable) -> str:
    """Return a query for its rows, each with LOAD. Only a root row says which load it is from."""
    root, *nested = (sql.name(table.dataset, name) for name in (*table.parents, table.table))
    query = f"select t.*, t._dlt_load_id as {LOAD} from {root} t"
    for name in nested:
        parents = f"select _dlt_id, max({LOAD}) as {LOAD} from ({query}) q group by _dlt_id"
        query = f"select t.*, p.{LOAD} from {name} t left join ({parents}) p on p._dlt_id = t._dlt_parent_id"
    return query


@dataclass(frozen=True)
class DltDataset:
    space: LocalWorkspace
    location: DatabaseLocation
    name: str

    def _rows(self, query: str) -> list[tuple[Any, ...]]:
        return extracted_rows(self.space, self.location, query)

    def _columns(self, schema: str, table: str) -> set[str]:
        listing = "select column_name::text from information_schema.columns where table_schema = :s and table_name = :t"
        return {name for (name,) in extracted_rows(self.space, self.location, listing, {"s": schema, "t": table})}

    def completed_loads(self) -> list[str]:
        """In the order in which they completed."""
        return [load for (load,) in self._rows(f"{_completed(self.name)} order by inserted_at, load_id")]

    def loads_in(self, table: DltTable, *, staged: bool = False) -> set[str]:
        """Return the loads that have rows in its root table. A merge puts them in a staging dataset first."""
        schema, root = self.name + "_staging" * staged, (*table.parents, table.table)[0]
        if staged and "_dlt_load_id" not in self._columns(schema, root):
            return set()
        return {load for (load,) in self._rows(f"select distinct _dlt_load_id from {sql.name(schema, root)}")}

    def describe(self, name: str) -> tuple[DltTable, str] | None:
        """Return a table with its write disposition, or None if dlt does not load it."""
        if name.startswith(PREFIX) or "schema" not in self._columns(self.name, "_dlt_version"):
            return None
        stored = f'select "schema" from {sql.name(self.name, "_dlt_version")} order by inserted_at desc'
        for (text,) in self._rows(stored):
            if name in (tables := json.loads(text).get("tables", {})):
                chain = [name]
                while (parent := tables[chain[0]].get("parent")) and parent not in chain:
                    chain.insert(0, parent)
                return DltTable(self.name, name, tuple(chain[:-1])), tables[chain[0]].get("write_disposition", "append")
        return None

    def marks_loads(self, table: DltTable) -> bool:
        """dlt adds no load id to what it is given as Arrow tables or data frames, unless it is told to."""
        return "_dlt_load_id" in self._columns(self.name, (*table.parents, table.table)[0])
