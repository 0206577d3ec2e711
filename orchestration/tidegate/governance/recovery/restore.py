"""Puts a backup in the place of a lost, damaged or older ledger, without undoing what protects readers.

The backup is amended in a temporary copy, which then replaces the ledger's rows in one transaction.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from sqlalchemy import Connection, delete, select

from tidegate import clock, prose, scratch
from tidegate.errors import Refusal, TidegateError
from tidegate.governance.privacy import requests
from tidegate.governance.privacy.requests import RequestState
from tidegate.governance.recovery import changes_since, restore_sources
from tidegate.governance.recovery.changes_since import ChangesSince, find_changes_since, read_erasures
from tidegate.governance.recovery.moving import Copied, Files
from tidegate.governance.recovery.restore_sources import RestoreSource
from tidegate.next_action import NextAction
from tidegate.pipeline.delivery import ahead
from tidegate.pipeline.intake.erased.erased_people import KEY_NOTE
from tidegate.pipeline.labels import derivation
from tidegate.pipeline.release import holds
from tidegate.project.settings.settings_file import ProjectPaths
from tidegate.quality.rules import key_index
from tidegate.storage import leases
from tidegate.storage.context import Context, last_project, load_context, open_store, project_named
from tidegate.storage.ledger import checkpoints, file_references, schema
from tidegate.storage.ledger.checkpoints import Mark
from tidegate.storage.ledger.database import DamagedLedger, Ledger
from tidegate.storage.ledger.ledger_copy import copy_rows, is_in_use
from tidegate.storage.ledger.rows import add, add_all
from tidegate.storage.ledger.schema import governance, recovery
from tidegate.storage.ledger.types import ReleaseKind
from tidegate.storage.records import journal, releases
from tidegate.storage.records.releases import PartitionId
from tidegate.storage.recovery import backups, pairing, unmarked_stores


@dataclass(frozen=True)
class Restore:
    """What it would do. The context is on the temporary copy."""

    context: Context
    source: RestoreSource
    mark: Mark | None
    later: ChangesSince
    withdraws: list[PartitionId]
    holds: dict[tuple[str, str], str | None]
    # Files that the backup names and nothing has, and stored files that the backup does not name.
    missing: list[str]
    unnamed: int
    # The store has an erasure key, and no list of erasures: version 0.1.0 may have erased someone after the backup.
    may_undo_erasures: bool
    # It only fills a new ledger from a folder.
    undoes_nothing: bool


@contextmanager
def prepared(
    home: ProjectPaths, folder: Path | None, progress: Callable[[str], None], *, no_backup: bool
) -> Iterator[Restore]:
    """Nothing is changed until `carry_out` is given the result."""
    store = open_store(home)
    with scratch.folder() as workspace:
        source = restore_sources.from_folder(folder, workspace) if folder else None
        is_new = _check_replaceable(home)
        if no_backup:
            source = restore_sources.from_the_ledger(home, workspace)
        source = source or restore_sources.from_store(store, workspace, progress)
        try:
            yield _plan(_context_on(home, source.ledger, workspace, progress), source, is_new)
        finally:
            source.ledger.close()


def _check_replaceable(home: ProjectPaths) -> bool:
    """Return whether the ledger is missing or unused."""
    if pairing.has_no_file(home):
        return True
    if isinstance(home.ledger, Path) and not restore_sources.is_whole(home.ledger):
        return False
    try:
        ledger = pairing.checked(home, open_store(home))
    except pairing.WrongLedger as wrong:
        if wrong.is_foreign:
            raise
        return wrong.is_unused
    except DamagedLedger as damaged:
        if isinstance(home.ledger, Path):
            return False
        raise TidegateError(f"{damaged}\nFirst name a new, empty database in `ledger`.") from None
    with ledger.read() as tx:
        if is_in_use(tx):
            raise Refusal(
                f"The ledger at {ledger.shown} is in use, and was left as it is. To restore anyway, "
                "move that file away or name a new database. For lost stored files, add --files-only."
            )
    return True


def _context_on(home: ProjectPaths, ledger: Ledger, temporary: Path, progress: Callable[[str], None]) -> Context:
    with ledger.read() as tx:
        project = project_named(tx, digest) if (digest := last_project(tx)) else None
    if project is None:
        aside = replace(home, settings=home.settings.model_copy(update={"store": str(temporary / "store")}))
        project = load_context(aside, Ledger(temporary / "aside.sqlite")).project
    return Context(home, ledger, open_store(home), project, progress=progress)


def _plan(context: Context, source: RestoreSource, is_new: bool) -> Restore:
    store = context.store
    mark = max((each for each in checkpoints.read_marks(store) if each.number), default=None)
    with source.ledger.read() as tx:
        own = checkpoints.latest(tx)
        shares_no_file = unmarked_stores.is_missing(tx, store) and unmarked_stores.has_rows(store)
        if own.ledger != mark.ledger if own and mark else shares_no_file:
            raise TidegateError(f"The store at {store.place()} does not belong to {source.name}. Use its own backup.")
        _check_erasures(tx, context, source)
        later = find_changes_since(tx, context, mark)
        names = file_references.named(tx, source.files or store)
        there = {file_references.stem(each.key) for each in store.listing()}
        brought = {file_references.stem(each.key) for each in source.files.listing()} if source.files else set()
        unknown = bool(store.note(KEY_NOTE)) and not mark and not requests.find(tx, governance.requests.c.token != "")
        withdraws, missing = changes_since.to_withdraw(tx, later), sorted(names - there - brought)
    undoes_nothing = bool(source.files) and is_new and not later.checkpoints and (bool(mark) or there <= names)
    unnamed, holding = len(there - names), changes_since.to_hold(later, context.project)
    return Restore(context, source, mark, later, withdraws, holding, missing, unnamed, unknown, undoes_nothing)


def _check_erasures(tx: Connection, context: Context, source: RestoreSource) -> None:
    """One that is still under way can be carried out again, since the store still says who it is."""
    known = {request.token for request in requests.find(tx, governance.requests.c.state == RequestState.DONE)}
    under_way = set(context.store.notes(requests.NOTES))
    if tx.execute(schema.batches.select().limit(1)).first():
        for row in read_erasures(context.store)[0]:
            if row["token"] not in known | under_way:
                raise TidegateError(
                    f"Erasure {row['id']} was finished after {source.name} was written, so restoring that would bring "
                    f"the person back. Use a later backup, such as the automatic one: {NextAction('state restore')}"
                )


def carry_out(restore: Restore) -> Copied:
    context, source, store = restore.context, restore.source, restore.context.store
    files = Files(source.files or store, store, context.progress)
    # The lease is taken through the real ledger's address, where the other processes have theirs.
    for_lease = Ledger(context.home.ledger) if isinstance(context.home.ledger, str) else context.ledger
    with leases.upkeep(replace(context, ledger=for_lease)):
        if max((each for each in checkpoints.read_marks(store) if each.number), default=None) != restore.mark:
            raise Refusal("The ledger has changed since the preview, so nothing was restored. Run the restore again.")
        if source.files:
            with source.ledger.read() as tx:
                files.copy(file_references.named(tx, source.files))
            if damaged := sorted(files.lost - source.lost):
                raise Refusal(f"The backup has lost {damaged[0]}, so the ledger was not restored. Use another backup.")
            files.copy_notes(keep_own=True)
        with source.ledger.read() as tx:
            is_empty = last_project(tx) is None
        context = load_context(context.home, source.ledger) if is_empty else context
        with source.ledger.write() as tx:
            unmarked_stores.keep(store, unmarked_stores.unnamed(tx, store))
            _amend(tx, context, restore)
        key_index.forget_all(store)
        context.progress("Copying the ledger")
        target = _emptied(context)
        with source.ledger.read() as tx, target.write(slow=True) as replaced:
            copied = files.result(tx, target.shown, copy_rows(tx, replaced), moved=bool(source.files))
        for stray in checkpoints.read_marks(store):
            if stray != restore.mark:
                store.remove_note(f"{checkpoints.FOLDER}/{stray.name}")
        with target.read() as tx:
            mark, summary = checkpoints.latest(tx), checkpoints.summary(tx)
        assert mark
        checkpoints.write_mark(store, mark, summary)
        backups.note_erasures(target, store)
        backups.make(target, store)
    return replace(copied, lost=sorted({*copied.lost, *restore.missing}))


def _emptied(context: Context) -> Ledger:
    """Return the real ledger, ready to be filled. What it held is kept in the store."""
    location, kept = context.home.ledger, f"{backups.REPLACED}/{int(clock.machine_seconds())}.sqlite"
    if isinstance(location, str):
        with scratch.folder() as folder, (ledger := Ledger(location)).read() as tx:
            if is_in_use(tx):
                backups.snapshot(ledger, copy := Path(folder, "ledger.sqlite")).close()
                context.store.write_note(f"{kept}.gz", backups.packed(copy))
        return ledger
    beside = {suffix: Path(f"{location}{suffix}") for suffix in ("-wal", "-shm", "")}
    for suffix, file in beside.items():
        if suffix != "-shm" and file.exists() and file.stat().st_size:
            context.store.write_note(f"{kept}{suffix}.gz", backups.packed(file))
    if not pairing.has_no_file(context.home) and restore_sources.is_whole(location):
        # Its rows can be replaced in one transaction, unless tables are missing.
        with suppress(DamagedLedger), (ledger := Ledger(location)).read() as tx:
            for table in schema.every_table().sorted_tables:
                tx.execute(select(table).limit(1)).first()
            return ledger
    for file in beside.values():
        file.unlink(missing_ok=True)
    return Ledger(location)


def _amend(tx: Connection, context: Context, restore: Restore) -> None:
    later, mark = restore.later, restore.mark
    reason = "from a folder" if restore.source.files else f"from {restore.source.name}"
    journal.note(tx, context, ahead.RESTORED, "the ledger", reason=reason)
    if later.reached > later.release:
        undone = prose.span(str(later.release + 1), str(later.reached))
        reason = f"the ledger was restored to release {later.release}, which undid {undone}"
        releases.make(tx, context, ReleaseKind.RESTORE, reason, {}, after=later.reached)
    withdrawal = None
    if restore.withdraws:
        reason = "these rows had been taken back before the ledger was restored"
        withdrawal = releases.make(tx, context, ReleaseKind.WITHDRAWAL, reason, dict.fromkeys(restore.withdraws))
    for (subject, reason), actor in restore.holds.items():
        holds.place(tx, replace(context, actor=actor or context.actor), subject, reason)
    for incident in set(later.legal_holds) - {hold.incident_id for hold in requests.holds(tx)}:
        signed = {"reason": "placed before the ledger was restored", "actor": context.actor, "placed_at": clock.now()}
        add(tx, governance.legal_holds, incident_id=incident, **signed)
    if withdrawal or restore.holds:
        derivation.refresh(tx, context, withdrawal)
    _carry_erasures_over(tx, context)
    ahead.record(tx, context, later.ahead)
    if mark and not checkpoints.has_passed(tx, mark):
        # So that the pair fits even if this process is killed before it writes the next mark.
        tx.execute(delete(recovery.checkpoints).where(recovery.checkpoints.c.id >= mark.number))
        passed = {"id": mark.number, "ledger": mark.ledger, "token": mark.token, "progress": ""}
        add_all(tx, recovery.checkpoints, [passed])
    checkpoints.advance(tx)


def _carry_erasures_over(tx: Connection, context: Context) -> None:
    """Intake then goes on keeping those people out, and the next run finishes an erasure that was under way."""
    noted, marks = read_erasures(context.store)
    known, under_way = {request.token for request in requests.find(tx)}, context.store.notes(requests.NOTES)
    for row in (row for row in noted if row["token"] not in known):
        own = {name: value for name, value in row.items() if name != "id"}
        own |= {name: row[name] and datetime.fromisoformat(row[name]) for name in ("at", "finished_at")}
        own |= {"state": RequestState.UNFINISHED if row["token"] in under_way else row["state"]}
        number = add(tx, governance.requests, **own)
        for each in (each for each in marks if each["request_id"] == row["id"]):
            add(tx, governance.marks, **{name: each[name] for name in each.keys() - {"id"}} | {"request_id": number})
