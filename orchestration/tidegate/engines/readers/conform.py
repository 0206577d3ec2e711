"""Giving a source's cells the contract's names and types.

The rows are converted once, into a Parquet file in the scratch folder. Later scans are then cheap, number the rows
alike, and cannot fail.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from tidegate import sql
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.readers import number_and_date_formats
from tidegate.engines.readers.results import RowFilters, TypedRelation
from tidegate.engines.readers.source_columns import SourceColumn, SourceTable, match
from tidegate.engines.readers.values import conversions
from tidegate.project.contracts.dialect import Dialect
from tidegate.project.contracts.tables import Column, Table

_NOTHING_MISTYPED = "null::MAP(VARCHAR, VARCHAR)"
# A list or a map takes longer to write and read than three other columns, even if it is NULL. So they are kept as JSON.
_MISTYPED_MAP = f"{sql.MISTYPED}::JSON::MAP(VARCHAR, VARCHAR)"
_ROW = f"{sql.RESERVED_PREFIX}row"
_QUICK_TO_WRITE = "dictionary_size_limit 1000, write_bloom_filter false"


def conform(workspace: LocalWorkspace, relation: str, table: Table) -> TypedRelation:
    """Convert a typed relation exactly. A row's line is its position."""
    return convert(workspace, typed_source(workspace, relation, table.name), table)


def conform_with_lines(workspace: LocalWorkspace, file: Path, table: Table) -> TypedRelation:
    """Convert rows that have lines already, which they keep."""
    rows = sql.read_parquet([file])
    typed = conform(workspace, rows, table)
    converted = f"(select * exclude ({sql.LINE}) from {typed.relation})"
    return replace(typed, relation=f"(select new.*, old.{sql.LINE} from {converted} new positional join {rows} old)")


def typed_source(workspace: LocalWorkspace, relation: str, name: str) -> SourceTable:
    fields = tuple(
        SourceColumn(header, sql.name(header), conversions.short_name(type))
        for header, type in workspace.columns(relation).items()
        if not header.startswith(sql.RESERVED_PREFIX)
    )
    return SourceTable(name, relation, fields, unit="row", has_nulls=True)


def convert(
    workspace: LocalWorkspace, source: SourceTable, table: Table, filled: Mapping[str, str] | None = None
) -> TypedRelation:
    """Convert a source. `filled` gives SQL for columns that it may lack without their being absent."""
    filled = filled or {}
    fields = match(source.fields, table, source.name)
    dialect = _dialect(source, table)
    columns = [column for column in table.columns if column.name in fields]
    stored = _store(workspace, source, columns, fields, dict.fromkeys(fields, dialect))

    # Values whose meaning depends on the rest of their column have failed so far. Clean files pay for no survey.
    surveys = {
        column.name: number_and_date_formats.FormatSurvey(workspace, source, column, text)
        for column in columns
        if number_and_date_formats.is_open(column, dialect) and (text := _text(fields[column.name]))
    }
    settled: dict[str, Dialect] = {}
    if troubled := _troubled(workspace, stored) & surveys.keys() if surveys else set():
        lines = f"(select {_line(source)} from {sql.read_parquet([stored])})"
        if settled := number_and_date_formats.infer_format(surveys, troubled, dialect, lines):
            stored.unlink()
            stored = _store(workspace, source, columns, fields, dict.fromkeys(fields, dialect) | settled)

    values = {column.name: f"c{index}" for index, column in enumerate(columns)}
    sieved = tuple(name for name in values if name in source.filters)
    packed = [name for name in sieved if not source.filters[name].is_needed]
    values |= {name: f"(packed::JSON::VARCHAR[])[{position}]" for position, name in enumerate(packed, 1)}

    def where(condition: str) -> TypedRelation:
        rows = f"{sql.read_parquet([stored])} where {condition}" + (" and not blank" if source.blank else "")
        return _describe(source, table, rows, {**filled, **values}, _line(source), f"{_MISTYPED_MAP} as {sql.MISTYPED}")

    typed = replace(where("true"), surveyed=tuple(sorted(troubled)), inferred=tuple(settled))
    return replace(typed, sieved=sieved, doubted=where("packed is not null").relation) if sieved else typed


def unconverted(source: SourceTable, table: Table, filled: Mapping[str, str]) -> TypedRelation | None:
    """Return a view of a source that numbers its own rows, if it has the contract's types already."""
    fields = match(source.fields, table, source.name)
    dialect = _dialect(source, table)
    if not source.line or any(
        field.type != table.column(name).type or field.type == "JSON" or table.column(name).native
        for name, field in fields.items()
    ):
        return None
    known = dict(filled)
    for name, field in fields.items():
        cell = field.expression
        known[name] = conversions.present(cell, table.column(name), dialect) if field.type == "VARCHAR" else cell
    return _describe(source, table, source.relation, known, source.line, f"{_NOTHING_MISTYPED} as {sql.MISTYPED}")


def _describe(
    source: SourceTable, table: Table, relation: str, known: Mapping[str, str], line: str, marks: str
) -> TypedRelation:
    selected = ", ".join(
        f"({known.get(column.name, 'null')})::{column.type} as {sql.name(column.name)}" for column in table.columns
    )
    fields = match(source.fields, table, source.name)
    used = {id(field) for field in fields.values()}
    retyped = ((name, field.type) for name, field in fields.items() if _is_retyped(field, table.column(name)))
    return TypedRelation(
        f"(select {selected}, ({line})::BIGINT as {sql.LINE}, {marks} from {relation})",
        absent=tuple(name for name in table.column_names if name not in known),
        unexpected=tuple(dict.fromkeys(field.header for field in source.fields if id(field) not in used)),
        retyped=tuple(retyped) if source.has_nulls else (),
    )


def _is_retyped(field: SourceColumn, column: Column) -> bool:
    """Text counts only in place of a number: JSON and SQLite have no other way to carry a date."""
    if field.type in ("JSON", "NULL") or column.type == "JSON":
        return False
    is_number = bool(re.match(r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?$|DECIMAL|DOUBLE|FLOAT", field.type))
    return is_number != column.is_numeric and column.type != "BOOLEAN"


def _dialect(source: SourceTable, table: Table) -> Dialect:
    if not source.has_nulls:
        return table.dialect
    return table.dialect.model_copy(update={"null_values": tuple(filter(None, table.dialect.null_values))})


def _line(source: SourceTable) -> str:
    # Numbering rows while they are read would confine DuckDB to one thread. The stored file numbers them for free.
    return sql.LINE if source.line else f"file_row_number + {source.first_line}"


def _text(field: SourceColumn) -> str | None:
    """Give a field's values that are text, and NULL for its others. Return None if it can hold no text."""
    if field.type == "JSON":
        text = f"json_extract_string({field.expression}, '$')"
        return f"case when json_type({field.expression}) = 'VARCHAR' then {text} end"
    if field.type == "VARCHAR" or (field.type.startswith("ENUM") and not conversions.is_nested(field.type)):
        return f"{field.expression}::VARCHAR"
    return None


def _troubled(workspace: LocalWorkspace, stored: Path) -> set[str]:
    query = f"select distinct unnest(json_keys({sql.MISTYPED})) from {sql.read_parquet([stored])}"
    return {name for (name,) in workspace.rows(f"{query} where {sql.MISTYPED} is not null")}


def _store(
    workspace: LocalWorkspace,
    source: SourceTable,
    columns: list[Column],
    fields: Mapping[str, SourceColumn],
    dialects: Mapping[str, Dialect],
) -> Path:
    cells = [f"{source.line or 'null'} as {sql.LINE}", f"{source.blank or 'false'} as blank"]
    casts, values, failures = ["*"], ["*"], {}
    for index, column in enumerate(columns):
        field, dialect = fields[column.name], dialects[column.name]
        cell, cast, result = f"cell{index}", f"cast{index}", f"c{index}"
        cells.append(f"{field.expression} as {cell}")
        value, original = _conversion(SourceColumn(field.header, cell, field.type), column, dialect, source.has_nulls)
        is_text = field.type == column.type == "VARCHAR"
        if field.type in ("VARCHAR", "JSON") and not is_text and not any(dialect.null_values):
            # Most values are spelled just as DuckDB would print them, and need none of the careful work.
            text = cell if field.type == "VARCHAR" else f"text{index}"
            if shortcut := conversions.round_trips(text, cast, column, dialect):
                if field.type == "JSON":
                    cells.append(f"{conversions.as_text(field.expression, 'JSON')} as {text}")
                casts.append(f"try_cast({text} as {column.type}) as {cast}")
                rest = f"{text} is not null" if column.type == "VARCHAR" else f"{text} <> ''"
                value = f"case when {shortcut} then {cast} when {rest} then {value} end"
        if column.native:
            value = f"case when try(({value})::{column.type}::{column.native}) is not null then {value} end"
        values.append(f"{value} as {result}")
        if field.type != column.type or column.type == "JSON" or column.native:
            failures[column.name] = (f"case when {result} is null then {original} is not null end", original)

    mistyped = "null::VARCHAR"
    if failures:
        entries = ", ".join(
            f"case when {failed} then {{'key': {sql.text(name)}, 'value': {original}}} end"
            for name, (failed, original) in failures.items()
        )
        mistyped = (
            f"case when {' or '.join(failed for failed, _ in failures.values())} "
            f"then to_json(map_from_entries(list_filter([{entries}], lambda entry: entry is not null)))::VARCHAR end"
        )
    query = source.relation
    for layer in (cells, casts, values):
        query = f"(select {', '.join(layer)} from {query})"
    kept = [f"c{index}" for index in range(len(columns))] + ([sql.LINE] if source.line else []) + ["blank"]
    query = f"select {', '.join([*kept, f'{mistyped} as {sql.MISTYPED}'])} from {query}"
    path = workspace.new_file(".parquet")
    target = f"{sql.text(str(path))} (format parquet, {_QUICK_TO_WRITE})"
    workspace.run(f"copy ({_through(source.filters, query, columns)}) to {target}")
    return path


def _through(filters: RowFilters, query: str, columns: list[Column]) -> str:
    """Writing a value, even NULL, takes longer than judging it. So unneeded ones are packed, in doubted rows only."""
    places = {column.name: f"c{index}" for index, column in enumerate(columns) if column.name in filters}
    if not places:
        return query
    # The row is packed away, since a contract's column may be called `c0` or `blank`.
    named = ", ".join(f"{place} as {sql.name(name)}" for name, place in places.items())
    rows = f"(select {_ROW}, {_NOTHING_MISTYPED} as {sql.MISTYPED}, {named} from ({query}) as {_ROW})"
    doubted = " or ".join([f"{_ROW}.{sql.MISTYPED} is not null", *(filters[name].condition for name in places)])
    packed = {name: place for name, place in places.items() if not filters[name].is_needed}
    listed = ", ".join(f"{sql.name(name)}::VARCHAR" for name in packed)
    others = f"{_ROW}.*" + (f" exclude ({', '.join(packed.values())})" if packed else "")
    return f"select {others}, case when {doubted} then to_json([{listed}])::VARCHAR end as packed from {rows}"


def _conversion(field: SourceColumn, column: Column, dialect: Dialect, typed: bool) -> tuple[str, str]:
    """Return SQL for the converted value, and for the original text unless it stands for no value."""
    original = conversions.as_text(field.expression, field.type)
    text = _text(field)
    # In a typed format a JSON string is a value as it stands. In a sheet, it is text that spells one.
    if text is None or (field.type == column.type == "JSON" and typed):
        return conversions.from_typed(field.expression, field.type, column), original
    given = conversions.present(text, column, dialect)
    converted = given
    if column.type != "VARCHAR":
        converted = conversions.from_text(text, column, dialect)
        if any(dialect.null_values):
            converted = f"case when {given} is not null then {converted} end"
    if field.type != "JSON":
        return converted, given
    is_text = f"json_type({field.expression}) = 'VARCHAR'"
    return (
        f"case when {is_text} then {converted} else {conversions.from_typed(field.expression, 'JSON', column)} end",
        f"case when {is_text} then {given} else {original} end",
    )
