"""Moves and backs up the ledger and the store together. Files go first, so no name arrives without one."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from sqlalchemy import Connection, update

from tidegate import clock
from tidegate.errors import Refusal, TidegateError
from tidegate.governance.privacy.requests import NOTES
from tidegate.pipeline.intake.erased.erased_people import KEY_NOTE
from tidegate.project.settings.settings_file import ProjectPaths
from tidegate.quality.rules import key_index
from tidegate.storage import leases
from tidegate.storage.context import Context, open_store
from tidegate.storage.ledger import checkpoints, file_references, schema
from tidegate.storage.ledger.database import Ledger
from tidegate.storage.ledger.ledger_copy import TableDigest, copy_rows, is_in_use
from tidegate.storage.records import audit_log, releases
from tidegate.storage.recovery import pairing, unmarked_stores
from tidegate.storage.store.delta_store import DeltaStore
from tidegate.storage.store.files import Store, flush

# Written last, so a folder without it is no backup.
MANIFEST = "backup.json"
LEDGER, STORE = "ledger.sqlite", "store"


@dataclass(frozen=True)
class Copied:
    # Missing if it stayed where it was.
    ledger: str | None
    store: str | None
    release: int
    tables: dict[str, TableDigest]
    files: int
    bytes: int
    # Files that the ledger names, and that were missing or changed before the copy began.
    lost: list[str]


@dataclass
class Files:
    source: Store
    target: Store
    progress: Callable[[str], None]
    sizes: dict[str, int] = field(default_factory=dict)
    lost: set[str] = field(default_factory=set)

    def copy(self, names: set[str]) -> None:
        """Copy those that it has not copied yet. The target checks each against its name."""
        named = (each for each in self.source.listing() if file_references.stem(each.key) in names)
        due = sorted((each for each in named if each.key not in self.sizes), key=lambda each: each.written_at)
        # A base that the target has lost has to come back whole.
        series = self.source.series() | dict.fromkeys(self.target.series(), "") if due else {}
        for position, each in enumerate(due, 1):
            self.progress(f"Copying stored files ({position} of {len(due)})")
            if not self.target.is_intact(each.key):
                with self.source.borrowed(each.key) as path:
                    if path is None:
                        continue
                    self.target.put_as(each.key, path, series=series.get(each.key, ""))
            self.sizes[each.key] = each.size
        self.lost = names - set(map(file_references.stem, self.sizes))

    def copy_notes(self, *, keep_own: bool = False) -> None:
        for name in (KEY_NOTE, *(f"{NOTES}/{each}" for each in self.source.notes(NOTES))):
            if content := self.source.note(name):
                # The store's own are at least as new as a backup's.
                self.target.write_note(name, content, only_if_new=keep_own)

    def result(
        self, tx: Connection, ledger: str | None, tables: dict[str, TableDigest], *, moved: bool = True
    ) -> Copied:
        store, release = str(self.target.place()) if moved else None, releases.latest_number(tx)
        return Copied(ledger, store, release, tables, len(self.sizes), sum(self.sizes.values()), sorted(self.lost))


def move(context: Context, to: ProjectPaths) -> Copied:
    """Writers wait only while the ledger and the last few files are copied. The old ledger then refuses all use."""
    files = Files(context.store, open_store(to), context.progress)
    moves_store, moves_ledger = files.target.place() != context.store.place(), to.ledger != context.home.ledger
    if not moves_store and not moves_ledger:
        raise TidegateError("The ledger and the store are there already. Name another --ledger, --store or --to.")
    if moves_store:
        _refuse_if_another_ledgers(context, files.target)
    target = Ledger(to.ledger) if moves_ledger else None
    if target:
        with target.read() as tx:
            _refuse_if_in_use(tx, target)
    with leases.building(context):
        if moves_store:
            with context.ledger.read() as tx:
                names = file_references.named(tx, context.store)
            files.copy(names)
        with context.ledger.write(slow=True) as tx:
            if moves_store:
                files.copy(file_references.named(tx, context.store))
                files.copy_notes()
            where = {"ledger": target and target.shown, "store": str(files.target.place())}
            audit_log.append(tx, context, "moved", "the state", facts=where)
            # Now, so that the new ledger has the checkpoint that the store is about to be marked with.
            checkpoints.advance(tx)
            if target is None:
                return files.result(tx, None, {})
            context.progress("Copying the ledger")
            copied = files.result(tx, target.shown, _fill(tx, target), moved=moves_store)
            tx.execute(update(schema.turns).values(moved_to=target.shown))
    return copied


def _refuse_if_another_ledgers(context: Context, store: Store) -> None:
    """Retention would take that ledger's files for orphans."""
    marks = [mark for mark in checkpoints.read_marks(store) if mark.number]
    with context.ledger.read() as tx:
        is_own = all(checkpoints.has_passed(tx, mark) for mark in marks)
        if not is_own or (not marks and unmarked_stores.why_not_its_ledger(tx, store)):
            raise Refusal(f"The store at {store.place()} belongs to another ledger. Name a new folder or path.")


def back_up(context: Context, folder: Path) -> Copied:
    """It holds the ledger of one instant, and the files that this names. Runs go on meanwhile."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise TidegateError(f"{folder} is there already. Name a new or empty folder.")
    files, copy = (
        Files(context.store, DeltaStore.over(Store(folder / STORE)), context.progress),
        Ledger(folder / LEDGER),
    )
    with leases.building(context):
        with context.ledger.write() as tx:
            audit_log.append(tx, context, "backed up", "the state", facts={"folder": str(folder)})
        context.progress("Copying the ledger")
        with context.ledger.read() as tx:
            tables = _fill(tx, copy)
        with copy.read() as tx:
            files.copy(file_references.named(tx, context.store))
            files.copy_notes()
            copied = files.result(tx, copy.shown, tables)
    copy.close()
    manifest = {"made_at": clock.now().isoformat(), "format": schema.REVISION, **asdict(copied)}
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")
    flush(folder / MANIFEST)
    return copied


def restore_files(home: ProjectPaths, backup: Store, progress: Callable[[str], None]) -> Copied:
    """The ledger stays, and gets back those of its files that the backup has."""
    files = Files(backup, open_store(home), progress)
    pairing.refuse_if_lost(home, files.target)
    with pairing.checked(home, files.target).read() as tx:
        key_index.forget_all(files.target)
        # Twice, because a file that has come back can name others.
        for _ in range(2):
            files.copy(file_references.named(tx, files.target))
        there = {file_references.stem(each.key) for each in files.target.listing()}
        if not files.target.note(KEY_NOTE) and (key := files.source.note(KEY_NOTE)):
            files.target.write_note(KEY_NOTE, key)
        return replace(files.result(tx, None, {}), lost=sorted(files.lost - there))


def _refuse_if_in_use(tx: Connection, ledger: Ledger) -> None:
    if is_in_use(tx):
        raise Refusal(f"The ledger at {ledger.shown} is in use, and was left as it is. Name a new file or database.")


def _fill(source: Connection, target: Ledger) -> dict[str, TableDigest]:
    with target.write(slow=True) as tx:
        _refuse_if_in_use(tx, target)
        return copy_rows(source, tx)
