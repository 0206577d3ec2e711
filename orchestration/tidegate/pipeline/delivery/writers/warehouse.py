"""Writes the next warehouse file. A large one is an earlier file, brought up to date where no reader can see it.

The file that a swap replaces is kept as the spare, for the swap after next. It is used only if nobody has it open and
nothing has changed it. Otherwise the current file is copied, and failing that all rows are written anew.
"""

import json
import os
import shutil
import signal
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from sqlalchemy import func, select

from tidegate import digests, sql
from tidegate.engines.errors import EngineError
from tidegate.engines.local import syntax
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.relations import in_partition
from tidegate.pipeline.delivery.writers import duckdb_files
from tidegate.pipeline.labels.snapshots import ReleaseSnapshot, create_lists, create_tables, rows_as_read
from tidegate.project.contracts.tables import VersionPolicy
from tidegate.project.contracts.types import as_native
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.schema.restatements import restatements
from tidegate.storage.ledger.types import ReleaseKind, Version
from tidegate.storage.store.files import Store

# A smaller file is written anew in about a second, which is not worth a second file.
_LARGE_BYTES = 16 << 20
_NOTES_KEPT = 8

# By partition: the stored file, and how many rows it has.
Parts = Mapping[str, list[object]]


@dataclass(frozen=True)
class _Contents:
    # Only a file with today's can be brought up to date.
    shape: str
    parts: Mapping[str, Parts]


@dataclass(frozen=True)
class _Earlier:
    path: Path
    state: os.stat_result
    held: _Contents
    # Otherwise it is the current file, and has to be copied.
    is_spare: bool = False


def _spare_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.spare")


def write(
    context: Context,
    snapshot: ReleaseSnapshot,
    current: Path,
    taken: Path,
    written: Callable[[Callable[[LocalWorkspace, Path], None]], Path],
    *,
    anew: bool,
) -> Path:
    """Return the new file, which `written` has filled, perhaps on another machine. The spare is moved to `taken`."""
    wanted = _Contents(_shape(context, snapshot), _parts(snapshot))
    earlier = None if anew else _take_spare(context, wanted, current, taken) or _as_noted(context, wanted, current)
    _spare_of(current).unlink(missing_ok=True)
    staged = written(partial(_fill, context.store, snapshot, wanted, earlier))
    if (state := staged.stat()).st_size >= _LARGE_BYTES:
        _note(context, state, wanted)
    return staged


def _fill(
    store: Store,
    snapshot: ReleaseSnapshot,
    wanted: _Contents,
    earlier: _Earlier | None,
    space: LocalWorkspace,
    staged: Path,
) -> None:
    if not (earlier and _bring(earlier, staged) and _updated(store, space, snapshot, earlier.held, wanted, staged)):
        staged.unlink(missing_ok=True)
        duckdb_files.create(space, staged, "fresh", _storage_version(snapshot))
        create_tables(space, store, snapshot, "table", "fresh")
        space.run("detach fresh")


def keep_as_spare(context: Context, current: Path, staged: Path) -> None:
    """Call this just before the swap."""
    with suppress(OSError):
        old, new = (_noted(context, path.stat()) for path in (current, staged))
        if old and new and old.shape == new.shape and not Path(f"{current}.wal").exists():
            _spare_of(current).unlink(missing_ok=True)
            _spare_of(current).hardlink_to(current)


def forget(context: Context, current: Path) -> bool:
    """Make the next file be written anew, and tell whether replaced rows may linger in the free space of this one."""
    _spare_of(current).unlink(missing_ok=True)
    shutil.rmtree(_notes(context), ignore_errors=True)
    return current.is_file() and current.stat().st_size >= _LARGE_BYTES


def _shape(context: Context, snapshot: ReleaseSnapshot) -> str:
    """Deleted rows stay in a file's free space. Once rows are taken back or restated for an incident, none may."""
    project, releases = snapshot.project, schema.releases
    taken_back = releases.c.kind.in_([ReleaseKind.ROLLBACK, ReleaseKind.WITHDRAWAL])
    with context.ledger.read() as tx:
        latest = [
            tx.scalar(select(func.max(releases.c.id)).where(taken_back)),
            tx.scalar(select(func.max(restatements.c.release)).where(restatements.c.incident.is_not(None))),
        ]
    tables = [
        (name, product.relation, product.table.partition_column, product.table.grain, product.table.policy)
        for name, product in project.products.items()
    ]
    columns = [[(c.name, c.type, c.native, c.dropped) for c in project.tables[name].columns] for name, *_ in tables]
    return digests.of(tables, columns, project.calendar.timezone, latest, syntax.VERSION, _storage_version(snapshot))


def _storage_version(snapshot: ReleaseSnapshot) -> str:
    return duckdb_files.storage_version_for(product.table for product in snapshot.project.products.values())


def part_of(snapshot: ReleaseSnapshot, version: Version) -> tuple[str | None, int]:
    """Return the file that readers get of a version, and its number of rows."""
    if snapshot.project.tables[version.product].policy is VersionPolicy.COMPENSATE and version.adjusted:
        return version.adjusted, version.adjusted_count or 0
    return version.rows, version.row_count


def _parts(snapshot: ReleaseSnapshot) -> dict[str, Parts]:
    return {
        name: {key: list(part_of(snapshot, entry.version)) for key, entry in snapshot.by_product.get(name, {}).items()}
        for name in snapshot.project.products
    }


def _updated(
    store: Store, space: LocalWorkspace, snapshot: ReleaseSnapshot, held: _Contents, wanted: _Contents, staged: Path
) -> bool:
    with suppress(EngineError):
        # Everything goes straight into the file, and nothing through a log.
        space.run(f"attach {sql.text(str(staged))} as fresh (type duckdb, recovery_mode no_wal_writes)")
        if all(_update(store, space, snapshot, name, held.parts[name], own) for name, own in wanted.parts.items()):
            create_lists(space, snapshot, "fresh")
            space.run("checkpoint fresh; detach fresh")
            return True
    space.run("detach database if exists fresh")
    return False


def _update(
    store: Store, space: LocalWorkspace, snapshot: ReleaseSnapshot, name: str, held: Parts, wanted: Parts
) -> bool:
    """Return False if a partition's rows cannot be told from the others', as when a waiver let undated ones through."""
    product, timezone = snapshot.project.products[name], snapshot.project.calendar.timezone
    table, target = product.table, sql.name("fresh", product.relation.schema, product.relation.identifier)
    stale = [key for key, part in held.items() if wanted.get(key) != part]
    if len(stale) == len(held):
        space.run(f"create or replace table {target} as from {snapshot.native_rows(store, name)}")
        return True
    for key in stale:
        if space.value(f"delete from {target} where {in_partition(table, key, timezone)}") != held[key][1]:
            return False
    if files := [str(part[0]) for key, part in wanted.items() if held.get(key) != part]:
        space.run(f"insert into {target} from {as_native(table, rows_as_read(table, store.paths(files)))}")
    return True


def _take_spare(context: Context, wanted: _Contents, current: Path, taken: Path) -> _Earlier | None:
    with suppress(OSError):
        # Under its new name, nobody else can take it or open it.
        _spare_of(current).replace(taken)
        if (noted := _as_noted(context, wanted, taken)) and noted.state.st_nlink == 1 and _is_unused(taken):
            return replace(noted, is_spare=True)
    taken.unlink(missing_ok=True)
    return None


def _as_noted(context: Context, wanted: _Contents, path: Path) -> _Earlier | None:
    with suppress(FileNotFoundError):
        if (held := _noted(context, state := path.stat())) and held.shape == wanted.shape:
            return _Earlier(path, state, held)
    return None


def _bring(earlier: _Earlier, staged: Path) -> bool:
    """Only one attempt gets the spare. A device has another number on each machine, so that is not compared."""
    with suppress(FileNotFoundError):
        if earlier.is_spare:
            earlier.path.replace(staged)
            return True
        with earlier.path.open("rb") as source, staged.open("wb") as copy:
            shutil.copyfileobj(source, copy, 8 << 20)
            return _version(os.fstat(source.fileno())) == _version(earlier.state)
    return False


def _is_unused(path: Path) -> bool:
    """Linux grants a write lease only on a file that no process has open, this one included."""
    if sys.platform != "linux":
        return False
    import fcntl

    with path.open("r+b") as file:
        # Whoever opened it in this instant would otherwise end this process with SIGIO.
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
    return True


def _notes(context: Context) -> Path:
    return context.home.cache / "warehouse"


def _version(state: os.stat_result) -> str:
    """It lasts through a rename, and not through a write."""
    return f"{state.st_ino}-{state.st_size}-{state.st_mtime_ns}"


def _signature(state: os.stat_result) -> str:
    return f"{state.st_dev}-{_version(state)}"


def _note(context: Context, state: os.stat_result, contents: _Contents) -> None:
    with suppress(OSError):
        (notes := _notes(context)).mkdir(parents=True, exist_ok=True)
        (notes / _signature(state)).write_text(json.dumps(vars(contents)))
        for old in sorted(notes.iterdir(), key=os.path.getmtime)[:-_NOTES_KEPT]:
            old.unlink()


def _noted(context: Context, state: os.stat_result) -> _Contents | None:
    try:
        return _Contents(**json.loads((_notes(context) / _signature(state)).read_bytes()))
    except (OSError, ValueError):
        return None
