"""Turning a file's bytes into UTF-8."""

import codecs
import shutil
from pathlib import Path

from tidegate.engine.database import Scratch
from tidegate.readers.reading import UnreadableFile
from tidegate.readers.unpacking import CHUNK

# Look-alike code pages cannot be told apart by their bytes, so any other has to be named in the contract.
_UNASKED = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_REMEDY = "Save it as UTF-8, or set the custom property encoding on the contract's schema object."


def as_utf8(scratch: Scratch, path: Path, name: str, encoding: str | None) -> Path:
    """Return the file itself if it is UTF-8, or else a UTF-8 copy."""
    encoding = codecs.lookup(encoding or _detect(path, name)).name
    try:
        if encoding in ("utf-8", "utf-8-sig"):
            return path
        copy = scratch.new_file(".txt")
        with path.open(encoding=encoding, newline="") as text, copy.open("w", encoding="utf-8", newline="") as out:
            shutil.copyfileobj(text, out, CHUNK)
    except UnicodeError as error:
        raise UnreadableFile(f"{name} is not valid {encoding} ({error}). {_REMEDY}") from None
    return copy


def _detect(path: Path, name: str) -> str:
    return "utf-8"
