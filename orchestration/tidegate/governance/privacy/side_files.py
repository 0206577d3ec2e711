"""Erases from what Tidegate keeps beside the ledger and the store: Dagster's storage, logs, caches, drills, pages."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from tidegate import scratch, sql
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.errors import Refusal, TidegateError
from tidegate.governance.privacy.requests import Task
from tidegate.pipeline.delivery.targets import targets_of
from tidegate.pipeline.delivery.writers.files import remove_abandoned
from tidegate.pipeline.intake.erased import files
from tidegate.pipeline.intake.erased.replacement import Editor, Swap
from tidegate.project.settings.settings_file import FILE_NAME, ProjectPaths
from tidegate.quality.rules import key_index
from tidegate.storage.context import Context
from tidegate.storage.records import revisions
from tidegate.storage.store.delta_store import UNPACKED

_SQLITE = b"SQLite format 3\0"
_LOCK_WAIT_SECONDS = 60


def drill_copies(home: ProjectPaths) -> list[Path]:
    folder = home.path(home.settings.drills.folder) if home.settings.drills.folder else home.state / "drills"
    made = [path.parent for path in folder.glob(f"*/{FILE_NAME}")]
    return [path for path in made if "is_copy: true" in (path / FILE_NAME).read_text(errors="replace")]


def own_dagster_home() -> Path | None:
    return Path(os.environ["DAGSTER_HOME"]).expanduser() if os.environ.get("DAGSTER_HOME") else None


def remove_scratch(home: ProjectPaths) -> list[Task]:
    """Remove what killed runs left, whatever today's engine. No run of this project is at work during an erasure."""
    # The second is from before `spark.folder` was set.
    places = {home.spark_scratch, home.state / home.spark_scratch.name}
    left = scratch.remove_abandoned(*places)
    for place in places:
        try:
            # Version 0.1 did not mark its folders as in use.
            left += [path for path in place.iterdir() if not path.name.startswith(scratch.PREFIX)]
        except OSError as error:
            if not isinstance(error, FileNotFoundError) or not place.parent.exists():
                left.append(place)
    text = "may hold rows of a killed run, and could not be removed. Delete it while no run is using it."
    return [Task(str(path), None, f"{path} {text}") for path in sorted(left)]


def erase_from(context: Context, space: LocalWorkspace, swap: Swap) -> None:
    home = context.home
    # A drill's copy is a whole project with links to the old files, and can be made again.
    for folder in drill_copies(home):
        shutil.rmtree(folder)
    key_index.forget_all(context.store)
    for target in targets_of(context):
        if left := remove_abandoned(target.path, 0):
            raise TidegateError(f"{left[0]} may hold erased rows, and cannot be removed. Check its permissions.")
    for entry in (home.cache / "projects").glob("*/*/"):
        # dbt's own formats cannot be edited. The entry that a run is using is a copy of today's files.
        in_use = context.dbt and context.dbt.folder == entry
        if not in_use and any(holds(space, path, swap) for path in files_below(entry)):
            shutil.rmtree(entry)
    for path in _written_files(context):
        context.progress(f"Searching {home.shown(path)}")
        if _is_database(path):
            _erase_from_database(path, swap)
            continue
        with space.tidied():
            if swapped := files.rewrite(space, path, Editor(swap)):
                staged = path.with_name(f".{path.name}.erased")
                shutil.copyfile(swapped, staged)
                shutil.copymode(path, staged)
                staged.replace(path)
    if isinstance(home.ledger, Path):
        with closing(sqlite3.connect(home.ledger, timeout=_LOCK_WAIT_SECONDS, isolation_level=None)) as database:
            _compact(database, home.ledger)


def _is_database(path: Path) -> bool:
    # Opening and closing one that this process is connected to would drop its locks.
    if Path(f"{path}-shm").exists():
        return True
    with path.open("rb") as file:
        return file.read(len(_SQLITE)) == _SQLITE


def holds(space: LocalWorkspace, path: Path, swap: Swap) -> bool:
    with space.tidied():
        return files.rewrite(space, path, Editor(swap)) is not None


def files_below(folder: Path, *skipped: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder, onerror=_unlisted):
        folders[:] = [name for name in folders if Path(parent, name) not in skipped]
        yield from (path for name in names if (path := Path(parent, name)).is_file() and not path.is_symlink())


def _unlisted(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        raise TidegateError(f"{error.filename} cannot be searched: {error.strerror}. Check its permissions.")


def _written_files(context: Context) -> Iterator[Path]:
    """The state folder is taken whole, so that whatever is put there later is covered."""
    home, site = context.home, context.home.settings.site
    folders = [home.state, *([home.path(site.logs.folder)] if site.logs.folder else [])]
    folders += [home.path(site.folder)] if (home.path(site.folder) / "index.html").exists() else []
    if dagster := own_dagster_home():
        folders += [dagster / name for name in ("history", "storage", "schedules", "logs")]
    delivered = {file for target in targets_of(context) for file in target.files}
    dealt_with = context.store.root, home.cache / "projects", home.cache / UNPACKED, home.spark_scratch
    # A folder that is also the project's holds the user's own files.
    for folder in (folder for folder in folders if not home.root.is_relative_to(folder)):
        for path in files_below(folder, *dealt_with):
            # A database's side files are dealt with through the database.
            if path != home.ledger and path not in delivered and not path.name.endswith(("-wal", "-shm", "-journal")):
                yield path
    with context.ledger.read() as tx:
        notices = [home.path(revision.notice) for revision in revisions.find(tx)]
    yield from filter(Path.is_file, notices)


def _erase_from_database(path: Path, swap: Swap) -> None:
    with closing(sqlite3.connect(path, timeout=_LOCK_WAIT_SECONDS, isolation_level=None)) as database:
        database.create_function("erased", 1, swap.text, deterministic=True)
        listing = "select t.name, c.name from sqlite_master t, pragma_table_info(t.name) c where t.type = 'table'"
        for table, column in ((sql.name(t), sql.name(c)) for t, c in database.execute(listing).fetchall()):
            changes = f"case when typeof({column}) = 'text' then erased({column}) != {column} end"
            database.execute(f"update or replace {table} set {column} = erased({column}) where {changes}")
        _compact(database, path)


def _compact(database: sqlite3.Connection, path: Path) -> None:
    """SQLite leaves old text in free pages and in its log."""
    try:
        database.execute("vacuum")
        busy = database.execute("pragma wal_checkpoint(truncate)").fetchone()[0]
    except sqlite3.OperationalError:
        busy = True
    if busy:
        raise Refusal(
            f"{path} is in use, or its disk is full, so old text may remain in it. Close the programs that read it."
        )
