"""Finds the events in files and folders: one object, an array, or one after another."""

import gzip
import json
import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

from tidegate.errors import TidegateError

_SUFFIXES = (".json", ".jsonl", ".ndjson")
_SPACE = re.compile(r"[\s\ufeff]*")


def files_in(paths: Sequence[Path]) -> list[Path]:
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


def values_in(content: bytes, name: str) -> Iterator[tuple[str, Any]]:
    """Yield each event with its place, for messages."""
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
