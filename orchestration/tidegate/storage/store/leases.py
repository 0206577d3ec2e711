"""Leases on a store in a folder. Each is a locked file, so it ends with its process, however that ends."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from tidegate import clock
from tidegate.errors import Refusal

STILL_IN_USE = (
    "A run or a command is still using the store, so no file was removed. Try again when it has ended, or raise "
    "governance.wait_seconds."
)
_FOLDER = ".leases"
_own: ContextVar[tuple[BaseFileLock, ...]] = ContextVar("leases", default=())


def _own_in(store: Path) -> BaseFileLock | None:
    return next((lock for lock in _own.get() if Path(lock.lock_file).parent == store / _FOLDER), None)


@contextmanager
def reading(store: Path) -> Iterator[None]:
    """No file that the ledger names from now on is removed meanwhile. It never waits, so `hold` can take one."""
    if _own_in(store):
        yield
        return
    path = store / _FOLDER / f"{uuid.uuid4().hex}.lease"
    lock, before = FileLock(path, thread_local=False), _own.get()
    # Someone who may only read the store goes without.
    with suppress(OSError):
        lock.acquire()
    _own.set((*before, lock))
    try:
        yield
    finally:
        _own.set(before)
        lock.release()
        with suppress(OSError):
            path.unlink()


@contextmanager
def building(store: Path) -> Iterator[None]:
    """The same for work that stores rows, or publishes stored ones. It waits for upkeep that is under way."""
    with reading(store):
        with _turn(store):
            pass
        yield


@contextmanager
def upkeep(store: Path, patience: float) -> Iterator[None]:
    """Keep builds and other upkeep out, once all who were using the store have left."""
    with _turn(store):
        wait_for_readers(store, patience)
        yield


@contextmanager
def _turn(store: Path) -> Iterator[None]:
    # Whoever has the turn may be waiting for this very lease.
    if own := _own_in(store):
        own.release()
    with FileLock(store / _FOLDER / "upkeep.lock"):
        if own:
            own.acquire()
        yield


def wait_for_readers(store: Path, patience: float) -> None:
    """Wait for the leases of this moment. Later ones know only what the ledger says now."""
    own, deadline = _own_in(store), clock.steady_seconds() + patience
    for path in (store / _FOLDER).glob("*.lease"):
        while not (own and str(path) == own.lock_file) and _is_held(path):
            if clock.steady_seconds() > deadline:
                raise Refusal(STILL_IN_USE)
            time.sleep(0.1)


def _is_held(path: Path) -> bool:
    try:
        with FileLock(path, timeout=0), suppress(OSError):
            path.unlink()
    except Timeout:
        return True
    return False
