"""Delivers to an Iceberg table: each change of its rows is one snapshot, made in one commit.

The table is loaded before the delivery claims it, and a commit stands only on that state. So a slow delivery cannot
land on a newer one.

Each partition has files of its own. Their names end with a mark, which is a fingerprint of its rows and columns, so a
snapshot keeps the files whose mark is still due.
"""

import json
import re
import shutil
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pyiceberg import types
from pyiceberg.catalog import load_catalog
from pyiceberg.exceptions import CommitFailedException, NoSuchTableError, ValidationException
from pyiceberg.io.pyarrow import parquet_file_to_data_file
from pyiceberg.schema import Schema

from tidegate import digests, sql
from tidegate.engines.errors import EngineError
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.near_files import NearFiles
from tidegate.engines.readers.databases.locations import without_password
from tidegate.errors import TidegateError, suggest
from tidegate.grouping import grouped
from tidegate.pipeline.delivery.rows import rows_for
from tidegate.pipeline.delivery.targets import DueContent, missing_copy
from tidegate.pipeline.delivery.writers.files import not_ours
from tidegate.pipeline.delivery.writers.row_groups import GroupedRows, group_rows
from tidegate.project.contracts.copies import Copy
from tidegate.project.settings.settings_file import ProjectPaths
from tidegate.storage.context import Context

_CONTENT, _ROWS, _RELEASE = "tidegate.content", "tidegate.rows", "tidegate.release"
# pyiceberg would otherwise apply a commit that came too late on top of the newer one.
_NO_RETRIES = {"commit.retry.num-retries": "0"}
_MARKED = re.compile(r"-rows-([0-9a-f]{32})\.parquet$")
_AT_ONCE = 8
# Gives the rows that are due, in a workspace.
_Rows = Callable[[LocalWorkspace], str]
_TYPES = {
    "BOOLEAN": types.BooleanType,
    "INTEGER": types.IntegerType,
    "BIGINT": types.LongType,
    "FLOAT": types.FloatType,
    "DOUBLE": types.DoubleType,
    "DATE": types.DateType,
    "TIMESTAMP": types.TimestampType,
    "TIMESTAMP WITH TIME ZONE": types.TimestamptzType,
    "VARCHAR": types.StringType,
}


def _written_as(duckdb_type: str) -> tuple[str, Any]:
    """Return a DuckDB type and its Iceberg twin. Spark reads no TIME, so that becomes text like the rest."""
    if decimal := re.fullmatch(r"DECIMAL\((\d+),(\d+)\)", duckdb_type):
        return duckdb_type, types.DecimalType(int(decimal[1]), int(decimal[2]))
    own = "INTEGER" if duckdb_type in ("TINYINT", "SMALLINT") else duckdb_type if duckdb_type in _TYPES else "VARCHAR"
    return own, _TYPES[own]()


@contextmanager
def _catalog(home: ProjectPaths, copy: Copy) -> Iterator[Any]:
    settings, name = home.settings, copy.address.location.removeprefix("iceberg://")
    if name not in settings.catalogs:
        raise TidegateError(f"`catalogs` in tidegate.yaml has no {name}. {suggest(name, settings.catalogs)}")
    # Without a region, Arrow would ask Amazon for the bucket's, even when the server is another.
    region = settings.s3.region or (settings.s3.endpoint and "us-east-1")
    shared = {key: value for key, value in (("s3.endpoint", settings.s3.endpoint), ("s3.region", region)) if value}
    try:
        with load_catalog(name, **shared | settings.catalogs[name]) as catalog:
            yield catalog
    except (TidegateError, EngineError):
        raise
    except Exception as error:
        # Each kind of catalog has errors of its own, and no common class.
        said = without_password(str(error).partition("\n")[0]).rstrip(".") or type(error).__name__
        raise TidegateError(f"The catalog {name} cannot be used: {said}. Check `catalogs.{name}`.") from error


@dataclass(frozen=True)
class StagedSnapshot:
    transaction: Any
    io: Any
    written: Sequence[str]
    name: str

    def swap(self, older: Sequence[str]) -> bool:
        try:
            self.transaction.commit_transaction()
        except (CommitFailedException, ValidationException):
            for location in self.written:
                self.io.delete(location)
            return False
        return True


@contextmanager
def staged(context: Context, near: NearFiles, due: DueContent, forced: bool) -> Iterator[StagedSnapshot]:
    copy = due.target.copy
    assert copy
    store = context.store
    rows: _Rows = partial(rows_for, store=store, snapshot=due.snapshot, copy=copy, terms=due.terms)
    # Each task has a workspace of its own.
    rows = rows if near.is_elsewhere else cache(rows)
    columns = {name: _written_as(kind) for name, kind in near.run(lambda space: space.columns(rows(space))).items()}
    with _catalog(context.home, copy) as catalog:
        table = _table(catalog, copy.address.table, columns)
        transaction, last, written = table.transaction(), table.current_snapshot(), list[str]()
        # A new label on the same rows needs no snapshot. Consents choose rows too, and are not in that fingerprint.
        if forced or not last or last.summary[_ROWS] != due.rows or due.terms.consents:
            _reshape(transaction, {column: kind for column, (_, kind) in columns.items()})
            schema = transaction.table_metadata.schema()
            wanted = near.run(lambda space: group_rows(space, store, rows(space), due))
            fields = sorted((field.field_id, field.name) for field in schema.fields)
            marks = {key: digests.of(group.digest, fields)[:32] for key, group in wanted.groups.items()}
            tasks = list(table.scan().plan_files())
            kept = set() if forced else _intact(table.io, tasks, {marks[k]: g.rows for k, g in wanted.groups.items()})
            stale = [task.file for task in tasks if _mark_of(task) not in kept]
            missing = {key: mark for key, mark in marks.items() if mark not in kept}
            if stale or missing or not last:
                about = {_RELEASE: str(due.snapshot.release), _ROWS: due.rows}
                with transaction.update_snapshot(snapshot_properties=about).overwrite() as snapshot:
                    for file in stale:
                        snapshot.delete_data_file(file)
                    write = partial(_write_files, rows, wanted, missing, columns, schema)
                    for file in _added(near, table, transaction.table_metadata, write) if missing else ():
                        written.append(file.file_path)
                        snapshot.append_data_file(file)
        labels = {row[1]: {"label": row[2], "reason": row[3]} for row in due.labels if row[2] != "good"}
        told = {_CONTENT: due.content, _RELEASE: str(due.snapshot.release), "tidegate.labels": json.dumps(labels)}
        yield StagedSnapshot(transaction.set_properties(told), table.io, written, uuid.uuid4().hex)


def _table(catalog: Any, identifier: tuple[str, ...], columns: dict[str, tuple[str, Any]]) -> Any:
    try:
        table = catalog.load_table(identifier)
    except NoSuchTableError:
        fields = [types.NestedField(n, name, kind) for n, (name, (_, kind)) in enumerate(columns.items(), 1)]
        catalog.create_namespace_if_not_exists(identifier[:-1])
        table = catalog.create_table_if_not_exists(identifier, Schema(*fields), properties=_NO_RETRIES)
    if _CONTENT not in table.properties and list(table.scan().plan_files()):
        raise not_ours(".".join(identifier))
    if not table.spec().is_unpartitioned():
        raise TidegateError(f"The table {'.'.join(identifier)} is partitioned. Name a new table.")
    if not _NO_RETRIES.items() <= table.properties.items():
        table.transaction().set_properties(_NO_RETRIES).commit_transaction()
    return table


def _reshape(transaction: Any, wanted: dict[str, Any]) -> None:
    """New columns change every mark, so all rows are written anew, and a retyped column can be dropped and added."""
    have = {field.name: field.field_type for field in transaction.table_metadata.schema().fields}
    if dropped := [name for name, kind in have.items() if wanted.get(name) != kind]:
        with transaction.update_schema() as change:
            for name in dropped:
                change.delete_column((name,))
    if added := [name for name, kind in wanted.items() if have.get(name) != kind]:
        with transaction.update_schema() as change:
            for name in added:
                change.add_column((name,), wanted[name])


def _mark_of(task: Any) -> str | None:
    found = _MARKED.search(task.file.file_path)
    return found[1] if found else None


def _intact(io: Any, tasks: Sequence[Any], wanted: Mapping[str, int]) -> set[str]:
    """Return the marks whose files have all their rows. `wanted` says how many each should have."""

    def rows_in(task: Any) -> int:
        with suppress(FileNotFoundError):
            if not task.delete_files and len(io.new_input(task.file.file_path)) == task.file.file_size_in_bytes:
                return int(task.file.record_count)
        return 0

    own = [task for task in tasks if _mark_of(task) in wanted]
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        counts = grouped(zip(own, pool.map(rows_in, own), strict=True), lambda each: _mark_of(each[0]))
    rows = {mark: [count for _, count in counts.get(mark, ())] for mark in wanted}
    return {mark for mark, each in rows.items() if all(each) and sum(each) == wanted[mark]}


def _write_files(
    due: _Rows,
    groups: GroupedRows,
    marks: Mapping[str, str],
    columns: dict[str, tuple[str, Any]],
    schema: Any,
    space: LocalWorkspace,
) -> list[Path]:
    """Write the groups that have a mark, each into a folder whose name ends with it."""
    rows = replace(groups, relation=due(space))
    typed = ", ".join(f"{sql.name(name)}::{kind} as {sql.name(name)}" for name, (kind, _) in columns.items())
    ids = ", ".join(f"{sql.text(field.name)}: {field.field_id}" for field in schema.fields)
    key, mark, folder = space.new_name("key"), space.new_name("mark"), space.new_file(".iceberg")
    named = f"(select unnest([{sql.texts(marks)}]) as {key}, unnest([{sql.texts(marks.values())}]) as {mark})"
    query = f"select {typed}, {mark} from {rows.only(list(marks))} join {named} on {rows.key} = {key}"
    options = f"format parquet, compression zstd, field_ids {{{ids}}}, file_size_bytes '512MB', partition_by ({mark})"
    space.run(f"copy ({query}) to {sql.text(str(folder))} ({options})")
    return sorted(folder.glob("*/*"))


def _added(near: NearFiles, table: Any, metadata: Any, write: Callable[[LocalWorkspace], list[Path]]) -> list[Any]:
    """Put data files in the table's place, and describe them. Nothing reads them until they are committed."""
    io, locations = table.io, table.location_provider()

    def upload(file: Path) -> Any:
        # A name of its own, because an attempt that was given up for lost may still be writing.
        mark = file.parent.name.rpartition("=")[2]
        location = locations.new_data_location(f"{uuid.uuid4().hex}-rows-{mark}.parquet")
        with file.open("rb") as source, io.new_output(location).create(overwrite=True) as sink:
            shutil.copyfileobj(source, sink)
        return parquet_file_to_data_file(io, metadata, location)

    def add(space: LocalWorkspace) -> list[Any]:
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            return list(pool.map(upload, write(space)))

    place = locations.new_data_location(f".{uuid.uuid4().hex}")
    if urlsplit(place).scheme not in ("", "file"):
        return near.run(add)
    (beside := Path(place.removeprefix("file:").removeprefix("//"))).parent.mkdir(parents=True, exist_ok=True)
    return near.run(add, beside)


def was_changed(context: Context, due: DueContent) -> bool:
    """Whether it is gone, or holds another delivery. What other programs wrote is for `verify` to find."""
    assert due.target.copy
    with _catalog(context.home, due.target.copy) as catalog, suppress(NoSuchTableError):
        return bool(catalog.load_table(due.target.copy.address.table).properties.get(_CONTENT) != due.content)
    return True


def read_table(home: ProjectPaths, space: LocalWorkspace, copy: Copy) -> Path:
    """Return a Parquet file of the rows that a reader of the table gets, deletes by other programs included."""
    from pyarrow import parquet

    file = space.new_file(".parquet")
    with _catalog(home, copy) as catalog:
        try:
            batches = catalog.load_table(copy.address.table).scan().to_arrow_batch_reader()
        except NoSuchTableError:
            raise missing_copy(copy, f"table {copy.target}") from None
        with parquet.ParquetWriter(file, batches.schema) as writer:
            for batch in batches:
                writer.write_batch(batch)
    return file
