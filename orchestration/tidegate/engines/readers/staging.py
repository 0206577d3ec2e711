"""Handing rows that Python had to parse over to DuckDB, through a file, so that memory stays flat."""

import json
from collections.abc import Iterable, Sequence

from tidegate import sql
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.readers import limits
from tidegate.engines.readers.results import UnreadableFile

LINE = "line"


def stage(workspace: LocalWorkspace, rows: Iterable[tuple[int, Sequence[str | None]]]) -> str:
    """Return a relation of `LINE` and the `cell` of each index."""
    path = workspace.new_file(".jsonl")
    encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode
    longest = 2**20
    with path.open("wb") as out:
        for line, cells in rows:
            longest = max(longest, out.write(f'{{"{LINE}":{line},"cells":{encode(cells)}}}\n'.encode()))
    return (
        f"read_json({sql.path_to_read(path)}, format = 'newline_delimited', maximum_object_size = {2 * longest}, "
        f"hive_partitioning = false, columns = {{'{LINE}': 'BIGINT', 'cells': 'VARCHAR[]'}})"
    )


def cell(index: int) -> str:
    return f"cells[{index + 1}]"


def too_long(place: str, name: str) -> UnreadableFile:
    return UnreadableFile(
        f"The row at {place} of {name} is longer than the limit of {limits.ROW_BYTES // 2**20} MiB. "
        "Look for a quote that is never closed, or move the large value to a file of its own."
    )
