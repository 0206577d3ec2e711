"""Converts a model's rows where they are: on Spark's executors, for the types that they convert as DuckDB does."""

from dataclasses import replace

from tidegate import sql
from tidegate.engines.readers.conform import conform, convert, typed_source
from tidegate.engines.readers.results import TypedRelation
from tidegate.engines.readers.source_columns import match
from tidegate.engines.workspace import Workspace
from tidegate.project.contracts.tables import Column, Table

_EXACT = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "DECIMAL")
_MOMENTS = ("DATE", "TIMESTAMP", "TIMESTAMPTZ")


def conform_in_place(space: Workspace, relation: str, table: Table) -> TypedRelation:
    table = replace(table, columns=tuple(replace(column, native=None) for column in table.columns))
    source = typed_source(space, relation, table.name)
    fields = match(source.fields, table, table.name)
    if all(_converts_alike(field.type, table.column(name)) for name, field in fields.items()):
        return convert(space, replace(source, line="monotonically_increasing_id() + 1"), table)
    # Text is read as a date or a number by the code that reads landed files, and by no second one.
    return conform(space.driver, sql.read_parquet([space.write_parquet(f"from {relation}")]), table)


def _converts_alike(type: str, column: Column) -> bool:
    if type in _MOMENTS and column.type in _MOMENTS:
        return type == column.type or column.timezone == "UTC" or "TIMESTAMPTZ" not in (type, column.type)
    if type.startswith(_EXACT) and column.type == "VARCHAR":
        return True
    return type == column.type or (column.is_numeric and type.startswith((*_EXACT, "DOUBLE")))
