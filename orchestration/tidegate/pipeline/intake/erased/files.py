"""Tells a file's format from its first bytes, as the readers do."""

import gzip
import json
import re
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from tidegate.engines.errors import BadData, FileError
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.readers.gzip_files import CHUNK, check_size
from tidegate.engines.readers.results import UnreadableFile
from tidegate.pipeline.intake.erased import archives, parquet_files, text_files
from tidegate.pipeline.intake.erased.replacement import Editor

_GZIP, _PARQUET, _ZIP = b"\x1f\x8b", b"PAR1\x15", b"PK\x03\x04"
# Old Excel, Zstandard, xz, bzip2 and PDF. Intake quarantines them unread.
_OPAQUE = (b"\xd0\xcf\x11\xe0", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"BZh91AY", b"%PDF-")
# openpyxl lets through whatever its parts raise.
_DAMAGED_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, SyntaxError, LookupError, ValueError, TypeError, RuntimeError)
_DAMAGED_PARQUET = (BadData, FileError, UnicodeDecodeError)


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(8)


def rewrite(space: LocalWorkspace, path: Path, editor: Editor) -> Path | None:
    """Return a new file in the same format, or None if nothing in it changes."""
    start = _start(path)
    if start.startswith(_GZIP):
        inner, whole = _unpacked(space, path)
        editor.searched &= whole
        if not (swapped := rewrite(space, inner, editor)):
            return None
        packed, target = gzip.compress(swapped.read_bytes(), mtime=0), space.new_file(".gz")
        # One that was cut off must not pass for whole afterwards.
        target.write_bytes(packed if whole else packed[:-8])
        return target
    if start.startswith(_PARQUET):
        with suppress(*_DAMAGED_PARQUET):
            return parquet_files.rewrite(space, path, editor)
    elif start.startswith(_ZIP):
        with suppress(UnreadableFile, *_DAMAGED_ZIP, *_DAMAGED_PARQUET):
            return archives.rewrite(space, path, editor)
    editor.searched &= not start.startswith((_PARQUET, _ZIP, *_OPAQUE))
    return text_files.rewrite(space, path, editor)


def text_of(space: LocalWorkspace, path: Path, editor: Editor) -> str:
    """Return text in which each value of the file stands whole."""
    start, text = _start(path), None
    if start.startswith(_GZIP):
        return text_of(space, _unpacked(space, path)[0], editor)
    with suppress(UnreadableFile, *_DAMAGED_PARQUET, *_DAMAGED_ZIP):
        if start.startswith(_PARQUET):
            text = parquet_files.text_of(space, path, editor)
        elif start.startswith(_ZIP):
            text = archives.text_of(path)
    text = text_files.decoded(path, editor.table)[0] if text is None else text
    escaped = re.findall(r'"(?:[^"\\\n]|\\["\\/nrt]|\\u[0-9a-fA-F]{4})*+"', text) if "\\" in text else []
    spelled_out = [json.loads(each, strict=False) for each in escaped if "\\" in each]
    unquoted, undoubled = unquote(text) if "%40" in text else "", text.replace('""', '"') if '""' in text else ""
    return "\n".join([text, *spelled_out, unquoted, undoubled])


def _unpacked(space: LocalWorkspace, path: Path) -> tuple[Path, bool]:
    """Return as much as can be unpacked, and whether that is all."""
    target = space.new_file(".unpacked")
    damaged = (EOFError, gzip.BadGzipFile, zlib.error, UnreadableFile)
    with target.open("wb") as out, suppress(*damaged), gzip.open(path) as file:
        while chunk := file.read1(CHUNK):
            check_size(out.tell() + len(chunk), path.stat().st_size, "the file")
            out.write(chunk)
        return target, True
    return target, False
