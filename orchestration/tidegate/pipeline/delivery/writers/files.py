"""Writes a target's file beside it, ready to be swapped in. A reader has the old file or the new one, whole."""

import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

from tidegate import clock, digests, sql
from tidegate.engines.errors import EngineError
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.near_files import NearFiles
from tidegate.errors import TidegateError
from tidegate.pipeline.delivery.rows import rows_for
from tidegate.pipeline.delivery.targets import LABELS_SUFFIX, DueContent, Target
from tidegate.pipeline.delivery.writers import duckdb_files, warehouse
from tidegate.pipeline.labels.snapshots import LABEL_COLUMNS, LABELS_TABLE
from tidegate.project.contracts.copies import Copy, CopyFormat
from tidegate.storage.context import Context
from tidegate.storage.store.files import Store, flush

_ABANDONED_AFTER_SECONDS = 24 * 3600


class Staged(Protocol):
    """What every writer gives."""

    @property
    def name(self) -> str: ...

    def swap(self, older: Sequence[str]) -> bool: ...


@dataclass(frozen=True)
class StagedFile:
    context: Context
    target: Target
    name: str
    # For a table in a database file: the state of the file whose other tables were carried over.
    made_from: object = None

    def swap(self, older: Sequence[str]) -> bool:
        """Delete what older claims staged, so that a slow one has nothing left to swap over this one."""
        for other in older:
            _discard(other)
        path = self.target.path
        if self.made_from is not None and self.made_from != _state_of(path):
            return False
        if self.target.copy is None:
            warehouse.keep_as_spare(self.context, path, Path(self.name))
        try:
            # A log left by someone who wrote to the old database would be replayed into the new one.
            Path(f"{path}.wal").unlink(missing_ok=True)
            for suffix, file in zip(("", LABELS_SUFFIX), self.target.files, strict=False):
                Path(self.name + suffix).replace(file)
        except FileNotFoundError:
            return False
        flush(path.parent)
        remove_abandoned(path, _ABANDONED_AFTER_SECONDS)
        return True


@contextmanager
def staged(context: Context, near: NearFiles, due: DueContent, *, anew: bool) -> Iterator[StagedFile]:
    target, copy, store = due.target, due.target.copy, context.store
    if target.path.is_dir():
        raise TidegateError("A folder is in its place. Move the folder, or give the copy another path.")
    target.path.parent.mkdir(parents=True, exist_ok=True)
    # The names of all this delivery's files start so.
    stem, made_from = target.path.with_name(f"{_prefix(target.path)}{uuid.uuid4().hex[:24]}"), None

    def written(write: Callable[[LocalWorkspace, Path], None]) -> Path:
        return near.run(partial(_attempt, write, stem), beside=stem)

    try:
        if copy is None:
            path = warehouse.write(context, due.snapshot, target.path, Path(f"{stem}.spare"), written, anew=anew)
        elif target.kind is CopyFormat.DUCKDB:
            # In this process, which has to keep other writers out of the old file until the swap.
            path, made_from = stem, _state_of(target.path)
            _write_table(near.local, rows_for(near.local, store, due.snapshot, copy, due.terms), due, copy, path)
            flush(path)
        else:
            path = written(partial(_write_file, store, due, copy))
        yield StagedFile(context, target, str(path), made_from)
    finally:
        for file in [each for each in stem.parent.iterdir() if each.name.startswith(stem.name)]:
            file.unlink(missing_ok=True)


def _attempt(write: Callable[[LocalWorkspace, Path], None], stem: Path, space: LocalWorkspace) -> Path:
    """Each has a file of its own, because one that was given up for lost may still be writing."""
    write(space, path := Path(f"{stem}{uuid.uuid4().hex[:8]}"))
    flush(path)
    return path


def _discard(name: str) -> None:
    for suffix in ("", LABELS_SUFFIX, ".wal"):
        Path(name + suffix).unlink(missing_ok=True)


def _write_file(store: Store, due: DueContent, copy: Copy, space: LocalWorkspace, path: Path) -> None:
    rows = rows_for(space, store, due.snapshot, copy, due.terms)
    about = {
        "copy": copy.name,
        "release": due.release,
        "labels": [dict(zip(LABEL_COLUMNS, row, strict=True)) for row in due.labels],
    }
    writing = f"copy (from {rows}) to {sql.text(str(path))}"
    if due.target.kind is CopyFormat.EXCEL:
        from tidegate.pipeline.delivery.writers.workbooks import write_workbook

        write_workbook(space, rows, due.labels, path)
    elif due.target.kind is CopyFormat.PARQUET:
        metadata = f"kv_metadata {{tidegate: {sql.text(json.dumps(about))}}}"
        space.run(f"{writing} (format parquet, use_tmp_file false, {metadata})")
    else:
        space.run(f"{writing} (format csv, header, compression none, use_tmp_file false)")
        # Two files cannot be swapped at once, so the labels say which rows they belong to.
        beside = Path(f"{path}{LABELS_SUFFIX}")
        beside.write_text(json.dumps({"sha256": digests.of_file(path), **about}, indent=2) + "\n")
        flush(beside)


def _write_table(space: LocalWorkspace, rows: str, due: DueContent, copy: Copy, path: Path) -> None:
    schema, name = ("main", *copy.address.table)[-2:]
    # Under the file's own name, by which its views may refer to its tables.
    database = due.target.path.name.partition(".")[0]
    database = space.new_name("fresh") if database.lower() in ("", "main", "memory", "temp", "system") else database
    if due.target.path.exists():
        _carry_over(space, due.target.path, path, database)
    else:
        duckdb_files.create(space, path, database, duckdb_files.WIDELY_READ)
    table, labels = sql.name(database, schema, name), sql.name(database, schema, LABELS_TABLE)
    columns = ", ".join(f"{sql.name(column)} {type}" for column, type in LABEL_COLUMNS.items())
    space.run(f"create schema if not exists {sql.name(database, schema)}")
    space.run(f"create table if not exists {labels} (table_name text, {columns})")
    space.run(f"create table if not exists {table} as from {rows} limit 0")
    ours = space.value(f"delete from {labels} where table_name = {sql.text(name)}")
    if not ours and space.rows(f"from {table} limit 1"):
        raise not_ours(name)
    space.run(f"create or replace table {table} as from {rows}")
    if values := [f"({sql.texts(map(str, (name, *row)))})" for row in due.labels]:
        space.run(f"insert into {labels} values {', '.join(values)}")
    space.run(f"detach {sql.name(database)}")


def not_ours(table: str) -> TidegateError:
    return TidegateError(
        f"The table {table} holds rows that Tidegate did not write, and was left. Empty it, or name another table."
    )


def _carry_over(space: LocalWorkspace, path: Path, staged: Path, database: str) -> None:
    earlier = space.new_name("earlier")
    try:
        space.run(f"attach {sql.text(str(path))} as {earlier} (type duckdb, read_only)")
    except EngineError as error:
        raise TidegateError(
            f"Its other tables cannot be read ({error}). Programs that keep it open must do so read-only."
        ) from None
    # Its owner's DuckDB has to go on opening it.
    is_ours = _holds_only_copies(space, earlier)
    storage_version = duckdb_files.WIDELY_READ if is_ours else duckdb_files.storage_version_of(space, earlier)
    duckdb_files.create(space, staged, database, storage_version)
    shutil.copymode(path, staged)
    space.run(f"copy from database {earlier} to {sql.name(database)}")
    # Staying attached keeps writers out until the swap, but Windows cannot replace an open file.
    if os.name == "nt":
        space.run(f"detach {earlier}")


def _holds_only_copies(space: LocalWorkspace, database: str) -> bool:
    """Whether it has labels, the tables that they name, and nothing else."""
    within = f"where database_name = {sql.text(database)}"
    for kind in ("views", "sequences", "indexes", "functions", "types"):
        is_builtin = "false" if kind in ("sequences", "indexes") else "internal"
        if space.rows(f"from duckdb_{kind}() {within} and not {is_builtin} limit 1"):
            return False
    tables = set(space.rows(f"select schema_name, table_name from duckdb_tables() {within}"))
    lists = {(schema, name) for schema, name in tables if name == LABELS_TABLE}
    named = {
        (schema, table)
        for schema, name in lists
        for (table,) in space.rows(f"select distinct table_name from {sql.name(database, schema, name)}")
    }
    return bool(lists) and tables <= lists | named


def _state_of(path: Path) -> object:
    stats = [file.stat() for file in (path, Path(f"{path}.wal")) if file.exists()]
    return [(stat.st_ino, stat.st_size, stat.st_mtime_ns) for stat in stats]


def _prefix(path: Path) -> str:
    return f".{path.name}.tidegate-"


def remove_abandoned(target: Path, after_seconds: float) -> list[Path]:
    """Return those that could not be removed."""
    stuck = []
    for path in target.parent.iterdir() if target.parent.is_dir() else ():
        try:
            left = path.name.startswith(_prefix(target))
            if left and clock.machine_seconds() - path.stat().st_mtime >= after_seconds:
                path.unlink()
        except OSError:
            stuck.append(path)
    return [path for path in stuck if path.exists()]
