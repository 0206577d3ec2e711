"""What a restore starts from. Each is a temporary copy, so the backup itself is never changed."""

import gzip
import json
import shutil
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import URL, Connection, NullPool, create_engine
from sqlalchemy.exc import DatabaseError

from tidegate import scratch
from tidegate.errors import Refusal, TidegateError
from tidegate.governance.recovery.automatic_backup import moment_of
from tidegate.governance.recovery.moving import LEDGER, MANIFEST, STORE
from tidegate.next_action import NextAction
from tidegate.project.settings.settings_file import ProjectPaths
from tidegate.storage.ledger.database import DamagedLedger, Ledger, is_damage
from tidegate.storage.ledger.ledger_copy import TableDigest, copy_rows, table_digests
from tidegate.storage.recovery import backups, pairing
from tidegate.storage.store.delta_store import DeltaStore
from tidegate.storage.store.files import Store


def no_backup_hint() -> str:
    return (
        "Put a copy of the ledger back in its place, or name a folder that `state backup` wrote. If you have "
        f"neither, see what would be lost by keeping the current ledger: {NextAction('state restore', no_backup=True)}"
    )


@dataclass(frozen=True)
class RestoreSource:
    ledger: Ledger
    name: str
    # Only a folder brings files of its own.
    files: Store | None = None
    # What the store had lost already when it was made.
    lost: set[str] = field(default_factory=set)


class _LeftAsItIs(Exception):
    """Takes back the migration that opening a ledger began."""


def from_folder(folder: Path, temporary: Path) -> RestoreSource:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        made, lost = {name: TableDigest(**each) for name, each in manifest["tables"].items()}, set(manifest["lost"])
        shutil.copyfile(folder / LEDGER, copy := temporary / LEDGER)
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        raise TidegateError(f"{folder} is no finished backup. Name a folder that `state backup` wrote.") from None
    try:
        # In its own format, before opening migrates it.
        with create_engine(URL.create("sqlite", database=str(copy)), poolclass=NullPool).connect() as tx:
            is_same = table_digests(tx) == made
    except DatabaseError:
        is_same = False
    if not is_same:
        raise Refusal(f"The ledger in {folder} has changed since it was written. Use another backup.")
    return RestoreSource(Ledger(copy), f"the backup in {folder}", DeltaStore.over(Store(folder / STORE)), lost)


def files_of(folder: Path) -> Store:
    with scratch.folder() as workspace:
        from_folder(folder, workspace).ledger.close()
    return DeltaStore.over(Store(folder / STORE))


def from_store(store: Store, temporary: Path, progress: Callable[[str], None]) -> RestoreSource:
    """The latest automatic backup that is whole."""
    made = backups.listed(store)
    for position, backup in enumerate(reversed(made)):
        progress("Reading the backup")
        try:
            (copy := temporary / f"{position}.sqlite").write_bytes(gzip.decompress(store.note(backup.note) or b""))
            if copy.stat().st_size:
                return RestoreSource(Ledger(copy), f"the automatic backup of {moment_of(backup)}")
        except (gzip.BadGzipFile, EOFError, zlib.error, DamagedLedger):
            continue
    raise TidegateError(f"The store at {store.place()} has no {'whole ' if made else ''}backup. {no_backup_hint()}")


def from_the_ledger(home: ProjectPaths, temporary: Path) -> RestoreSource:
    """The ledger that is there, or an empty one if none can be read."""
    if isinstance(home.ledger, str):
        copy = Ledger(temporary / LEDGER)

        def copy_and_leave(tx: Connection | None) -> None:
            if tx:
                with copy.write() as target:
                    copy_rows(tx, target)
            raise _LeftAsItIs

        with suppress(_LeftAsItIs):
            Ledger(home.ledger, check=copy_and_leave)
        return RestoreSource(copy, "the ledger as it is")
    if not pairing.has_no_file(home):
        # With its log, which can have the latest transactions.
        for suffix in ("", "-wal"):
            if (file := Path(f"{home.ledger}{suffix}")).exists():
                shutil.copyfile(file, temporary / f"{LEDGER}{suffix}")
        if is_whole(temporary / LEDGER):
            return RestoreSource(Ledger(temporary / LEDGER), "the ledger as it is")
    return RestoreSource(Ledger(temporary / "empty.sqlite"), "an empty ledger")


def is_whole(path: Path) -> bool:
    """Whether all of a SQLite ledger can be read. It is left as it is."""
    try:
        with create_engine(URL.create("sqlite", database=str(path)), poolclass=NullPool).connect() as tx:
            is_sound = tx.exec_driver_sql("pragma quick_check(1)").scalar() == "ok"
            return is_sound and bool(tx.exec_driver_sql("select count(*) from alembic_version, turns").scalar())
    except DatabaseError as error:
        if is_damage(error.orig):
            return False
        raise TidegateError(f"The ledger at {path} cannot be read: {error.orig}. Check its permissions.") from error
