"""Rows that may be too many for memory."""

import pickle
import weakref
from collections.abc import Iterable, Iterator
from itertools import islice
from tempfile import SpooledTemporaryFile
from typing import Generic, TypeVar

Item = TypeVar("Item")
BATCH, _IN_MEMORY_BYTES = 1000, 8 << 20


def in_batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, BATCH)):
        yield batch


class Spool(Generic[Item]):
    """Takes all the items at once, so that an error comes before any is used. Many go to a file without a name."""

    def __init__(self, items: Iterable[Item]) -> None:
        self._file = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._count, self._starts = 0, list[int]()
        for batch in in_batches(items):
            self._count += len(batch)
            self._starts.append(self._file.tell())
            pickle.dump(batch, self._file)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Item]:
        for start in self._starts:
            self._file.seek(start)
            yield from pickle.load(self._file)
