"""Counting a text file's lines at the speed of its bytes.

DuckDB does not say on which line a row stood. Where it finds as many rows as there are lines, that is known anyway.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from tidegate.engines.readers import limits
from tidegate.engines.readers.gzip_files import CHUNK

_ALL_BUT_QUOTES_AND_ENDS = bytes(byte for byte in range(256) if byte not in b'"\n')
# Where quotes are many, this is quicker than `in`.
_SPACE_AND_QUOTE = re.compile(b' "')


@dataclass(frozen=True)
class Lines:
    total: int
    # Empty lines after the last text.
    trailing: int
    # Whether some line leaves a quote open, as one does when a value goes on in the next.
    open_quotes: bool
    # Whether a delimiter is ever followed by a space and a quote.
    spaced_quotes: bool


def _line_feeds(text: bytes) -> int:
    # Three times as quick as `count`.
    return len(text) - len(text.replace(b"\n", b""))


def count_lines(path: Path, delimiter: str | None = None) -> Lines:
    """Count line feeds, and given a delimiter, look at how quotes are used."""
    total, trailing, open_quotes, spaced_quotes, ended = 0, 0, False, False, True
    with path.open("rb") as file:
        while chunk := file.read(CHUNK):
            rest = file.readline(limits.ROW_BYTES)
            # Joining them is a copy, which most chunks of most files can do without.
            if b'"' not in rest and b'"' not in chunk and file.peek(1).strip():
                total += _line_feeds(chunk) + _line_feeds(rest)
                continue
            marks = chunk = chunk + rest
            if delimiter and b'"' in chunk:
                marks = chunk.translate(None, _ALL_BUT_QUOTES_AND_ENDS)
                open_quotes = open_quotes or any(len(quotes) % 2 for quotes in set(marks.split(b"\n")))
                if _SPACE_AND_QUOTE.search(chunk):
                    spaced_quotes = spaced_quotes or f'{delimiter} "'.encode() in chunk or b'\n "' in b"\n" + chunk
            total += _line_feeds(marks)
            ended = chunk.endswith(b"\n")
            tail = chunk[-4096:]
            trailing = max(0, tail[len(tail.rstrip(b"\r\n")) :].count(b"\n") - 1)
    return Lines(total + (not ended), trailing, open_quotes, spaced_quotes)
