"""One machine's copies of stored files. The least recently used go when it is over its limit.

Whoever asks for a file gets a hard link of their own, so no other process can take it from under a query.
"""

import os
import shutil
import uuid
import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout


class Cache:
    def __init__(self, folder: Path, limit: int, generation: str) -> None:
        """What was kept under another `generation` is dropped: files have been removed from the store since."""
        self._limit, self._added = limit, 0
        self._kept, self._in_use = folder / "kept" / generation, folder / "in-use"
        self.derived = folder / "derived" / generation
        self._own = self._in_use / uuid.uuid4().hex
        lock = FileLock(f"{self._own}.lock", thread_local=False)
        lock.acquire()
        self._own.mkdir()
        self._kept.mkdir(parents=True, exist_ok=True)
        weakref.finalize(self, _leave, self._own, lock, self._kept, limit)
        for other in (*self._kept.parent.iterdir(), *self.derived.parent.glob("*")):
            if other.name != generation:
                shutil.rmtree(other, ignore_errors=True)
        self._remove_abandoned()

    def get(self, key: str, fetch: Callable[[Path], object]) -> Path:
        own, kept = self._own / _name(key), self._kept / _name(key)
        if own.exists():
            return own
        own.parent.mkdir(exist_ok=True)
        staged = self._own / f".{uuid.uuid4().hex}"
        try:
            try:
                os.utime(kept)
                _link(kept, staged)
            except FileNotFoundError:
                fetch(staged)
                if self._limit:
                    self._keep(staged, kept)
            staged.replace(own)
        finally:
            staged.unlink(missing_ok=True)
        return own

    def release(self, key: str) -> None:
        (self._own / _name(key)).unlink(missing_ok=True)

    def forget(self, keys: Iterable[str]) -> None:
        self._remove_abandoned()
        folders = [self._kept, *filter(Path.is_dir, self._in_use.iterdir())]
        for key in keys:
            for folder in folders:
                (folder / _name(key)).unlink(missing_ok=True)

    def _keep(self, file: Path, kept: Path) -> None:
        # Another process may have kept it first, or moved on to a later generation.
        with suppress(OSError):
            with file.open("r+b") as written:
                os.fsync(written.fileno())
            kept.parent.mkdir(exist_ok=True)
            os.link(file, kept)
        self._added += file.stat().st_size
        if self._added > self._limit // 10:
            self._added = 0
            _trim(self._kept, self._limit)

    def _remove_abandoned(self) -> None:
        for folder in filter(Path.is_dir, self._in_use.iterdir()):
            with suppress(Timeout), FileLock(f"{folder}.lock", timeout=0):
                _remove(folder)


def _name(key: str) -> str:
    """A file keeps its name, which is its hash, and its folder."""
    return f"{key.partition('/')[0]}/{key.rpartition('/')[2]}"


def _link(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        Path(f"{folder}.lock").unlink()


def _leave(own: Path, lock: BaseFileLock, kept: Path, limit: int) -> None:
    _remove(own)
    lock.release()
    _trim(kept, limit)


def _trim(folder: Path, limit: int) -> None:
    found = []
    for path in folder.glob("*/*"):
        with suppress(OSError):
            stat = path.stat()
            found.append((stat.st_mtime_ns, stat.st_size, path))
    total = 0
    for _, size, path in sorted(found, reverse=True):
        total += size
        if total > limit:
            with suppress(OSError):
                path.unlink()
