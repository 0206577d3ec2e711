"""A store that keeps a file as a delta where it is much like the one before it in its series.

Keys stay what they are, so nothing above the store can tell. A delta is at `KEY.delta`, and its base is always a whole
file. A base can be removed like any other file: those that rest on it are first given another.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from tidegate import digests, scratch
from tidegate.grouping import grouped
from tidegate.storage.store import deltas
from tidegate.storage.store.cache import Cache
from tidegate.storage.store.deltas import Header
from tidegate.storage.store.files import (
    DELTA,
    DamagedFile,
    MissingFile,
    Store,
    StoredFile,
    StoreFolder,
    digest_in,
    key_for,
    repair_hint,
)

# A smaller file is not worth a delta, and a delta has to fit in memory.
_LARGE_BYTES, _LARGEST_DELTA = 64 << 10, 256 << 20
# In the cache folder.
UNPACKED = "unpacked"


class _Series(NamedTuple):
    """A note that only guides the next choice. Losing it costs one whole file."""

    last: str = ""
    # Since the last whole file, and with it.
    files: int = 0
    bytes: int = 0


class _Unpacked(type(Path())):  # type: ignore[misc]
    """It keeps its cache alive, which removes the file when it goes."""

    cache: Cache


@dataclass(frozen=True)
class DeltaStore(Store):
    whole: Store
    # Where deltas become files again, for as long as they are in use.
    unpacked: Path
    _caches: list[Cache] = field(default_factory=list, repr=False, compare=False)

    @staticmethod
    def over(whole: Store, unpacked: Path | None = None) -> "DeltaStore":
        return DeltaStore(whole.root, whole, unpacked or whole.root / ".unpacked")

    def put(self, folder: StoreFolder, source: Path, suffix: str = "", *, series: str = "") -> str:
        if not series or source.stat().st_size < _LARGE_BYTES:
            return self.whole.put(folder, source, suffix)
        self.put_as(key := key_for(folder, source, suffix), source, series=series)
        return key

    def put_as(self, key: str, source: Path, *, series: str = "") -> None:
        if not series or self.whole.has(key):
            return self.whole.put_as(key, source)
        if self.is_intact(key) and (delta := self._delta(key)):
            # So that retention does not take it for an old orphan before it is named.
            return self.whole.write(key + DELTA, delta)
        note, before = f".series/{digests.of(key.partition('/')[0], series)[:32]}", _Series()
        with suppress(ValueError, TypeError):
            before = _Series(*json.loads(self.note(note) or b""))
        base = header.base if (header := self._header(before.last)) else before.last
        # Deltas grow as the table leaves its base behind. Once one is above the average so far, a new base costs less.
        if size := base and self._put_delta(key, source, Header(base, series), before.bytes / before.files):
            after = _Series(key, before.files + 1, before.bytes + size)
        else:
            self.whole.put_as(key, source)
            after = _Series(key, 1, source.stat().st_size)
        return self.whole.write(note, json.dumps(after).encode())

    def _put_delta(self, key: str, source: Path, header: Header, most_bytes: float = _LARGEST_DELTA) -> int:
        """Return its size, or zero if the file has to be stored whole."""
        with self.whole.borrowed(header.base) as base:
            most_bytes = min(most_bytes, source.stat().st_size / 2, _LARGEST_DELTA)
            delta = base and deltas.encode(source, base, header, most_bytes)
            if not base or not delta or deltas.decode(delta, base) != digest_in(key):
                return 0
        self.whole.write(key + DELTA, delta)
        return len(delta) if self._delta(key) == delta else 0

    def _delta(self, key: str) -> bytes | None:
        return self.whole.note(key + DELTA)

    def _header(self, key: str) -> Header | None:
        return deltas.header_of(self._delta(key) or b"") if key and not self.whole.has(key) else None

    def file(self, key: str) -> Path:
        # Twice, since the removal of its base may have changed its form in this very moment.
        with suppress(MissingFile, DamagedFile):
            return self._file(key)
        return self._file(key)

    def _file(self, key: str) -> Path:
        def unpack(to: Path) -> None:
            if (delta := self._delta(key)) is None:
                raise self.missing(key)
            header = deltas.header_of(delta)
            with suppress(MissingFile, DamagedFile, FileNotFoundError):
                if header and deltas.decode(delta, self.whole.file(header.base), to) == digest_in(key):
                    return
            raise DamagedFile(
                f"The stored file {self.place(key + DELTA)} has changed, or the file that it is a difference from is "
                f"missing or has changed. {repair_hint()}"
            )

        try:
            return self.whole.file(key)
        except MissingFile:
            if not self.whole.has(key + DELTA):
                raise
        found = _Unpacked(self._cache.get(key, unpack))
        found.cache = self._cache
        return found

    @property
    def _cache(self) -> Cache:
        if not self._caches:
            self._caches.append(Cache(self.unpacked, 0, "none"))
        return self._caches[0]

    def files(self, keys: Iterable[str]) -> list[Path]:
        keys = list(keys)
        # On S3 that fetches several at once.
        with suppress(MissingFile):
            return self.whole.files(keys)
        return super().files(keys)

    def done_with(self, key: str) -> None:
        if self._caches:
            self._cache.release(key)

    def has(self, key: str) -> bool:
        return self.whole.has(key) or self.whole.has(key + DELTA)

    def is_intact(self, key: str) -> bool | None:
        return intact if (intact := self.whole.is_intact(key)) is not None else self._unpacks(key)

    def _unpacks(self, key: str, to: Path | None = None) -> bool | None:
        if (delta := self._delta(key)) is None:
            return None
        if not (header := deltas.header_of(delta)):
            return False
        with self.whole.borrowed(header.base) as base:
            return base is not None and deltas.decode(delta, base, to) == digest_in(key)

    @contextmanager
    def borrowed(self, key: str) -> Iterator[Path | None]:
        with self.whole.borrowed(key) as path:
            if path:
                yield path
                return
        with scratch.folder() as folder:
            path = Path(folder, key.rpartition("/")[2])
            yield path if self._unpacks(key, path) else None

    def place_whole(self, key: str) -> Path | str:
        if self._header(key):
            self.whole.put_as(key, self.file(key))
        return self.place(key)

    def listing(self) -> Iterator[StoredFile]:
        for key, forms in grouped(self.whole.listing(), lambda each: each.key.removesuffix(DELTA)).items():
            size, written_at = sum(each.size for each in forms), max(each.written_at for each in forms)
            yield StoredFile(key, size, written_at, is_delta=all(each.key != key for each in forms))

    def sizes(self, keys: Iterable[str]) -> dict[str, int]:
        found = self.whole.sizes(name for key in keys for name in (key, key + DELTA))
        forms = grouped(found, lambda name: name.removesuffix(DELTA))
        return {key: sum(found[name] for name in names) for key, names in forms.items()}

    def series(self) -> dict[str, str]:
        headers = self._headers(self.listing())
        return {key: header.series for each, header in headers for key in (each.key, header.base)}

    def _headers(self, files: Iterable[StoredFile]) -> list[tuple[StoredFile, Header]]:
        """The newest first."""
        own = sorted((each for each in files if each.is_delta), key=lambda each: -each.written_at)
        return [(each, header) for each in own if (header := deltas.header_of(self._delta(each.key) or b""))]

    def remove(self, keys: Sequence[str]) -> int:
        if not (gone := set(keys)):
            return 0
        staying = self._headers(each for each in self.listing() if each.key not in gone)
        resting = grouped((pair for pair in staying if pair[1].base in gone), lambda pair: pair[1].base)
        added = sum(self._rebase(own) for own in resting.values())
        if self.unpacked.exists():
            self._cache.forget(keys)
        # Deltas first, so that a kill leaves none without its base.
        self.whole.remove([*(key + DELTA for key in keys), *keys])
        return added

    def _rebase(self, files: Sequence[tuple[StoredFile, Header]]) -> int:
        """The newest becomes the base, as retention will want it last. One that is damaged already stays so."""
        base, added = "", 0
        for each, header in files:
            with suppress(DamagedFile):
                path = self.file(each.key)
                if not (size := base and self._put_delta(each.key, path, Header(base, header.series))):
                    self.whole.put_as(each.key, path)
                    self.whole.remove([each.key + DELTA])
                    base, size = each.key, path.stat().st_size
                added += size - each.size
                self.done_with(each.key)
        return added

    def without_retries(self) -> Store:
        return replace(self, whole=self.whole.without_retries())

    @property
    def derived(self) -> Path | None:
        return self.whole.derived

    def place(self, key: str = "") -> Path | str:
        return self.whole.place(key)

    def write(self, name: str, content: bytes) -> None:
        self.whole.write(name, content)

    def note(self, name: str) -> bytes | None:
        return self.whole.note(name)

    def notes(self, folder: str) -> list[str]:
        return self.whole.notes(folder)

    def write_note(self, name: str, content: bytes, *, only_if_new: bool = False) -> None:
        self.whole.write_note(name, content, only_if_new=only_if_new)

    def remove_note(self, name: str) -> None:
        self.whole.remove_note(name)
