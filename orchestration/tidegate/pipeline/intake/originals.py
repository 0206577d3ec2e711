"""Puts a landed file's bytes in the store, from wherever the engine reads files."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tidegate import clock, digests
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.workspace import Workspace
from tidegate.pipeline.intake.erased.erased_people import ErasedPerson, remover_of
from tidegate.pipeline.intake.landing import (
    LandedFile,
    cannot_open,
    copy_landed,
    quiet_for,
    remember_hash,
    signature,
    size_in,
)
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Batch, BatchState
from tidegate.storage.store.files import Store

# It is this process that unpacks a delta, even where others are going to read the file.
_MOST_BYTES_TO_UNPACK = 64 * 2**20


@dataclass(frozen=True)
class _Copied:
    sha256: str
    # None if the latest batch of its name has these bytes.
    key: str | None
    quiet_seconds: float


def as_batch(
    context: Context,
    space: Workspace,
    file: LandedFile,
    latest: Batch | None,
    erased: Sequence[ErasedPerson],
    *,
    notes: list[str],
    errors: list[str],
) -> Batch | None:
    """Return a batch that is not yet recorded. Return None if the file is not new, or is left, and then say why."""
    table, remove = context.project.tables[file.feed], remover_of(context, file.feed, erased) if erased else None
    is_local = space.capabilities.rows_are_local
    series = table.series if is_local or size_in(file.signature) <= _MOST_BYTES_TO_UNPACK else ""
    work = partial(_store, context.store, series, latest.sha256 if latest else None, remove)
    try:
        # An extract lies in a folder of this process.
        is_here = is_local or table.is_extracted
        (copied,) = [work(space.local, file)] if is_here else space.near_the_files(work, [file])
        if not copied or (isinstance(file.path, Path) and signature(file.path) != file.signature):
            notes.append(f"{context.home.shown(file.path)} changed while it was read, and was left.")
            return None
    except OSError as error:
        if error.filename != str(file.path) or error.filename2:
            raise
        errors.append(cannot_open(context, file, error))
        return None
    if not table.is_extracted:
        remember_hash(context.home, file, copied.sha256, copied.quiet_seconds)
    if not copied.key:
        return None
    return Batch(
        0, file.feed, file.partition, file.name, copied.sha256, copied.key, BatchState.QUARANTINED, clock.now()
    )


def _store(
    store: Store,
    series: str,
    known_sha256: str | None,
    remove_erased: Callable[[LocalWorkspace, Path], Path] | None,
    space: LocalWorkspace,
    file: LandedFile,
) -> _Copied | None:
    """Return None if the file has changed."""
    # Only a private copy is sure to stay as it was judged.
    copy, quiet = space.new_file(".landed"), quiet_for(file)
    try:
        if not copy_landed(_as_seen_here(file), copy):
            return None
        if (sha256 := digests.of_file(copy)) == known_sha256:
            return _Copied(sha256, None, quiet)
        with space.tidied() if remove_erased else nullcontext():
            kept = remove_erased(space, copy) if remove_erased else copy
            return _Copied(sha256, store.put("originals", kept, series=series), quiet)
    finally:
        copy.unlink(missing_ok=True)


def _as_seen_here(file: LandedFile) -> LandedFile:
    """Of a signature, only the size and the time of writing are sure to be the same on another machine."""
    now = signature(file.path) if isinstance(file.path, Path) else file.signature
    return replace(file, signature=now) if now.split(":")[:2] == file.signature.split(":")[:2] else file
