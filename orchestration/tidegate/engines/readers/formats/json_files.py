"""JSON and JSON Lines files: an array of records, records one after another, or an object around such an array.

DuckDB reads a file in place unless it would lose something: it rounds long fractions to doubles, picks one of two
like keys, and takes an array that is cut off after a comma for whole. Python's parser reads the rest.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tidegate import sql
from tidegate.engines.errors import BadData
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.readers import limits, staging
from tidegate.engines.readers.conform import convert
from tidegate.engines.readers.formats.json_stream import Stream
from tidegate.engines.readers.line_counts import count_lines
from tidegate.engines.readers.results import TypedRelation, UnreadableFile
from tidegate.engines.readers.source_columns import (
    SourceColumn,
    SourceTable,
    check_width,
    fold,
    known_headers,
    match,
    recognised,
)
from tidegate.project.contracts.tables import Table
from tidegate.prose import quoted

_DIRECT_RECORD_BYTES = 2**22
# A number with more digits than a double keeps, or with a vast exponent. Text that looks like one only costs time.
_FRAGILE_NUMBER = r"[:,\[]\s*-?([0-9.]{17,}|[0-9.]+[eE][-+]?\d{3})"


def read(workspace: LocalWorkspace, path: Path, table: Table, name: str, filled: Mapping[str, str]) -> TypedRelation:
    """Read UTF-8 text."""
    return convert(workspace, _source(workspace, path, table, name), table, filled)


def headers(workspace: LocalWorkspace, path: Path, hints: Table, name: str) -> tuple[str, ...]:
    found = tuple(field.header for field in _source(workspace, path, hints, name).fields)
    if "" in found:
        raise UnreadableFile(f'{name} has a key without a name, "". Name it, or remove it.')
    return found


def _source(workspace: LocalWorkspace, path: Path, table: Table, name: str) -> SourceTable:
    with _open(path, name) as stream:
        is_array = stream.peek() == "["
        wrapper = _wrapper(stream, table, name) if stream.peek() == "{" else None
    source = None if wrapper is not None else _in_place(workspace, path, table, name, is_array)
    return source or _staged(workspace, path, table, name, wrapper)


@contextmanager
def _open(path: Path, name: str) -> Iterator[Stream]:
    with path.open(encoding="utf-8-sig") as text:
        yield Stream(text, name)


def _wrapper(stream: Stream, table: Table, name: str) -> str | None:
    """Return the key under which a file's only object holds the records, or None if it is a record itself."""
    known = known_headers(table)
    own: set[str] = set()
    scores: list[tuple[int, str]] = []
    for key in stream.members():
        own |= {fold(key)} & known
        if stream.peek() != "[":
            stream.value()
            continue
        score = 0
        for index, _ in enumerate(stream.elements()):
            element = stream.value()
            if index == 0:
                score = recognised(element, known) if isinstance(element, dict) else -1
        if fold(key) not in known and score >= 0:
            scores.append((score, key))
            check_width(len(scores), name)
    scores.sort(reverse=True)
    if stream.peek() or not scores or (own and scores[0][0] <= len(own)):
        return None
    if len(scores) > 1 and scores[1][0] * 2 > scores[0][0]:
        raise UnreadableFile(
            f"{name} has records under both {quoted(scores[1][1])} and {quoted(scores[0][1])}. "
            "Send one array of records in each file."
        )
    return scores[0][1]


def _in_place(workspace: LocalWorkspace, path: Path, table: Table, name: str, is_array: bool) -> SourceTable | None:
    if is_array:
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - 64))
            if not file.read().rstrip().endswith(b"]"):
                return None
    objects = (
        f"read_json_objects({sql.path_to_read(path)}, format = '{'array' if is_array else 'newline_delimited'}', "
        f"compression = 'uncompressed', hive_partitioning = false, maximum_object_size = {_DIRECT_RECORD_BYTES})"
    )
    # A record cannot be nested deeper than it has brackets.
    brackets = "strlen(json) - strlen(replace(replace(json, '{', ''), '[', ''))"
    fragile = (
        f"not starts_with(json, '{{') or {brackets} > {limits.NESTING} "
        f"or regexp_matches(json, {sql.text(_FRAGILE_NUMBER)})"
    )
    try:
        shapes = workspace.rows(
            f"select json_keys(json) as keys, count(*), bool_or({fragile}) from {objects} "
            f"group by keys order by count(*) desc, keys limit {limits.COLUMNS + 1}"
        )
    except BadData:
        return None
    if not 0 < len(shapes) <= limits.COLUMNS or any(risk or len(set(keys)) < len(keys) for keys, _, risk in shapes):
        return None
    if not is_array:
        lines = count_lines(path)
        if lines.total - lines.trailing != sum(records for _, records, _ in shapes):
            return None
    keys = list(dict.fromkeys(key for keys, _, _ in shapes for key in keys))
    check_width(len(keys), name)
    matched = match([SourceColumn(key, "") for key in keys], table, name)
    used = {field.header: column for column, field in matched.items()}
    if not used:
        return None
    pointers = sql.texts("/" + key.replace("~", "~0").replace("/", "~1") for key in used)
    relation = f"(select json_extract(json, [{pointers}]) as cells from {objects})"
    cells = {key: staging.cell(index) for index, key in enumerate(used)}
    # A text column keeps a number as it was written, and DuckDB would turn 1.10 into 1.1.
    texts = [cells[key] for key, column in used.items() if table.column(column).type == "VARCHAR"]
    respelled = " or ".join(f"(not starts_with({cell}, '\"') and contains({cell}, '.'))" for cell in texts)
    if texts and workspace.rows(f"select 1 from {relation} where {respelled} limit 1"):
        return None
    fields = tuple(SourceColumn(key, cells.get(key, "null"), "JSON") for key in keys)
    return SourceTable(name, relation, fields, unit="record" if is_array else "line", has_nulls=True)


def _staged(workspace: LocalWorkspace, path: Path, table: Table, name: str, wrapper: str | None) -> SourceTable:
    indexes: dict[str, int] = {}
    found = False

    def rows(stream: Stream) -> Iterator[tuple[int, list[str | None]]]:
        nonlocal found
        for number, record in _records(stream, wrapper):
            if not isinstance(record, dict):
                raise UnreadableFile(
                    f"{name} has {quoted(stream.text(record))} at line {stream.line}, where a record belongs. "
                    'Write each row as an object, such as {"id": 1}.'
                )
            found = True
            if not record.keys() <= indexes.keys():
                for key in record:
                    indexes.setdefault(key, len(indexes))
                check_width(len(indexes), name)
            yield number, [None if (value := record.get(key)) is None else stream.text(value) for key in indexes]

    with _open(path, name) as stream:
        if not stream.peek():
            raise UnreadableFile(f"{name} is empty. Write [] in a file without rows.")
        unit = "record" if wrapper is not None or stream.peek() == "[" else "line"
        try:
            relation = staging.stage(workspace, rows(stream))
        except UnicodeEncodeError:
            raise UnreadableFile(
                f"The record at line {stream.line} of {name} has half of a \\u surrogate pair, which is no "
                "character. Correct the text at its source."
            ) from None
    # No records say nothing about their keys, so no column counts as absent.
    keys = indexes if found else table.column_names
    fields = tuple(SourceColumn(key, f"{staging.cell(index)}::JSON", "JSON") for index, key in enumerate(keys))
    return SourceTable(name, relation, fields, line=staging.LINE, unit=unit, has_nulls=True)


def _records(stream: Stream, wrapper: str | None) -> Iterator[tuple[int, Any]]:
    """Give each record with its position in an array, or else with its line."""
    if wrapper is not None:
        for key in stream.members():
            if stream.peek() != "[":
                stream.value()
                continue
            for position, _ in enumerate(stream.elements(), 1):
                record = stream.value()
                if key == wrapper:
                    yield position, record
    elif stream.peek() == "[":
        for position, _ in enumerate(stream.elements(), 1):
            yield position, stream.value()
    else:
        line = 0
        while stream.peek():
            if stream.line == line:
                raise stream.invalid("two records start on one line")
            line = stream.line
            yield line, stream.value()
    stream.finish()
