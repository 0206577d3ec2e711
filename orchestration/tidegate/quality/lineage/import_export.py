"""Takes other people's events in, in any order and any number of times, and gives every event back."""

import gzip
import json
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn

from sqlalchemy import Connection, select

from tidegate import digests, scratch
from tidegate.errors import TidegateError
from tidegate.quality.lineage.imported_events import BadEvent, ImportedEvent, parse_event
from tidegate.quality.lineage.index import index
from tidegate.storage.context import Context
from tidegate.storage.ledger.rows import add_all
from tidegate.storage.ledger.schema import lineage

# Small enough that a `hold` never waits long behind one transaction.
_CHUNK = 1000
_events = lineage.events
_SUFFIXES = (".json", ".jsonl", ".ndjson")
_SPACE = re.compile(r"[\s\ufeff]*")


@dataclass(frozen=True)
class Imported:
    new: int
    known: int


def checked(content: bytes, name: str, zone: tzinfo | None = None) -> Iterator[tuple[Any, ImportedEvent]]:
    for place, value in _values_in(content, name):
        try:
            yield value, parse_event(value, zone)
        except BadEvent as bad:
            raise TidegateError(f"{place}: the event {bad}. Nothing was imported; correct it and try again.") from None


def import_files(context: Context, paths: Sequence[Path], zone: tzinfo | None = None) -> Imported:
    """Every file is checked before any is imported."""
    files = _files_in(paths)
    # A pipe can be read only once.
    piped = {file: file.read_bytes() for file in files if not file.is_file()}

    def every_event(doing: str) -> Iterator[tuple[Any, ImportedEvent]]:
        for file in files:
            context.progress(f"{doing} {file}")
            yield from checked(piped[file] if file in piped else file.read_bytes(), str(file), zone)

    if not sum(1 for _ in every_event("Checking")):
        raise TidegateError(f"There is no event in {', '.join(map(str, paths))}. Name a file of OpenLineage events.")
    return take_in(context, every_event("Importing"))


def take_in(context: Context, events: Iterable[tuple[Any, ImportedEvent]]) -> Imported:
    remaining, seen, new = iter(events), 0, 0
    while chunk := list(islice(remaining, _CHUNK)):
        seen += len(chunk)
        new += _take_chunk(context, {digests.of(value): (value, event) for value, event in chunk})
    return Imported(new, seen - new)


def _take_chunk(context: Context, events: dict[str, tuple[Any, ImportedEvent]]) -> int:
    with context.ledger.read() as tx:
        lines = {digest: line for line, digest in enumerate(_unknown(tx, list(events)))}
    if not lines:
        return 0
    with scratch.folder() as folder:
        path = Path(folder, "events.jsonl")
        path.write_text("".join(json.dumps(events[digest][0]) + "\n" for digest in lines))
        file = context.store.put("originals", path, ".jsonl")
    with context.ledger.write() as tx:
        new = _unknown(tx, list(lines))
        add_all(tx, _events, [{"digest": d, "at": events[d][1].at, "file": file, "line": lines[d]} for d in new])
        index(tx, [events[digest][1] for digest in new])
    return len(new)


def _unknown(tx: Connection, wanted: list[str]) -> list[str]:
    known: set[str] = set(tx.scalars(select(_events.c.digest).where(_events.c.digest.in_(wanted))))
    return [digest for digest in wanted if digest not in known]


def export(context: Context) -> Iterator[str]:
    """Yield each event as one line of JSON, in the order in which they were recorded."""
    lines_of = lru_cache(2)(lambda file: context.store.path(file).read_text().splitlines())
    last = 0
    while True:
        with context.ledger.read() as tx:
            rows = tx.execute(select(_events).where(_events.c.id > last).order_by(_events.c.id).limit(_CHUNK)).all()
        if not rows:
            return
        yield from (row.body or lines_of(row.file)[row.line] for row in rows)
        last = rows[-1].id


def _files_in(paths: Sequence[Path]) -> list[Path]:
    files = []
    for path in paths:
        if not path.is_dir():
            files.append(path)
            continue
        named = (file for file in sorted(path.rglob("[!.]*")) if file.is_file())
        if not (found := [file for file in named if file.name.lower().removesuffix(".gz").endswith(_SUFFIXES)]):
            raise TidegateError(f"{path} holds no {', '.join(_SUFFIXES)} file. Name the files themselves.")
        files += found
    return files


def _values_in(content: bytes, name: str) -> Iterator[tuple[str, Any]]:
    """Yield each event with its place, for messages. There may be one object, an array, or one after another."""
    try:
        content = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
        text = content.decode(json.detect_encoding(content))
    except (OSError, EOFError, zlib.error, UnicodeError):
        raise TidegateError(f"{name} is not Unicode text, plain or gzipped. Save it as UTF-8.") from None
    decoder, start, end, line = json.JSONDecoder(parse_constant=_no_number), 0, 0, 1
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        line += text.count("\n", start, space.end())
        start = space.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise TidegateError(f"{name}:{error.lineno} is not JSON: {error.msg}. Correct that line.") from None
        except (ValueError, RecursionError):
            raise TidegateError(f"{name}:{line} has a number or a depth that JSON cannot hold. Correct it.") from None
        if isinstance(value, list):
            yield from ((f"{name}:{line}, item {number}", item) for number, item in enumerate(value, 1))
        else:
            yield f"{name}:{line}", value


def _no_number(word: str) -> NoReturn:
    raise ValueError(word)
