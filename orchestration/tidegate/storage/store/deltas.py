"""A file as its difference from another, its base: Zstandard frames that each have a stretch of the base as a prefix.

A delta holds nothing but its own file's bytes, so it tells nothing more of a base that has been removed.
"""

import hashlib
import io
import json
import struct
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from backports import zstd

# A frame covers so much of the file, and looks so far to either side in the base. That bounds the memory.
_FRAME_BYTES, _REACH_BYTES = 32 << 20, 16 << 20
# Before each frame: where its prefix starts in the base, the prefix's length, and the frame's.
_LENGTHS = struct.Struct("<3Q")


class Header(NamedTuple):
    base: str
    series: str


def header_of(delta: bytes) -> Header | None:
    try:
        return Header(**json.loads(io.BytesIO(delta).readline()))
    except (ValueError, TypeError):
        return None


def encode(file: Path, base: Path, header: Header, most_bytes: float) -> bytes | None:
    """Return None if it would take more than `most_bytes`."""
    delta, option = bytearray(f"{json.dumps(header._asdict())}\n".encode()), zstd.CompressionParameter
    with file.open("rb") as source, base.open("rb") as earlier:
        while block := source.read(_FRAME_BYTES):
            start = earlier.seek(max(source.tell() - len(block) - _REACH_BYTES, 0))
            prefix = earlier.read(_FRAME_BYTES + 2 * _REACH_BYTES)
            window = max((len(prefix) + len(block)).bit_length(), 10)
            options: dict[int, int] = {option.window_log: window, option.enable_long_distance_matching: 1}
            frame = zstd.compress(block, options=options, zstd_dict=_as_prefix(prefix))
            delta += _LENGTHS.pack(start, len(prefix), len(frame)) + frame
            if len(delta) > most_bytes:
                return None
    return bytes(delta)


def decode(delta: bytes, base: Path, to: Path | None = None) -> str | None:
    """Return the SHA-256 of the file that it gives, or None if it gives none."""
    digest = hashlib.sha256()
    try:
        with to.open("wb") if to else nullcontext() as sink:
            for frame, prefix in _frames(delta, base):
                digest.update(block := zstd.decompress(frame, zstd_dict=_as_prefix(prefix)))
                if sink:
                    sink.write(block)
    except (zstd.ZstdError, struct.error, ValueError):
        return None
    return digest.hexdigest()


def _frames(delta: bytes, base: Path) -> Iterator[tuple[bytes, bytes]]:
    place = delta.index(b"\n") + 1
    with base.open("rb") as earlier:
        size = earlier.seek(0, io.SEEK_END)
        while place < len(delta):
            start, length, own = _LENGTHS.unpack_from(delta, place)
            place += _LENGTHS.size + own
            earlier.seek(min(start, size))
            yield delta[place - own : place], earlier.read(min(length, size))


def _as_prefix(content: bytes) -> Any:
    # Zstandard takes no shorter one.
    return zstd.ZstdDict(content, is_raw=True).as_prefix if len(content) >= 8 else None
