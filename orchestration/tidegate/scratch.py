"""Temporary folders that may hold rows. One that a killed process left can be told from one in use, and removed.

Each has a locked file beside it, and a lock ends with its process, however that ends.
"""

import atexit
import os
import platform
import re
import shutil
import sys
import tempfile
import threading
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO

from tidegate import clock

PREFIX = "tidegate-scratch-"
_NAME = re.compile(rf"{PREFIX}[0-9a-f]{{8}}-[0-9a-f]{{16}}")
# Some shared file systems keep locks to each machine. So for other machines a lock's file is also touched.
_TOUCH_SECONDS, _QUIET_SECONDS = 30, 600


@contextmanager
def folder(within: Path | None = None) -> Iterator[Path]:
    """By default it is in the system's temporary folder."""
    path = (within or Path(tempfile.gettempdir())) / f"{_of_this_machine()}{os.urandom(8).hex()}"
    ended = threading.Event()

    def touch() -> None:
        while not ended.wait(_TOUCH_SECONDS):
            with suppress(OSError):
                os.utime(_lock_of(path))

    try:
        with _lock_of(path).open("xb") as lock:
            # On a file system without locks nobody else gets one either, so the folder stays.
            with suppress(OSError):
                _take(lock)
            path.mkdir(mode=0o700)
            threading.Thread(target=touch, daemon=True).start()
            try:
                yield path
            finally:
                ended.set()
                # What stays is removed by the next run.
                shutil.rmtree(path, ignore_errors=True)
    finally:
        _lock_of(path).unlink(missing_ok=True)


@cache
def until_exit(within: Path | None = None) -> Path:
    """Return this process's own folder there. It is for a program that lives as long as the process."""
    stack = ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(folder(within))


def remove_abandoned(*places: Path) -> list[Path]:
    """Remove the folders of ended processes from these places, and from the system's temporary folder.

    Return those that stay and are not known to be in use.
    """
    found = {path for place in (Path(tempfile.gettempdir()), *places) for path in place.glob(f"{PREFIX}*")}
    left = []
    for path in sorted(each for each in found if _NAME.fullmatch(each.name)):
        with suppress(OSError):
            if _is_in_use_or_remove(path):
                continue
        if path.exists():
            left.append(path)
    return left


def _is_in_use_or_remove(path: Path) -> bool:
    if sys.platform == "win32":
        return False
    is_own = path.lstat().st_uid == os.getuid()
    with _lock_of(path).open("ab" if is_own else "rb") as lock:
        try:
            _take(lock)
        except BlockingIOError:
            return True
        quiet_for = clock.machine_seconds() - os.fstat(lock.fileno()).st_mtime
        if is_own and (path.name.startswith(_of_this_machine()) or quiet_for > _QUIET_SECONDS):
            with suppress(FileNotFoundError):
                shutil.rmtree(path)
            _lock_of(path).unlink()
    return False


def _of_this_machine() -> str:
    return f"{PREFIX}{zlib.crc32(platform.node().encode()):08x}-"


def _lock_of(path: Path) -> Path:
    return path.with_suffix(".lock")


def _take(lock: BinaryIO) -> None:
    """Not by `filelock`, which takes as long to import as a small `check` takes to run."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
