"""Gzipped files."""

import gzip
import zlib
from pathlib import Path

from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.readers import limits
from tidegate.engines.readers.results import UnreadableFile

CHUNK = 2**20


def unpacked(workspace: LocalWorkspace, path: Path, name: str) -> Path:
    """Unpack into the scratch folder. Unlike DuckDB's reader, this checks the length and checksum at the end."""
    target, packed_size = workspace.new_file(".unpacked"), path.stat().st_size
    try:
        with gzip.open(path) as packed, target.open("wb") as out:
            while chunk := packed.read(CHUNK):
                check_size(out.tell() + len(chunk), packed_size, name)
                out.write(chunk)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise UnreadableFile(f"{name} is a cut-off or damaged gzip file ({error}). Have it sent again.") from None
    return target


def check_size(size: int, packed_size: int, name: str) -> None:
    allowed = min(limits.UNPACKED_BYTES, max(limits.HARMLESS_BYTES, packed_size * limits.UNPACKED_RATIO))
    if size > allowed:
        raise UnreadableFile(
            f"{name} unpacks to more than {allowed // 2**20:,} MiB, the limit for a file of its size. "
            "Send it as smaller files, or as uncompressed CSV."
        )
