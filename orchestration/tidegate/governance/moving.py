"""Moves, backs up and restores the ledger and the store together. Files go first, so no name arrives without one."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from sqlalchemy import Connection, update

from tidegate import clock
from tidegate.errors import Refusal, TidegateError
from tidegate.governance import naming
from tidegate.governance.requests import NOTES
from tidegate.intake.erased.marks import KEY_NOTE
from tidegate.ledger import audit_log, leases, releases, schema
from tidegate.ledger.context import Context, open_store
from tidegate.ledger.copying import Tally, copy_rows, is_in_use, tallies
from tidegate.ledger.database import Ledger
from tidegate.project.settings import Home
from tidegate.rules import key_index
from tidegate.store.files import Store, flush

# Written last, so a folder without it is no backup.
_MANIFEST = "backup.json"
_LEDGER, _STORE = "ledger.sqlite", "store"


@dataclass(frozen=True)
class Copied:
    # Missing if it stayed where it was.
    ledger: str | None
    store: str | None
    release: int
    tables: dict[str, Tally]
    files: int
    bytes: int
    # Files that the ledger names, and that were missing or changed before the copy began.
    lost: list[str]


@dataclass
class _Files:
    source: Store
    target: Store
    progress: Callable[[str], None]
    sizes: dict[str, int] = field(default_factory=dict)
    lost: set[str] = field(default_factory=set)

    def copy(self, names: set[str]) -> None:
        """Copy those that it has not copied yet. The target checks each against its name."""
        due = [each for each in self.source.listing() if naming.stem(each.key) in names and each.key not in self.sizes]
        for position, each in enumerate(due, 1):
            self.progress(f"Copying stored files ({position} of {len(due)})")
            if not self.target.is_intact(each.key):
                with self.source.borrowed(each.key) as path:
                    if path is None:
                        continue
                    self.target.put_as(each.key, path)
            self.sizes[each.key] = each.size
        self.lost = names - set(map(naming.stem, self.sizes))

    def copy_notes(self) -> None:
        for name in (KEY_NOTE, *(f"{NOTES}/{each}" for each in self.source.notes(NOTES))):
            if content := self.source.note(name):
                self.target.write_note(name, content)

    def result(self, tx: Connection, ledger: str | None, tables: dict[str, Tally], *, moved: bool = True) -> Copied:
        store, release = str(self.target.place()) if moved else None, releases.latest_number(tx)
        return Copied(ledger, store, release, tables, len(self.sizes), sum(self.sizes.values()), sorted(self.lost))


def move(context: Context, to: Home) -> Copied:
    """Writers wait only while the ledger and the last few files are copied. The old ledger then refuses all use."""
    files = _Files(context.store, open_store(to), context.progress)
    moves_store, moves_ledger = files.target.place() != context.store.place(), to.ledger != context.home.ledger
    if not moves_store and not moves_ledger:
        raise TidegateError("The ledger and the store are there already. Name another --ledger, --store or --to.")
    target = _unused(to) if moves_ledger else None
    with leases.building(context):
        if moves_store:
            with context.ledger.read() as tx:
                names = naming.named(tx, context.store)
            files.copy(names)
        with context.ledger.write(slow=True) as tx:
            if moves_store:
                files.copy(naming.named(tx, context.store))
                files.copy_notes()
            where = {"ledger": target and target.shown, "store": str(files.target.place())}
            audit_log.append(tx, context, "moved", "the state", facts=where)
            if target is None:
                return files.result(tx, None, {})
            context.progress("Copying the ledger")
            copied = files.result(tx, target.shown, _fill(tx, target), moved=moves_store)
            tx.execute(update(schema.turns).values(moved_to=target.shown))
    return copied


def back_up(context: Context, folder: Path) -> Copied:
    """It holds the ledger of one instant, and the files that this names. Runs go on meanwhile."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise TidegateError(f"{folder} is there already. Name a new or empty folder.")
    files, copy = _Files(context.store, Store(folder / _STORE), context.progress), Ledger(folder / _LEDGER)
    with leases.building(context):
        with context.ledger.write() as tx:
            audit_log.append(tx, context, "backed up", "the state", facts={"folder": str(folder)})
        context.progress("Copying the ledger")
        with context.ledger.read() as tx:
            tables = _fill(tx, copy)
        with copy.read() as tx:
            files.copy(naming.named(tx, context.store))
            files.copy_notes()
            copied = files.result(tx, copy.shown, tables)
    copy.close()
    manifest = {"made_at": clock.now().isoformat(), "format": schema.REVISION, **asdict(copied)}
    (folder / _MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")
    flush(folder / _MANIFEST)
    return copied


def restore(home: Home, folder: Path, progress: Callable[[str], None], *, files_only: bool) -> Copied:
    """With `files_only` the ledger stays, and gets back those of its files that the backup has."""
    backup, lost_before = _open_backup(folder)
    files = _Files(Store(folder / _STORE), open_store(home), progress)
    if files_only:
        key_index.forget_all(files.target)
        with Ledger(home.ledger).read() as tx:
            # Twice, because a file that has come back can name others.
            for _ in range(2):
                files.copy(naming.named(tx, files.target))
            there = {naming.stem(each.key) for each in files.target.listing()}
            if not files.target.note(KEY_NOTE) and (key := files.source.note(KEY_NOTE)):
                files.target.write_note(KEY_NOTE, key)
            return replace(files.result(tx, None, {}), lost=sorted(files.lost - there))
    target = _unused(home)
    with backup.read() as tx:
        files.copy(naming.named(tx, files.source))
        if damaged := sorted(files.lost - lost_before):
            raise Refusal(f"The backup has lost {damaged[0]}, so the ledger was not restored. Use another backup.")
        files.copy_notes()
        progress("Copying the ledger")
        return files.result(tx, target.shown, _fill(tx, target))


def _open_backup(folder: Path) -> tuple[Ledger, set[str]]:
    try:
        manifest = json.loads((folder / _MANIFEST).read_bytes())
        made = {name: Tally(**each) for name, each in manifest["tables"].items()}
        lost, is_current = set(manifest["lost"]), manifest["format"] == schema.REVISION
        (folder / _LEDGER).stat()
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        raise TidegateError(f"{folder} is no finished backup. Name a folder that `state backup` wrote.") from None
    backup = Ledger(folder / _LEDGER)
    with backup.read() as tx:
        # Opening an older one has migrated it.
        if is_current and tallies(tx) != made:
            raise Refusal(f"The ledger in {folder} has changed since it was written. Use another backup.")
    return backup, lost


def _unused(home: Home) -> Ledger:
    ledger = Ledger(home.ledger)
    with ledger.read() as tx:
        _refuse_if_in_use(tx, ledger)
    return ledger


def _refuse_if_in_use(tx: Connection, ledger: Ledger) -> None:
    if is_in_use(tx):
        raise Refusal(f"The ledger at {ledger.shown} is in use, and was left as it is. Name a new file or database.")


def _fill(source: Connection, target: Ledger) -> dict[str, Tally]:
    with target.write(slow=True) as tx:
        _refuse_if_in_use(tx, target)
        return copy_rows(source, tx)
