"""Copies on S3 and in Iceberg, whose libraries are loaded only by a project that has one."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from tidegate import extras
from tidegate.delivery import objects
from tidegate.delivery.targets import Due
from tidegate.engine.database import Scratch
from tidegate.errors import TidegateError
from tidegate.ledger.context import Context
from tidegate.project.copies import Copy, Kind
from tidegate.store.buckets import Buckets

if TYPE_CHECKING:
    from tidegate.delivery.iceberg import StagedSnapshot


def _require_iceberg() -> None:
    extras.require("iceberg", "An Iceberg copy")
    extras.require("arrow", "An Iceberg copy")


def staged(
    context: Context, space: Scratch, due: Due, forced: bool
) -> "AbstractContextManager[objects.StagedObject | StagedSnapshot]":
    if due.target.kind is not Kind.ICEBERG:
        return objects.staged(context, space, due)
    _require_iceberg()
    from tidegate.delivery import iceberg

    return iceberg.staged(context, space, due, forced)


def has_strayed(context: Context, due: Due) -> bool:
    """It asks a server, so it is for outside any transaction. A copy that is out of reach is left to `verify`."""
    try:
        return _ask(context, due)
    except TidegateError:
        return False


def is_out_of_reach(context: Context, due: Due) -> bool:
    try:
        _ask(context, due)
    except TidegateError:
        return True
    return False


def _ask(context: Context, due: Due) -> bool:
    if due.target.kind is not Kind.ICEBERG:
        return objects.has_strayed(context, due)
    _require_iceberg()
    from tidegate.delivery import iceberg

    return iceberg.has_strayed(context, due)


def fetch(context: Context, space: Scratch, copy: Copy) -> Path:
    """Return a local file with what the copy holds now: the object itself, or an Iceberg table's rows as Parquet."""
    if copy.address.kind is Kind.ICEBERG:
        _require_iceberg()
        from tidegate.delivery import iceberg

        return iceberg.read_table(context.home, space, copy)
    try:
        return Buckets(context.home.settings.s3).download(copy.address.location, space.new_file(".fetched"))
    except FileNotFoundError:
        remedy = "Run: tidegate deliver" if copy.managed else f"Ask {copy.owner or 'its owner'} where it is."
        raise TidegateError(f"There is no file {copy.address.location}. {remedy}") from None
