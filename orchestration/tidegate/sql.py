"""The one place that quotes names, values and paths for DuckDB. Other engines take the names as they are."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from tidegate.file_parts import files_in, parts_of

# Columns that Tidegate adds beside a contract's own. No contract may use the prefix.
RESERVED_PREFIX = "_tidegate_"
LINE = "_tidegate_line"
FILE = "_tidegate_file"
MISTYPED = "_tidegate_mistyped"


def name(*parts: str) -> str:
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)


def names(columns: Iterable[str]) -> str:
    return ", ".join(name(column) for column in columns)


def text(value: str) -> str:
    quoted = "'" + value.replace("'", "''") + "'"
    # A NUL would end the statement early.
    return "(" + quoted.replace("\0", "' || chr(0) || '") + ")" if "\0" in value else quoted


def texts(values: Iterable[str]) -> str:
    return ", ".join(text(value) for value in values)


def escape_pattern(path: str) -> str:
    """A `read_*` function would take `*`, `?` and `[` for a pattern."""
    return re.sub(r"([*?\[])", r"[\1]", path)


def path_to_read(path: Path) -> str:
    return text(escape_pattern(str(path)))


def read_parquet(paths: Iterable[Path]) -> str:
    listed = ", ".join(path_to_read(path) for path in files_in(paths))
    return f"read_parquet([{listed}], union_by_name = true, hive_partitioning = false)"


def file_place(paths: Sequence[Path]) -> str:
    """For a row of `read_parquet(paths)`: which of the paths it is from, counted from 0."""
    places = [part.place for part in parts_of(paths)]
    return "file_index::bigint" if len(places) == len(paths) else f"{places}[file_index::bigint + 1]::bigint"


def row_place(paths: Sequence[Path]) -> str:
    """For a row of `read_parquet(paths)`: how many rows of its own path come before it."""
    offsets = [part.offset for part in parts_of(paths)]
    return f"({offsets}[file_index::bigint + 1] + file_row_number)" if any(offsets) else "file_row_number"
