"""Giving rows a contract's types on the executors. Tasks convert them into Parquet files, which Spark then reads.

Many rows are shared among several tasks. If that could change any result, one task converts them all.
"""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from pathlib import Path

from tidegate import sql
from tidegate.engines.duckdb_engine import DuckDBWorkspace
from tidegate.engines.errors import EngineError
from tidegate.engines.local.workspace import Item, LocalWorkspace
from tidegate.engines.readers.conform import typed_source, unconverted
from tidegate.engines.readers.results import TypedRelation, UnreadableFile
from tidegate.engines.readers.source_columns import match
from tidegate.engines.readers.values import dates, numbers
from tidegate.engines.readers.values.expressions import matches, trimmed
from tidegate.engines.spark.dialect import SPARK
from tidegate.engines.spark.pieces import LandedSource, NeedsWhole
from tidegate.engines.spark.session import SparkSqlSession
from tidegate.engines.spark.slices import Slice, WrittenRows, write_rows
from tidegate.engines.spark.tasks import run_tasks
from tidegate.file_parts import PartList
from tidegate.project.contracts.tables import Table


@dataclass(frozen=True)
class _Converted:
    file: Path
    # What was found of the columns. Its relation is empty.
    found: TypedRelation
    # By so many, it moves the lines of the rows that follow.
    lines: int = 0


def read(spark: SparkSqlSession, source: LandedSource) -> TypedRelation:
    pieces = source.pieces()
    shared = _by_several(spark, source.table, partial(source.read_piece, pieces), range(pieces))
    return shared or _by_one(spark, source.read)


def conform(spark: SparkSqlSession, rows: str, table: Table, *, keep_lines: bool) -> TypedRelation:
    columns = [name for name in spark.columns(rows) if not name.startswith(sql.RESERVED_PREFIX)]
    query = f"select {sql.names([*columns, *[sql.LINE] * keep_lines])} from {rows}"
    if table.partition_column in columns and not keep_lines:
        query += f" sort by {sql.name(table.partition_column)} nulls last"
    written, convert = write_rows(spark, query), partial(_conform, table, keep_lines)
    return (
        _unconverted(spark, written, table)
        or _by_several(spark, table, convert, written.slices())
        or _by_one(spark, lambda space: convert(space, written.whole)[0])
    )


def _conform(table: Table, keep_lines: bool, space: LocalWorkspace, own: Slice) -> tuple[TypedRelation, int]:
    return DuckDBWorkspace(space).conform(own.rows, table, keep_lines=keep_lines), 0 if keep_lines else own.count


def _unconverted(spark: SparkSqlSession, written: WrittenRows, table: Table) -> TypedRelation | None:
    """Give the rows as Spark has written them, if converting them would change nothing."""
    source = typed_source(spark.local, sql.read_parquet(written.whole.files[:1]), table.name)
    found = unconverted(replace(source, line=sql.LINE), table, {})
    if not found or table.dialect.trim or any(table.dialect.null_values):
        return None
    values = {name: field.expression for name, field in match(source.fields, table, table.name).items()}
    columns = (f"{values.get(c.name) or SPARK.cast('null', c.type)} as {sql.name(c.name)}" for c in table.columns)
    marks = f"{sql.LINE}, {SPARK.cast('null', 'MAP(VARCHAR, VARCHAR)')} as {sql.MISTYPED}"
    numbered = spark.numbered_rows(PartList.of(written.folder, written.counts.items()))
    return replace(found, relation=f"(select {', '.join(columns)}, {marks} from {numbered})")


def _by_one(spark: SparkSqlSession, convert: Callable[[LocalWorkspace], TypedRelation]) -> TypedRelation:
    folder = _new_folder(spark)
    (converted,) = run_tasks(spark, lambda space, _: _kept(space, convert(space), folder), [None])
    return replace(converted.found, relation=spark.files([converted.file]))


def _by_several(
    spark: SparkSqlSession,
    table: Table,
    convert: Callable[[LocalWorkspace, Item], tuple[TypedRelation, int]],
    items: Sequence[Item],
) -> TypedRelation | None:
    if len(items) < 2:
        return None
    parts = list(filter(None, run_tasks(spark, partial(_convert_part, table, convert, _new_folder(spark)), items)))
    if len(parts) < len(items) or any(part.found != parts[0].found for part in parts):
        return None
    offsets = ", ".join(map(str, accumulate((part.lines for part in parts[:-1]), initial=0)))
    line = f"{sql.LINE} + array({offsets})[{sql.FILE}] as {sql.LINE}"
    files = spark.files([part.file for part in parts], (sql.FILE,))
    rows = f"(select {sql.names(table.column_names)}, {line}, {sql.MISTYPED} from {files})"
    return replace(parts[0].found, relation=rows)


def _convert_part(
    table: Table,
    convert: Callable[[LocalWorkspace, Item], tuple[TypedRelation, int]],
    folder: Path,
    space: LocalWorkspace,
    item: Item,
) -> _Converted | None:
    try:
        typed, lines = convert(space, item)
    except (NeedsWhole, UnreadableFile, EngineError, UnicodeDecodeError):
        # If it is a fault of the whole too, that gets its own message, with its own line.
        return None
    if _may_hint_at_format(space, typed, table):
        return None
    return replace(_kept(space, replace(typed, surveyed=()), folder), lines=lines)


def _may_hint_at_format(space: LocalWorkspace, typed: TypedRelation, table: Table) -> bool:
    """A decimal separator or a date order that the contract leaves open is settled by a whole column's values."""
    hints = []
    for name in typed.surveyed:
        text = f"{sql.MISTYPED}[{sql.text(name)}]"
        if table.column(name).is_numeric:
            hints.append(matches(numbers.tidied(text), f"({numbers.pattern('.')})|({numbers.pattern(',')})"))
        else:
            hints.append(matches(trimmed(text), dates.ORDER_MATTERS))
    return bool(typed.inferred or (hints and space.rows(f"from {typed.relation} where {' or '.join(hints)} limit 1")))


def _new_folder(spark: SparkSqlSession) -> Path:
    (folder := spark.local.new_file(".table")).mkdir()
    return folder


def _kept(space: LocalWorkspace, typed: TypedRelation, folder: Path) -> _Converted:
    """Each attempt has a name of its own, and only one that ends well makes it known."""
    file = space.write_parquet(f"from {typed.relation}").rename(folder / f"{uuid.uuid4().hex}.parquet")
    return _Converted(file, replace(typed, relation=""))
