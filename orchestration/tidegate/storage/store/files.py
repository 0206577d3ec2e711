"""The store: a file is written and checked here first, and named in the ledger second."""

import json
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args

from tidegate import digests, scratch
from tidegate.errors import TidegateError
from tidegate.file_parts import PartList
from tidegate.next_action import NextAction

StoreFolder = Literal["originals", "batches", "versions", "evidence", "projects"]
# A key without its suffix. Retention keeps a file for as long as this stands anywhere in the ledger.
KEY = re.compile(rf"(?:{'|'.join(get_args(StoreFolder))})/[0-9a-f]{{2}}/[0-9a-f]{{64}}")
# In place of a key, once retention has removed the file.
EXPIRED = "expired"
# After a key: that file, as its difference from another.
DELTA = ".delta"
# The suffix of a list of Parquet files, which together are the rows of a batch, a version or a result.
PARTS = ".parts.json"


class DamagedFile(TidegateError):
    pass


class MissingFile(TidegateError):
    pass


def repair_hint() -> str:
    return f"To rebuild the file from what is kept: {NextAction('state repair')}"


@dataclass(frozen=True)
class StoredFile:
    key: str
    size: int
    # In the machine's own seconds.
    written_at: float
    is_delta: bool = False


def key_for(folder: StoreFolder, file: Path, suffix: str) -> str:
    digest = digests.of_file(file)
    return f"{folder}/{digest[:2]}/{digest}{suffix}"


def digest_in(key: str) -> str:
    return key.rpartition("/")[2][:64]


@dataclass(frozen=True)
class Store:
    """A key is `folder/ab/<sha256><suffix>`, so a file can always be checked against its own name.

    Beside the files it keeps a few notes, which do change, under names that start with a dot.
    """

    root: Path
    # For what this machine works out from the files, and can work out again.
    cache: Path | None = field(default=None, kw_only=True)

    @property
    def derived(self) -> Path | None:
        return self.cache

    def place(self, key: str = "") -> Path | str:
        """Return where a file really is, for people: a path or a URL."""
        return self.root / key

    def place_whole(self, key: str) -> Path | str:
        """The same, for someone who is going to open the file. If it is kept as a delta, it is stored whole first."""
        return self.place(key)

    def put(self, folder: StoreFolder, source: Path, suffix: str = "", *, series: str = "") -> str:
        """Keep a copy of a file that is no longer being written. The files of one `series` tend to be much alike."""
        self.put_as(key := key_for(folder, source, suffix), source)
        return key

    def put_as(self, key: str, source: Path, *, series: str = "") -> None:
        target, digest = self.root / key, digest_in(key)
        if target.exists() and digests.of_file(target) == digest:
            # So that retention does not take it for an old orphan before it is named.
            with suppress(OSError):
                os.utime(target)
            return
        with atomic_write(target) as partial:
            shutil.copyfile(source, partial)
            flush(partial)
            if digests.of_file(partial) != digest:
                raise TidegateError(f"What was written to {self.root} differs from {source.name}. Check the disk.")
        flush(target.parent)

    def write(self, name: str, content: bytes) -> None:
        """Write what is not named by its own hash. Unlike a note, whoever may read the stored files may read it."""
        with atomic_write(self.root / name) as partial:
            partial.write_bytes(content)
            flush(partial)
        flush(partial.parent)

    def series(self) -> dict[str, str]:
        """Return the series of each delta and each base, for whoever stores those files anew."""
        return {}

    def put_json(self, store_folder: StoreFolder, value: object, suffix: str = ".json") -> str:
        with scratch.folder() as folder:
            path = Path(folder, "value.json")
            path.write_text(json.dumps(value, sort_keys=True))
            return self.put(store_folder, path, suffix)

    def put_parts(self, folder: StoreFolder, parts: Sequence[tuple[str, int]]) -> str:
        """Return one key for stored Parquet files, each given with its exact number of rows. There must be some."""
        assert parts
        return self.put_json(folder, [{"key": key, "rows": rows} for key, rows in parts], PARTS)

    def parts(self, key: str) -> list[tuple[str, int]]:
        """Return what `put_parts` was given, or nothing for the key of a plain file."""
        if not key.endswith(PARTS):
            return []
        if digests.of_file(path := self.file(key)) != digest_in(key):
            raise DamagedFile(f"The stored file {self.place(key)} has changed. {repair_hint()}")
        return [(each["key"], each["rows"]) for each in json.loads(path.read_bytes())]

    def with_parts(self, key: str) -> list[str]:
        """Return the key, and those of its parts as far as they can be told."""
        with suppress(MissingFile, DamagedFile):
            return [key, *(part for part, _ in self.parts(key))]
        return [key]

    def path(self, key: str) -> Path:
        """Return a local file with the key's content, to be read only. A list brings its parts along."""
        return self._with_files(key, self.file(key))

    def paths(self, keys: Iterable[str]) -> list[Path]:
        keys = list(keys)
        return list(map(self._with_files, keys, self.files(keys)))

    def _with_files(self, key: str, path: Path) -> Path:
        if not (parts := self.parts(key)):
            return path
        return PartList.of(path, zip(self.files(part for part, _ in parts), (rows for _, rows in parts), strict=True))

    def file(self, key: str) -> Path:
        """The same as `path`, but for that one file alone."""
        path = self.root / key
        if not path.is_file():
            raise self.missing(key)
        return path

    def files(self, keys: Iterable[str]) -> list[Path]:
        return [self.file(key) for key in keys]

    def done_with(self, key: str) -> None:
        """Give up the room that `path` took for a delta."""

    def missing(self, key: str) -> TidegateError:
        if key == EXPIRED:
            return TidegateError(f"Those rows have expired: retention removed them. See: {NextAction('history')}")
        return MissingFile(f"The stored file {self.place(key)} is missing. {repair_hint()}")

    def without_retries(self) -> "Store":
        """For a question that can go unanswered, and must not keep `hold` waiting."""
        return self

    def has(self, key: str) -> bool:
        return (self.root / key).is_file()

    def is_intact(self, key: str) -> bool | None:
        """Check the file itself against its name, never a cached copy. None means that it is missing."""
        path = self.root / key
        return digests.of_file(path) == digest_in(key) if path.is_file() else None

    def is_whole(self, key: str) -> bool:
        """Tell that the file is there and intact, and so is each of its parts."""
        return all(map(self.is_intact, self.with_parts(key)))

    def is_unchanged(self, key: str) -> bool:
        """The same, but a file that is missing raises an error."""
        for each in self.with_parts(key):
            if (intact := self.is_intact(each)) is None:
                raise self.missing(each)
            if not intact:
                return False
        return True

    @contextmanager
    def borrowed(self, key: str) -> Iterator[Path | None]:
        """Give a local file for a moment, or None unless it is intact. Going through a whole store fills no disk."""
        yield self.root / key if self.is_intact(key) else None

    def listing(self) -> Iterator[StoredFile]:
        """Yield every stored file, and what killed writers have left. Other files are not its own."""
        for folder in get_args(StoreFolder):
            # `glob` passes over a folder that it may not list, and what the files there name would look like orphans.
            folders = (self.root / folder).iterdir() if (self.root / folder).is_dir() else ()
            for path in sorted(p for each in folders if len(each.name) == 2 and each.is_dir() for p in each.iterdir()):
                if KEY.match(key := path.relative_to(self.root).as_posix()) or path.suffix == ".partial":
                    with suppress(FileNotFoundError):
                        yield StoredFile(key, (stat := path.stat()).st_size, stat.st_mtime)

    def sizes(self, keys: Iterable[str]) -> dict[str, int]:
        """Return the bytes of at least these files, as far as they are there."""
        found = {}
        for key in keys:
            with suppress(FileNotFoundError):
                found[key] = Path(self.root, key).stat().st_size
        return found

    def remove(self, keys: Sequence[str]) -> int:
        """Return by how many bytes other files had to grow, because they were deltas of these."""
        for key in keys:
            (self.root / key).unlink(missing_ok=True)
        return 0

    def json(self, key: str) -> Any:
        return json.loads(self.path(key).read_bytes())

    def note(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return (self.root / name).read_bytes() if (self.root / name).is_file() else None
        return None

    def notes(self, folder: str) -> list[str]:
        try:
            return sorted(path.name for path in (self.root / folder).iterdir())
        except FileNotFoundError:
            return []

    def write_note(self, name: str, content: bytes, *, only_if_new: bool = False) -> None:
        path = self.root / name
        if only_if_new and self.note(name):
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        staged = path.with_name(f"{path.name}.{uuid.uuid4().hex}.partial")
        try:
            staged.touch(0o640)
            staged.write_bytes(content)
            flush(staged)
            staged.replace(path)
        finally:
            staged.unlink(missing_ok=True)
        flush(path.parent)

    def remove_note(self, name: str) -> None:
        (self.root / name).unlink(missing_ok=True)


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a file to write, which takes the place of `path` once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def flush(path: Path) -> None:
    """Make a file, or a folder's list of names, survive a power cut."""
    if os.name == "nt" and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
