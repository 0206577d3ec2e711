"""Turning a file's bytes into UTF-8."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.readers.gzip_files import CHUNK
from tidegate.engines.readers.results import UnreadableFile

# Look-alike code pages cannot be told apart by their bytes, so any other has to be named in the contract.
_UNASKED = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
# The first letter beyond ASCII is UTF-8, whole or cut off. Damaged further on, it would pass for Windows-1252.
_BEGINS_AS_UTF8 = re.compile(rb"[\1-\x7f]*+(?:[\xc2-\xdf]|[\xe0-\xf4](?:[\x80-\xbf]|\Z))(?:[\x80-\xbf]|\Z)")
_NO_TEXT = re.compile("[\0\udc80-\udcff]")
_REMEDY = (
    "If it is damaged or cut off, have it sent again. "
    "Otherwise, save it as UTF-8, or set the custom property encoding on the contract's schema object."
)


def as_utf8(workspace: LocalWorkspace, path: Path, name: str, stated: str | None) -> Path:
    """Return the file itself if it is sound UTF-8 text, or else a UTF-8 copy."""
    if not (encoding := encoding_of(path, stated)):
        return path
    copy, line = workspace.new_file(".txt"), 1
    try:
        with copy.open("wb") as out:
            for text in _chunks(path, encoding, "surrogateescape"):
                fault = _NO_TEXT.search(text)
                line += text.count("\n", 0, fault and fault.start())
                if fault:
                    raise UnreadableFile(f"{name} has a NUL or a byte that is not {encoding} on line {line}. {_REMEDY}")
                out.write(text.encode())
    except UnicodeError:
        raise UnreadableFile(f"{name} is not {encoding} text. {_REMEDY}") from None
    return copy


def encoding_of(path: Path, stated: str | None) -> str | None:
    """Return the encoding to read a file in, or None if it is sound UTF-8 as it is."""
    if stated and not codecs.lookup(stated).name.startswith("utf-8"):
        return stated
    with suppress(UnicodeError):
        if not any("\0" in text for text in _chunks(path, "utf-8", "strict")):
            return None
    from charset_normalizer import from_bytes

    with path.open("rb") as file:
        chunks = iter(lambda: file.read(CHUNK), b"")
        sample = next((chunk for chunk in chunks if b"\0" in chunk or not chunk.isascii()), b"")
    if stated or _BEGINS_AS_UTF8.match(sample):
        return "UTF-8"
    best = from_bytes(sample, cp_isolation=_UNASKED, preemptive_behaviour=False).best()
    return best.encoding if best else "UTF-8"


def _chunks(path: Path, encoding: str, errors: str) -> Iterator[str]:
    # A file in text mode takes three times as long.
    with path.open("rb") as file:
        yield from codecs.iterdecode(iter(lambda: file.read(CHUNK), b""), encoding, errors)
