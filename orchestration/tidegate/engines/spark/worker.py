"""What a Python process on an executor does with a task, and how tasks and their outcomes travel."""

import io
import os
import pickle
import traceback
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import duckdb
from pyspark import TaskContext
from pyspark.cloudpickle import Pickler

from tidegate.engines.errors import EngineError
from tidegate.engines.local.workspace import open_workspace
from tidegate.errors import TidegateError
from tidegate.storage.store.buckets import Buckets
from tidegate.storage.store.files import Store

# A machine runs a task on each core. The limit gives way to work that cannot spill.
_MEGABYTES_PER_CORE = 1000
# By path, a file's size and time, which are the same from every machine that mounts it.
FileStates = Mapping[str, tuple[int, int]]


@dataclass(frozen=True)
class Parcel:
    """A pickled value, with the files that it names."""

    content: bytes
    files: FileStates

    def opened(self) -> Any:
        return pickle.loads(self.content)


@dataclass(frozen=True)
class Outcome:
    made: Any = None
    error: Exception | None = None
    # A file that is not the same here as on the driver, so that nothing was done.
    unseen: str | None = None


class _Packer(Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, stores: dict[Path, Store]) -> None:
        super().__init__(file)
        self.files: dict[str, tuple[int, int]] = {}
        self.stores = stores

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Path):
            if state := state_of(value):
                self.files[str(value)] = state
            # A path may hold on to a cache of this process.
            return value.__reduce__() if getattr(value, "listed", None) else (Path, (str(value),))
        if isinstance(value, Store | Buckets):
            if isinstance(value, Store):
                self.stores[value.root] = value
            # Without their connections and locks.
            public = {each.name: getattr(value, each.name) for each in fields(value) if not each.name.startswith("_")}
            return partial(type(value), **public), ()
        if isinstance(value, TidegateError | EngineError):
            # Their constructors take other arguments than `args`.
            return Exception.__new__, (type(value), *value.args), vars(value)
        return super().reducer_override(value)


def packed(value: object, stores: dict[Path, Store] | None = None) -> Parcel:
    """Each store in it is added to `stores`, under its folder."""
    packer = _Packer(content := io.BytesIO(), {} if stores is None else stores)
    packer.dump(value)
    return Parcel(content.getvalue(), packer.files)


def state_of(path: Path) -> tuple[int, int] | None:
    """Return None unless it is a file that this process can read."""
    with suppress(OSError):
        if path.is_file() and os.access(path, os.R_OK):
            return (stat := path.stat()).st_size, stat.st_mtime_ns
    return None


@cache
def versions() -> str:
    return f"Tidegate {version('tidegate')} and DuckDB {duckdb.__version__}"


def perform(wanted: str, work: Parcel, marks: Parcel, scratch: Path, item: Parcel) -> bytes:
    """An error is returned, because Spark would try the task again, and then give only its text."""
    if versions() != wanted:
        return packed(Outcome(error=TidegateError(f"one has {versions()}, and not {wanted}"))).content
    for path, state in {**work.files, **marks.files, **item.files}.items():
        if state_of(Path(path)) != state:
            return packed(Outcome(unseen=path)).content
    cores = task.cpus() if (task := TaskContext.get()) else 1
    # Inside the driver's folder, so that a killed task leaves no rows anywhere else.
    with open_workspace(within=scratch, sparing=True) as space:
        space.run(f"set threads = {cores}; set memory_limit = '{cores * _MEGABYTES_PER_CORE}MB'")
        try:
            for store, mark in marks.opened():
                if store.note(mark.name) is None:
                    raise TidegateError(f"{store.place()} is another place for them")
            outcome = Outcome(work.opened()(space, item.opened()))
        except Exception as error:
            error.add_note(f"On an executor:\n{traceback.format_exc()}")
            outcome = Outcome(error=error)
        # Or the database would not be used again.
        with suppress(EngineError):
            space.run("reset threads")
    return packed(outcome).content
