"""The store: a file is written and checked here first, and named in the ledger second."""

import json
import os
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, get_args

from tidegate import digests
from tidegate.errors import TidegateError

Shelf = Literal["originals", "batches", "versions", "evidence", "projects"]
# A key without its suffix. Retention keeps a file for as long as this stands anywhere in the ledger.
KEY = re.compile(rf"(?:{'|'.join(get_args(Shelf))})/[0-9a-f]{{2}}/[0-9a-f]{{64}}")
# In place of a key, once retention has removed the file.
EXPIRED = "expired"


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
            # So that retention does not take it for an old orphan before it is named.
            with suppress(OSError):
                os.utime(target)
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
        if key == EXPIRED:
            raise TidegateError("Those rows have expired: retention removed them. See: tidegate history")
        path = self.root / key
        if not path.is_file():
            raise TidegateError(f"The stored file {path} is missing. Restore it from a backup of the store.")
        return path

    def paths(self, keys: Iterable[str]) -> list[Path]:
        return [self.path(key) for key in keys]

    def listing(self) -> Iterator[tuple[str, Path]]:
        """Yield every stored file with its key, and what killed writers have left. Other files are not its own."""
        for shelf in get_args(Shelf):
            for path in sorted((self.root / shelf).glob("??/*")):
                if KEY.match(key := path.relative_to(self.root).as_posix()) or path.suffix == ".partial":
                    yield key, path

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
