"""Copies on S3 and in Iceberg, whose libraries are loaded only by a project that has one."""

from contextlib import AbstractContextManager
from pathlib import Path

from tidegate import extras
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.near_files import NearFiles
from tidegate.errors import TidegateError
from tidegate.pipeline.delivery.targets import DueContent, missing_copy
from tidegate.pipeline.delivery.writers import s3
from tidegate.pipeline.delivery.writers.files import Staged
from tidegate.project.contracts.copies import Copy, CopyFormat
from tidegate.project.settings.settings_file import ProjectPaths
from tidegate.storage.context import Context
from tidegate.storage.store.buckets import Buckets


def _require_iceberg() -> None:
    extras.require("iceberg", "An Iceberg copy")
    extras.require("arrow", "An Iceberg copy")


def staged(context: Context, near: NearFiles, due: DueContent, forced: bool) -> AbstractContextManager[Staged]:
    if due.target.kind is not CopyFormat.ICEBERG:
        return s3.staged(context, near, due)
    _require_iceberg()
    from tidegate.pipeline.delivery.writers import iceberg

    return iceberg.staged(context, near, due, forced)


def was_changed(context: Context, due: DueContent) -> bool:
    """It asks a server, so it is for outside any transaction. A copy that is out of reach is left to `verify`."""
    try:
        return _ask(context, due)
    except TidegateError:
        return False


def is_out_of_reach(context: Context, due: DueContent) -> bool:
    try:
        _ask(context, due)
    except TidegateError:
        return True
    return False


def _ask(context: Context, due: DueContent) -> bool:
    if due.target.kind is not CopyFormat.ICEBERG:
        return s3.was_changed(context, due)
    _require_iceberg()
    from tidegate.pipeline.delivery.writers import iceberg

    return iceberg.was_changed(context, due)


def fetch(home: ProjectPaths, space: LocalWorkspace, copy: Copy) -> Path:
    """Return a local file with what the copy holds now: the object itself, or an Iceberg table's rows as Parquet."""
    if copy.address.kind is CopyFormat.ICEBERG:
        _require_iceberg()
        from tidegate.pipeline.delivery.writers import iceberg

        return iceberg.read_table(home, space, copy)
    try:
        return Buckets(home.settings.s3).download(copy.address.location, space.new_file(".fetched"))
    except FileNotFoundError:
        raise missing_copy(copy, f"file {copy.address.location}") from None
