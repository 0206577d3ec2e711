"""The store on S3. The engine reads local copies of its files."""

import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import get_args

from tidegate import digests, scratch
from tidegate.errors import TidegateError
from tidegate.storage.store.buckets import Buckets
from tidegate.storage.store.cache import Cache
from tidegate.storage.store.files import (
    EXPIRED,
    KEY,
    DamagedFile,
    Store,
    StoredFile,
    StoreFolder,
    digest_in,
    repair_hint,
)

# A note that changes whenever files are removed, so that every machine empties its cache.
_GENERATION = ".generation"
_AT_ONCE = 8


@dataclass(frozen=True)
class RemoteStore(Store):
    """`root` is the cache."""

    url: str
    buckets: Buckets

    @cached_property
    def _cache(self) -> Cache:
        generation = digests.of(self.url, self.note(_GENERATION))[:16]
        return Cache(self.root, self.buckets.settings.cache_bytes, generation)

    @property
    def derived(self) -> Path:
        return self._cache.derived

    def place(self, key: str = "") -> str:
        return f"{self.url}/{key}".rstrip("/")

    def put(self, folder: StoreFolder, source: Path, suffix: str = "", *, series: str = "") -> str:
        key = super().put(folder, source, suffix)
        self._cache.get(key, lambda path: shutil.copyfile(source, path))
        return key

    def put_as(self, key: str, source: Path, *, series: str = "") -> None:
        url = self.place(key)
        if self.is_intact(key):
            # So that retention does not take it for an old orphan before it is named.
            with suppress(TidegateError):
                self.buckets.touch(url)
        else:
            self.buckets.upload(source, url)
            if not self.is_intact(key):
                raise TidegateError(f"What was written to {url} differs from {source.name}. Check the server.")

    def without_retries(self) -> Store:
        return replace(self, buckets=Buckets(self.buckets.settings.model_copy(update={"attempts": 1})))

    def has(self, key: str) -> bool:
        return self.buckets.entry(self.place(key)) is not None

    def is_intact(self, key: str) -> bool | None:
        try:
            return self.buckets.digest(self.place(key)) == digest_in(key)
        except FileNotFoundError:
            return None

    def file(self, key: str) -> Path:
        if key == EXPIRED:
            raise self.missing(key)

        def fetch(path: Path) -> None:
            try:
                self.buckets.download(self.place(key), path)
            except FileNotFoundError:
                raise self.missing(key) from None
            if digests.of_file(path) != digest_in(key):
                raise DamagedFile(f"The stored file {self.place(key)} has changed. {repair_hint()}")

        return self._cache.get(key, fetch)

    def files(self, keys: Iterable[str]) -> list[Path]:
        keys = list(keys)
        found = [self.file(key) for key in keys[:1]]
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            return [*found, *pool.map(self.file, keys[1:])]

    @contextmanager
    def borrowed(self, key: str) -> Iterator[Path | None]:
        with scratch.folder() as folder:
            path = Path(folder, key.rpartition("/")[2])
            with suppress(FileNotFoundError):
                self.buckets.download(self.place(key), path)
            yield path if path.exists() and digests.of_file(path) == digest_in(key) else None

    def listing(self) -> Iterator[StoredFile]:
        for folder in get_args(StoreFolder):
            for entry in self.buckets.below(f"{self.url}/{folder}/"):
                if KEY.match(key := entry.url.removeprefix(f"{self.url}/")):
                    yield StoredFile(key, entry.size, entry.written_at)

    def sizes(self, keys: Iterable[str]) -> dict[str, int]:
        return {each.key: each.size for each in self.listing()}

    def remove(self, keys: Sequence[str]) -> int:
        if not keys:
            return 0
        self._cache.forget(keys)
        # Before as well as after, in case this process is killed in between.
        self.write_note(_GENERATION, uuid.uuid4().bytes)
        self.buckets.remove([self.place(key) for key in keys])
        self.write_note(_GENERATION, uuid.uuid4().bytes)
        return 0

    def write(self, name: str, content: bytes) -> None:
        self.write_note(name, content)

    def note(self, name: str) -> bytes | None:
        return self.buckets.read(self.place(name))

    def notes(self, folder: str) -> list[str]:
        return [entry.url.rpartition("/")[2] for entry in self.buckets.below(f"{self.url}/{folder}/")]

    def write_note(self, name: str, content: bytes, *, only_if_new: bool = False) -> None:
        self.buckets.write(self.place(name), content, only_if_new=only_if_new)

    def remove_note(self, name: str) -> None:
        self.buckets.remove([self.place(name)])
