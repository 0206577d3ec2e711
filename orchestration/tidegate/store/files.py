"""The store: a file is written and checked here first, and named in the ledger second."""

import json
import os
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from tidegate import digests
from tidegate.errors import TidegateError

Shelf = Literal["originals", "batches", "versions", "evidence", "projects"]


@dataclass(frozen=True)
class Store:
    """A key is `shelf/ab/<sha256><suffix>`, so a file can always be checked against its own name."""

    root: Path

    @cached_property
    def _filesystem(self) -> Any:
        import fsspec

        return fsspec.filesystem("file", auto_mkdir=True)

    def put(self, shelf: Shelf, source: Path, suffix: str = "") -> str:
        """Keep a copy of a file that is no longer being written."""
        digest = digests.of_file(source)
        key = f"{shelf}/{digest[:2]}/{digest}{suffix}"
        target = self.root / key
        if target.exists() and digests.of_file(target) == digest:
            return key
        partial = target.with_name(f".{uuid.uuid4().hex}.partial")
        try:
            self._filesystem.put_file(str(source), str(partial))
            flush(partial)
            if digests.of_file(partial) != digest:
                raise TidegateError(f"What was written to {self.root} differs from {source.name}. Check the disk.")
            partial.replace(target)
            flush(target.parent)
        finally:
            partial.unlink(missing_ok=True)
        return key

    def put_json(self, shelf: Shelf, value: object) -> str:
        with TemporaryDirectory(prefix="tidegate-") as folder:
            path = Path(folder, "value.json")
            path.write_text(json.dumps(value, sort_keys=True))
            return self.put(shelf, path, ".json")

    def path(self, key: str) -> Path:
        """Return a local file with the key's content, to be read only."""
        path = self.root / key
        if not path.is_file():
            raise TidegateError(f"The stored file {path} is missing. Restore it from a backup of the store.")
        return path

    def paths(self, keys: Iterable[str]) -> list[Path]:
        return [self.path(key) for key in keys]

    def json(self, key: str) -> Any:
        return json.loads(self.path(key).read_bytes())


def flush(path: Path) -> None:
    """Make a file, or a folder's list of names, survive a power cut."""
    if os.name == "nt" and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
