"""Parquet files."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from tidegate import sql
from tidegate.engines.errors import BadData, EngineError, Interrupted, OutOfMemory
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.readers.conform import convert, typed_source, unconverted
from tidegate.engines.readers.results import RowFilters, TypedRelation, UnreadableFile
from tidegate.engines.readers.source_columns import SourceColumn, SourceTable, check_width, match
from tidegate.engines.readers.values.numbers import scale
from tidegate.project.contracts.tables import Table

_MOST_DOUBTED = 100_000


def read(
    workspace: LocalWorkspace, path: Path, table: Table, name: str, filled: Mapping[str, str], filters: RowFilters
) -> TypedRelation:
    with _explained(path, name):
        source = typed_source(workspace, as_it_is(workspace, path, name), name)
        # DuckDB renames the second of two like-named columns, which would hide that there are two.
        written = _top_level_names(workspace, path)
        match([SourceColumn(header, sql.name(header)) for header in written], table, name)
        if "file_row_number" not in map(str.lower, written):
            view = unconverted(replace(source, line="file_row_number + 1"), table, filled)
            if view:
                return _decoded(workspace, view, table, filters)
        return convert(workspace, _with_fractions_as_written(source, table), table, filled)


def _decoded(workspace: LocalWorkspace, view: TypedRelation, table: Table, filters: RowFilters) -> TypedRelation:
    """A damaged page shows only when it is decoded, and must show now. The same scan sets the rows in doubt aside."""
    every_value = f"hash({sql.names(table.column_names)})"
    if sieved := tuple(name for name in filters if name not in view.absent):
        in_doubt = " or ".join([*(filters[name].condition for name in sieved), f"{every_value} = 0"])
        # If it is a filter that fails, its rule is going to say so.
        with suppress(BadData):
            # Without an order, the limit would leave the scan to one thread.
            doubted = workspace.kept(f"from {view.relation} where {in_doubt} order by {sql.LINE} limit {_MOST_DOUBTED}")
            if workspace.value(f"select count(*) from {doubted}") < _MOST_DOUBTED:
                return replace(view, sieved=sieved, doubted=doubted)
    workspace.run(f"select max({every_value}) from {view.relation}")
    return view


def _with_fractions_as_written(source: SourceTable, table: Table) -> SourceTable:
    """A float column takes the nearest float to a long fraction, as it does from any other format."""
    floats = [
        field for name, field in match(source.fields, table, source.name).items() if table.column(name).type == "DOUBLE"
    ]
    fields = (
        replace(field, expression=f"{field.expression}::VARCHAR::JSON", type="JSON")
        if field in floats and field.type.startswith("DECIMAL") and scale(field.type)
        else field
        for field in source.fields
    )
    return replace(source, fields=tuple(fields))


def as_it_is(workspace: LocalWorkspace, path: Path, name: str) -> str:
    """Return a relation with the file's own columns and types. Only its footer has been read."""
    relation = f"read_parquet({sql.path_to_read(path)}, hive_partitioning = false)"
    with _explained(path, name):
        check_width(len(workspace.columns(relation)), name)
    return relation


@contextmanager
def _explained(path: Path, name: str) -> Iterator[None]:
    try:
        yield
    except (EngineError, UnicodeDecodeError) as error:
        # These say nothing about the file.
        if isinstance(error, OutOfMemory | Interrupted) or (isinstance(error, EngineError) and error.is_full_disk):
            raise
        reason = str(error).replace(str(path), name) if isinstance(error, EngineError) else "it holds invalid text"
        raise UnreadableFile(f"{name} is not a whole, sound Parquet file ({reason}). Have it sent again.") from None


def _top_level_names(workspace: LocalWorkspace, path: Path) -> list[str]:
    names, nested = [], 0
    for name, children in workspace.rows(f"select name, num_children from parquet_schema({sql.path_to_read(path)})")[
        1:
    ]:
        if nested:
            nested -= 1
        else:
            names.append(name)
        nested += children or 0
    return names
