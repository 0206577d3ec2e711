"""Parquet files as one Spark relation, read as DuckDB's `read_parquet(..., union_by_name = true)` reads them."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import reduce
from itertools import chain, count
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StringType, StructType

from tidegate import sql
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.spark.dialect import SPARK
from tidegate.file_parts import FilePart


def quoted(*parts: str) -> str:
    return ".".join("`" + part.replace("`", "``") + "`" for part in parts)


def shapes(local: LocalWorkspace, paths: Sequence[Path]) -> dict[str, str]:
    """Return a text for each path, which is the same for files with the same columns."""
    listed = ", ".join(map(sql.path_to_read, dict.fromkeys(paths)))
    shape = "list((name, type, converted_type, logical_type, scale, precision) order by column_id)::varchar"
    return dict(local.rows(f"select file_name, {shape} from parquet_schema([{listed}]) group by 1")) if paths else {}


def read_files(
    session: SparkSession, local: LocalWorkspace, parts: Sequence[FilePart], added: Collection[str]
) -> DataFrame:
    """Only the files' footers are read here."""
    shape_of = shapes(local, [part.path for part in parts])
    # Spark reads files of one schema at a time, and takes a path that is listed twice only once.
    groups: dict[tuple[str, int], list[FilePart]] = {}
    seen: Counter[str] = Counter()
    for part in parts:
        groups.setdefault((shape_of[str(part.path)], seen[part.path.name]), []).append(part)
        seen[part.path.name] += 1
    frames = []
    for group in groups.values():
        columns = local.columns(sql.read_parquet([group[0].path]))
        schema = ", ".join(f"{quoted(name)} {SPARK.type(type)}" for name, type in columns.items())
        frame = read(session, schema, [part.path for part in group])
        place = _by_file({part.path: part.place for part in group})
        offset = _by_file({part.path: part.offset for part in group})
        values = {sql.FILE: place, sql.LINE: f"{offset} + _metadata.row_index + 1"}
        extra = [f"{values[name]} as {name}" for name in added if name not in columns]
        frames.append(frame.selectExpr("*", *extra) if extra else frame)
    return reduce(union_by_name, frames)


def _by_file(numbers: Mapping[Path, int]) -> str:
    pairs = ", ".join(f"{SPARK.text(path.name)}, {number}" for path, number in numbers.items())
    return f"map({pairs})[_metadata.file_name]"


def read(session: SparkSession, schema: str | StructType, paths: Sequence[Path]) -> DataFrame:
    return session.read.schema(schema).parquet(*map(str, paths))


def named_apart(frame: DataFrame) -> DataFrame:
    """Call a second column `a` `a_1`, as DuckDB does."""
    taken: dict[str, str] = {}
    for name in frame.columns:
        choices = chain([name], (f"{name}_{number}" for number in count(1)))
        free = next(choice for choice in choices if choice.lower() not in taken)
        taken[free.lower()] = free
    return frame if list(taken.values()) == frame.columns else frame.toDF(*taken.values())


def union_by_name(left: DataFrame, right: DataFrame) -> DataFrame:
    """Where text meets another type, DuckDB gives text, and Spark would read the text as that type."""
    texts = {field.name for side in (left, right) for field in side.schema if field.dataType == StringType()}

    def with_texts(side: DataFrame) -> DataFrame:
        other = {field.name for field in side.schema if field.name in texts and field.dataType != StringType()}
        kept = (
            f"{SPARK.as_text(quoted(name))} as {quoted(name)}" if name in other else quoted(name)
            for name in side.columns
        )
        return side.selectExpr(*kept) if other else side

    return with_texts(left).unionByName(with_texts(right), allowMissingColumns=True)
