"""Swaps cells in CSV, JSON and any other text. Every other byte stays, even in a file that is broken."""

import csv
import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.readers.decoding import encoding_of
from tidegate.engines.readers.headers import find_layout
from tidegate.engines.readers.results import UnreadableFile
from tidegate.pipeline.intake.erased.replacement import Editor
from tidegate.project.contracts.tables import Table

_STARTS_AS_JSON = re.compile(r'\ufeff?\s*(\{|\[\s*[{\]"\[])')
_JSON_PART = re.compile(r'"(?:[^"\\]|\\.)*+"|[{}\[\]:,]|[^\s{}\[\]:,"]+')
_HEAD_CHARACTERS = 2**20 + 1

# Where a part of the text starts and ends, and what takes its place.
Edit = tuple[int, int, str]


def decoded(path: Path, table: Table | None) -> tuple[str, str]:
    """Return the text, and the encoding that gives the same bytes again."""
    content, encoding = path.read_bytes(), encoding_of(path, table.dialect.encoding if table else None) or "utf-8"
    try:
        return content.decode(encoding, "surrogateescape"), encoding
    except UnicodeError:
        return content.decode("latin-1"), "latin-1"


def rewrite(space: LocalWorkspace, path: Path, editor: Editor) -> Path | None:
    text, encoding = decoded(path, editor.table)
    if not editor.may_change(text):
        return None
    edits = _json_edits(text, editor) if _STARTS_AS_JSON.match(text) else _delimited_edits(space, text, editor)
    parts, done = [], 0
    for start, end, new in sorted(edits):
        parts += [text[done:start], new]
        done = end
    # Titles, headers, and whatever follows a fault belong to no row.
    swapped = editor.swap.text("".join([*parts, text[done:]]))
    if swapped == text:
        return None
    target = space.new_file(".swapped")
    target.write_bytes(swapped.encode(encoding, "surrogateescape"))
    return target


def _delimited_edits(space: LocalWorkspace, text: str, editor: Editor) -> Iterator[Edit]:
    if not (table := editor.table):
        return
    head = space.new_file(".head")
    head.write_bytes(text[:_HEAD_CHARACTERS].encode(errors="replace"))
    with suppress(UnreadableFile, csv.Error):
        usual = "\t" if table.landing and table.landing.format == "tsv" else ","
        delimiter, header = find_layout(head, table, "the file", usual)
        lines = io.StringIO(text, newline="")
        for _ in range(header.last_line):
            lines.readline()
        end, separator = lines.tell(), re.escape(delimiter)
        cell = re.compile(rf'( *")(?:[^"]|"")*+("?[^{separator}\r\n]*)|[^{separator}\r\n]*')
        for _ in csv.reader(iter(lines.readline, ""), delimiter=delimiter, skipinitialspace=delimiter != " "):
            start, end = end, lines.tell()
            if editor.may_change(text[start:end]):
                found = list(_cells(text, start, end, cell, delimiter))
                values = [text[c.end(1) : c.start(2)].replace('""', '"') if c[1] else c[0] for c in found]
                for position, new in editor.row(header.titles, values).items():
                    old = found[position]
                    yield (old.end(1), old.start(2), new.replace('"', '""')) if old[1] else (*old.span(), new)


def _cells(text: str, start: int, end: int, cell: re.Pattern[str], delimiter: str) -> Iterator[re.Match[str]]:
    while found := cell.match(text, start, end):
        yield found
        if not text.startswith(delimiter, found.end(), end):
            return
        start = found.end() + 1


@dataclass
class _Container:
    # It lies inside a record's column, so its keys are no columns.
    nested: bool
    is_object: bool = False
    key: str = ""
    members: list[tuple[str, re.Match[str]]] = field(default_factory=list)


def _json_edits(text: str, editor: Editor) -> Iterator[Edit]:
    stack, is_value = [_Container(nested=False)], False
    for part in _JSON_PART.finditer(text):
        inner = stack[-1]
        if part[0] in "{[":
            stack.append(_Container(inner.nested or bool(editor.column(inner.key)), part[0] == "{"))
        elif part[0] in "}]":
            yield from _member_edits(text, stack.pop(), editor) if stack[1:] else ()
        elif part[0] not in ",:" and inner.is_object and not is_value:
            inner.key = _value(part[0]) or ""
        elif part[0] not in ",:":
            inner.members.append(("" if inner.nested else inner.key, part))
        is_value = part[0] == ":"
    for cut_off in stack:
        yield from _member_edits(text, cut_off, editor)


def _member_edits(text: str, container: _Container, editor: Editor) -> Iterator[Edit]:
    members = container.members
    if members and editor.may_change(text[members[0][1].start() : members[-1][1].end()]):
        for position, new in editor.row([key for key, _ in members], [_value(part[0]) for _, part in members]).items():
            part = members[position][1]
            yield *part.span(), new if new.isdigit() and part[0][0] != '"' else json.dumps(new)


def _value(written: str) -> str | None:
    if written.startswith('"'):
        with suppress(ValueError):
            return str(json.loads(written, strict=False))
    return None if written == "null" else written
