"""Stored rows that lie in several Parquet files. The path of their list stands wherever that of one file would."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple


class FilePart(NamedTuple):
    path: Path
    # Which of the given paths it belongs to, and how many rows of that come before it.
    place: int
    offset: int


class PartList(type(Path())):  # type: ignore[misc]
    """The list's own path, which knows each part's path and number of rows."""

    listed: tuple[tuple[Path, int], ...] = ()

    @staticmethod
    def of(path: Path | str, listed: Iterable[tuple[Path, int]]) -> Path:
        made = PartList(path)
        made.listed = tuple(listed)
        return made

    def __reduce__(self) -> tuple[object, ...]:
        return PartList.of, (str(self), self.listed)


def parts_of(paths: Iterable[Path]) -> Iterator[FilePart]:
    """Yield the files to read, in order. A plain file is its own only part."""
    for place, path in enumerate(paths):
        offset = 0
        for file, rows in getattr(path, "listed", None) or [(path, 0)]:
            yield FilePart(file, place, offset)
            offset += rows


def files_in(paths: Iterable[Path]) -> list[Path]:
    return [part.path for part in parts_of(paths)]
