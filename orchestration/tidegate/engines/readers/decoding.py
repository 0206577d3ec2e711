"""Turning a file's bytes into UTF-8."""

import codecs
import shutil
from pathlib import Path

from tidegate.engines.readers.gzip_files import CHUNK
from tidegate.engines.readers.results import UnreadableFile
from tidegate.engines.workspace import Workspace

# Look-alike code pages cannot be told apart by their bytes, so any other has to be named in the contract.
_UNASKED = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_REMEDY = (
    "If it is damaged or cut off, have it sent again. "
    "Otherwise, save it as UTF-8, or set the custom property encoding on the contract's schema object."
)


def as_utf8(scratch: Workspace, path: Path, name: str, encoding: str | None) -> Path:
    """Return the file itself if it is sound UTF-8 text, or else a UTF-8 copy."""
    if encoding is None or codecs.lookup(encoding).name.startswith("utf-8"):
        fault = _first_fault(path)
        if fault is None:
            return path
        sample, line = fault
        encoding = None if encoding else _detect(sample)
        if encoding is None:
            raise UnreadableFile(f"{name} has a NUL or a byte that is not UTF-8 on line {line}. {_REMEDY}")
    copy = scratch.new_file(".txt")
    try:
        with path.open(encoding=encoding, newline="") as text, copy.open("w", encoding="utf-8", newline="") as out:
            shutil.copyfileobj(text, out, CHUNK)
    except UnicodeError:
        raise UnreadableFile(f"{name} is not {encoding} text. {_REMEDY}") from None
    if fault := _first_fault(copy):
        raise UnreadableFile(f"{name} holds a NUL on line {fault[1]}. {_REMEDY}")
    return copy


def encoding_of(path: Path, stated: str | None) -> str | None:
    """Return the encoding in which the file is read, or None for UTF-8 and for a file that fits no other."""
    if stated:
        return None if codecs.lookup(stated).name.startswith("utf-8") else stated
    fault = _first_fault(path)
    return _detect(fault[0]) if fault else None


def _first_fault(path: Path) -> tuple[bytes, int] | None:
    """Find the first byte that UTF-8 text cannot hold. Return a sample to judge the encoding by, and its line."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    is_utf8 = False
    with path.open("rb") as file:
        while True:
            chunk = file.read(CHUNK)
            at = chunk.find(b"\0")
            try:
                if not chunk.isascii() or decoder.getstate()[0]:
                    is_utf8 |= not decoder.decode(chunk, final=not chunk).isascii()
            except UnicodeDecodeError as error:
                at, chunk = error.start, error.object
                is_utf8 |= b"\0" not in chunk and not chunk[:at].isascii()
                is_utf8 |= error.reason == "unexpected end of data"
            if at >= 0:
                break
            if not chunk:
                return None
        offset = file.tell() - len(chunk) + at
        file.seek(0)
        line = 1 + sum(file.read(min(CHUNK, offset - start)).count(b"\n") for start in range(0, offset, CHUNK))
    # Damaged UTF-8 would pass for Windows-1252, with every accent garbled.
    return b"" if is_utf8 and b"\0" not in chunk[:64] else chunk, line


def _detect(sample: bytes) -> str | None:
    from charset_normalizer import from_bytes

    best = from_bytes(sample, cp_isolation=_UNASKED, preemptive_behaviour=False).best() if sample else None
    return best.encoding if best else None
