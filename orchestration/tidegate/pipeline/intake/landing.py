"""Which files have landed, and which of them are new."""

import json
import os
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from shutil import copyfile

from tidegate import clock, digests, prose
from tidegate.engines.readers.source_access import feed_buckets
from tidegate.errors import TidegateError
from tidegate.open_files import has_writer
from tidegate.pipeline.intake.control_files import control_being_written, is_control_file
from tidegate.project.contracts.landing_paths import PathPattern
from tidegate.project.contracts.tables import Table
from tidegate.project.partitions import WHOLE, Grain, KeyRange
from tidegate.project.settings.cluster import is_on_s3
from tidegate.project.settings.settings_file import ProjectPaths
from tidegate.storage.context import Context
from tidegate.storage.records import batches
from tidegate.storage.store.buckets import Buckets, S3Object
from tidegate.storage.store.files import atomic_write

_CODE_SUFFIXES = (".sql", ".py", ".pyc", ".yml", ".yaml", ".md")
_UNFINISHED_SUFFIXES = (".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", "~")
_HIDDEN_FOLDERS = (".", "_temporary", "lost+found")
# A write this soon after the last one may leave a file's timestamps as they were.
_TIMESTAMP_GRAIN_SECONDS = 2
# A smaller file is read again sooner than its hash is noted.
_LARGE_BYTES = 2**20
_REMEMBERING = threading.Lock()


@dataclass(frozen=True)
class LandedFile:
    feed: str
    partition: str
    # Its path below the feed's landing folder.
    name: str
    # Or its URL on S3.
    path: Path | str
    # Changes whenever its content does.
    signature: str
    # Only for an object on S3.
    written_at: float = 0
    buckets: Buckets | None = None


@dataclass
class Arrivals:
    files: list[LandedFile] = field(default_factory=list)
    # Why files that were seen are not among them.
    notes: list[str] = field(default_factory=list)
    # Sources that could not be read at all.
    errors: list[str] = field(default_factory=list)
    # How many files were left because they may still be being written.
    unfinished: int = 0


def signature(path: Path) -> str:
    stat = path.stat()
    return f"{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}:{stat.st_ino}"


def size_in(signature: str) -> int:
    return int(signature.partition(":")[0])


def quiet_for(file: LandedFile) -> float:
    """Return the seconds since its last change. A copy can give a file any modification time."""
    return clock.machine_seconds() - (file.path.stat().st_ctime if isinstance(file.path, Path) else file.written_at)


def copy_landed(file: LandedFile, copy: Path) -> bool:
    """Return whether it was still as it had been found."""
    if isinstance(file.path, Path):
        copyfile(file.path, copy)
        return signature(file.path) == file.signature
    assert file.buckets
    try:
        file.buckets.download(file.path, copy)
    except FileNotFoundError:
        return False
    now = file.buckets.entry(file.path)
    return now is not None and now.signature == file.signature


def find_new(context: Context, wanted: dict[str, KeyRange], settle_seconds: float = 0) -> Arrivals:
    """Find the files that differ from the latest batch of their name and have lain still for `settle_seconds`."""
    arrivals = Arrivals()
    hashes = _HashCache(context.home)
    for name, keys in wanted.items():
        if context.project.tables[name].is_extracted:
            continue
        with context.ledger.read() as tx:
            latest = batches.latest_by_name(tx, name)
        try:
            landed = list(landed_files(context.home, context.project.tables[name], keys, arrivals.notes))
        except TidegateError as error:
            arrivals.errors.append(str(error))
            continue
        grain = context.project.tables[name].grain
        first = context.project.first_key(grain) if grain else WHOLE
        if before := [file for file in landed if file.partition < first and file.name not in latest]:
            arrivals.notes.append(_before_start(context, before))
        for file in (file for file in landed if file.partition >= first):
            try:
                quiet = quiet_for(file)
                if file.name in latest and hashes.matches(file, latest[file.name].sha256, quiet):
                    continue
            except OSError as error:
                arrivals.errors.append(cannot_open(context, file, error))
                continue
            if unfinished := _being_written(context, file):
                arrivals.notes.append(unfinished)
                arrivals.unfinished += 1
            elif 0 <= quiet < settle_seconds:
                arrivals.notes.append(f"{context.home.shown(file.path)} may still be being written, and was left.")
                arrivals.unfinished += 1
            else:
                arrivals.files.append(file)
    hashes.save()
    return arrivals


def _before_start(context: Context, files: list[LandedFile]) -> str:
    keys = [file.partition for file in files]
    return (
        f"Left {prose.count(len(files), 'file')} of {prose.subject(files[0].feed, prose.span(min(keys), max(keys)))}, "
        f"from before the project's start, {context.project.start}. To take those in, move `start` in tidegate.yaml."
    )


def _being_written(context: Context, file: LandedFile) -> str | None:
    """Asked after the file's signature was taken, so a writer that opens it later shows when it is copied."""
    home = context.home
    if isinstance(file.path, Path) and has_writer(file.path):
        return f"{home.shown(file.path)} is still open for writing, and was left. A run takes it in once it is closed."
    if control := control_being_written(home, context.project.tables[file.feed], file.partition, file.name):
        return f"{home.shown(file.path)} was left, because its control file {home.shown(control)} is open for writing."
    return None


def unfinished_seed(context: Context) -> str | None:
    """Say which seed or other data file of the dbt project may have been only partly written when it was loaded."""
    if context.dbt is None:
        return None
    home, loaded = context.home, context.dbt.code
    for copy in sorted(loaded.rglob("*")):
        path = home.path(home.settings.dbt_project) / copy.relative_to(loaded)
        if copy.suffix in _CODE_SUFFIXES or not path.is_file():
            continue
        if has_writer(path) or path.stat().st_size != copy.stat().st_size:
            return f"{home.shown(path)} is still being written, so nothing was built. Run again once it is closed."
    return None


def cannot_open(context: Context, file: LandedFile, error: OSError) -> str:
    return f"{context.home.shown(file.path)} cannot be opened ({error.strerror}), and was left. Check its permissions."


def landed_files(home: ProjectPaths, table: Table, keys: KeyRange, notes: list[str]) -> Iterator[LandedFile]:
    assert table.landing
    pattern = PathPattern(table.landing.path, table.grain or Grain.DAY)
    on_s3 = is_on_s3(pattern.folder)
    buckets = feed_buckets(home, table, pattern.path) if on_s3 else None
    objects = _objects_below(buckets, pattern) if buckets else {}
    folder = home.path(pattern.folder)

    def unlisted(error: OSError) -> None:
        said = f"The folder {home.shown(Path(error.filename))} cannot be listed ({error.strerror})"
        if isinstance(error, FileNotFoundError):
            return
        if Path(error.filename) == folder:
            raise TidegateError(f"{said}, so no file of {table.name} was taken in. Check its path and permissions.")
        # One below it may belong to somebody else.
        notes.append(f"{said}, so any file of {table.name} in it was left. Check its permissions.")

    for name in sorted(filter(pattern.matches, objects if on_s3 else _names_below(folder, pattern.depth, unlisted))):
        path: Path | str = objects[name].url if on_s3 else folder / name
        try:
            name.encode()
            partition = pattern.partition(name) if table.grain else WHOLE
            if partition not in keys or is_control_file(home, table, partition, path):
                continue
            if isinstance(path, Path):
                yield LandedFile(table.name, partition, name, path, signature(path))
            else:
                entry = objects[name]
                yield LandedFile(table.name, partition, name, path, entry.signature, entry.written_at, buckets)
        except UnicodeEncodeError:
            notes.append(f"The name {name!a} is not UTF-8 text, so the file was left. Rename it.")
        except ValueError:
            notes.append(f"{home.shown(path)} names no real {table.grain}, and was left. Rename it.")
        except FileNotFoundError:
            if Path(path).is_symlink():
                notes.append(f"{home.shown(path)} is a link to a file that is not there, and was left.")


def _names_below(folder: Path, depth: int | None, unlisted: Callable[[OSError], None]) -> Iterator[str]:
    for parent, folders, files in os.walk(folder, onerror=unlisted, followlinks=depth is not None):
        below = Path(parent).relative_to(folder)
        deeper = depth is None or len(below.parts) < depth
        folders[:] = [name for name in folders if deeper and not name.startswith(_HIDDEN_FOLDERS)]
        for name in files:
            if _is_finished(name):
                yield (below / name).as_posix()


def _objects_below(buckets: Buckets, pattern: PathPattern) -> dict[str, S3Object]:
    found = {}
    for entry in buckets.below(pattern.folder):
        *folders, last = (name := entry.url.removeprefix(pattern.folder)).split("/")
        if _is_finished(last) and not any(folder.startswith(_HIDDEN_FOLDERS) for folder in folders):
            found[name] = entry
    return found


def _is_finished(name: str) -> bool:
    return not name.startswith((".", "~$")) and not name.lower().endswith(_UNFINISHED_SUFFIXES)


def remember_hash(home: ProjectPaths, file: LandedFile, sha256: str, quiet_seconds: float) -> None:
    """Spare the next run from reading a file that was just taken in."""
    if size_in(file.signature) >= _LARGE_BYTES:
        with _REMEMBERING:
            hashes = _HashCache(home)
            hashes.add(file, sha256, quiet_seconds)
            hashes.save()


class _HashCache:
    """Spares each run from reading the whole history of landed files again. Losing it costs only time."""

    def __init__(self, home: ProjectPaths) -> None:
        self._path = home.cache / "landed.json"
        self._changed = False
        try:
            self._known: dict[str, list[str]] = json.loads(self._path.read_bytes())
        except (OSError, ValueError):
            self._known = {}

    def matches(self, file: LandedFile, sha256: str, quiet_seconds: float) -> bool:
        earlier, digest = self._known.get(str(file.path), ("", ""))
        if earlier == file.signature:
            return digest == sha256
        if digest == sha256 and size_in(earlier) != size_in(file.signature):
            return False
        digest = file.buckets.digest(str(file.path)) if file.buckets else digests.of_file(Path(file.path))
        self.add(file, digest, quiet_seconds)
        return digest == sha256

    def add(self, file: LandedFile, digest: str, quiet_seconds: float) -> None:
        if quiet_seconds > _TIMESTAMP_GRAIN_SECONDS:
            self._known[str(file.path)] = [file.signature, digest]
            self._changed = True

    def save(self) -> None:
        if self._changed:
            with atomic_write(self._path) as staged:
                staged.write_text(json.dumps(self._known))
