"""Opens a ledger together with its store, and refuses one that is missing, foreign or older.

The store and the warehouse are read before the ledger. They are written after it, so a good pair never looks wrong.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection, select

from tidegate import prose
from tidegate.errors import TidegateError
from tidegate.next_action import NextAction, Placeholder
from tidegate.project.project import Project
from tidegate.project.settings.settings_file import ProjectPaths
from tidegate.storage.ledger import checkpoints, schema
from tidegate.storage.ledger.checkpoints import UNUSED, Mark, Marker
from tidegate.storage.ledger.database import Ledger
from tidegate.storage.recovery import delivered_releases, unmarked_stores
from tidegate.storage.recovery.delivered_releases import is_shared
from tidegate.storage.recovery.unmarked_stores import FOREIGN
from tidegate.storage.store.files import Store, repair_hint


class WrongLedger(TidegateError):
    def __init__(self, message: str, *, is_foreign: bool, is_unused: bool) -> None:
        super().__init__(message)
        self.is_foreign, self.is_unused = is_foreign, is_unused


@dataclass
class _Check:
    home: ProjectPaths
    store: Store
    project: Project | None
    # Missing if the store is out of reach.
    marks: list[Mark] | None
    warehouse: int | None

    @property
    def mark(self) -> Mark:
        return self.marks[-1] if self.marks else UNUSED

    def __call__(self, tx: Connection | None) -> None:
        """Without a transaction, there is no ledger."""
        own, release = (checkpoints.latest(tx), checkpoints.latest_release(tx)) if tx else (None, 0)
        is_used = bool(tx and (own or checkpoints.progress(tx)))
        absent = "is empty" if tx or not isinstance(path := self.home.ledger, Path) or path.exists() else "is missing"
        if self.marks is None and not is_used:
            # Only the store can tell a first run from a lost ledger. Its own error says why it cannot be read.
            self.marks = checkpoints.read_marks(self.store)
        where = f"the store at {self.home.shown(self.store.place())}"
        for mark in reversed(self.marks or ()):
            if mark == UNUSED or (tx and checkpoints.has_passed(tx, mark)):
                continue
            reached = f"release {mark.release}" if mark.release else "its first batches or holds"
            if not tx or not is_used:
                raise self._refusal(f"{absent}, but {where} belongs to one that had got to {reached}")
            if own.ledger != mark.ledger if own else unmarked_stores.is_missing(tx, self.store):
                raise self._refusal(f"{FOREIGN}, not to {where}")
            lacks = f"it has release {release}, and the store's had got to {reached}"
            if release >= mark.release:
                lacks = f"it lacks holds, incidents or other records that were written at or after {reached}"
            raise self._refusal(f"is older than {where}: {lacks}")
        if self.marks == [] and not tx and unmarked_stores.has_rows(self.store):
            raise self._refusal(f"{absent}: {where} has files that it does not know")
        if self.marks == [] and tx and (why := unmarked_stores.why_not_its_ledger(tx, self.store)):
            raise self._refusal(f"{why}: {where} has files that it does not know")
        if (self.warehouse or 0) > release and not is_shared(self.home, "warehouse"):
            state = f"is older than the warehouse: it has release {release}, and" if is_used else f"{absent}, but"
            raise self._refusal(f"{state} {self.home.settings.warehouse} holds release {self.warehouse}")
        if self.marks == [] and tx and is_used:
            recorded = tx.scalar(select(schema.projects.c.document).order_by(schema.projects.c.turn.desc()).limit(1))
            for target, held in self._copies(Project.from_json(recorded) if recorded else None):
                if (held or 0) > release:
                    raise self._refusal(f"is older than a copy: it has release {release}, and {target} holds {held}")
        if not is_used and (written := next(self._written(), None)):
            raise self._refusal(f"{absent}, but {written} was written from one")

    def _written(self) -> Iterator[str]:
        if self.warehouse is None and not is_shared(self.home, "warehouse"):
            yield self.home.settings.warehouse
        yield from (target for target, held in self._copies(self.project) if held != 0)

    def _copies(self, project: Project | None) -> Iterator[tuple[str, int | None]]:
        """Yield the copies on this machine that only this ledger writes, each with the release that it holds."""
        for copy in project.copies.values() if project and self.home.settings.mode != "observe" else ():
            is_written_here = copy.managed and delivered_releases.is_here(copy.address)
            if is_written_here and not is_shared(self.home, "copies", copy.name):
                yield copy.target, delivered_releases.read(self.home, copy.address).release

    def _refusal(self, why: str) -> WrongLedger:
        restore = NextAction("state restore")
        remedy = f"If `ledger`, `store` or `state` names the wrong place, correct it. Otherwise: {restore}"
        if is_foreign := why.startswith(FOREIGN):
            remedy = (
                f"Correct `ledger` or `store`. If the store's own ledger is lost, move this one away, and: {restore}"
            )
        message = f"The ledger at {shown(self.home)} {why}. Nothing was changed. {remedy}"
        return WrongLedger(message, is_foreign=is_foreign, is_unused=why.startswith(("is empty", "is missing")))


def shown(home: ProjectPaths) -> str:
    return home.shown(home.ledger) if isinstance(home.ledger, Path) else Ledger.shown_url(home.ledger)


def has_no_file(home: ProjectPaths) -> bool:
    return isinstance(path := home.ledger, Path) and not (path.exists() and path.stat().st_size)


def refuse_if_lost(home: ProjectPaths, store: Store) -> None:
    """Do nothing if it has a file."""
    try:
        if has_no_file(home) and not home.settings.drills.is_copy:
            _look(home, store, None)(None)
    except WrongLedger:
        # Another first run may have made it meanwhile.
        if has_no_file(home):
            raise


def _look(home: ProjectPaths, store: Store, project: Project | None) -> _Check:
    check = _Check(home, store, project, None, delivered_releases.warehouse_release(home))
    # Containing and looking things up go on while the store is out of reach.
    with suppress(OSError, TidegateError):
        check.marks = checkpoints.read_marks(store.without_retries())
    return check


def checked(home: ProjectPaths, store: Store, project: Project | None = None, *, may_migrate: bool = True) -> Ledger:
    """Open the ledger, and write nothing to the store. A refusal neither creates nor migrates a ledger."""
    return _checked(home, store, project, may_migrate)[0]


def _checked(home: ProjectPaths, store: Store, project: Project | None, may_migrate: bool) -> tuple[Ledger, _Check]:
    while True:
        check = _look(home, store, project)
        try:
            if has_no_file(home):
                check(None)
            return Ledger(home.ledger, may_migrate=may_migrate, check=check), check
        except WrongLedger:
            # Another first run may have got on since the marks were read.
            if check.marks is None or check.mark.number or checkpoints.read_marks(store) == check.marks:
                raise


def open_ledger(home: ProjectPaths, store: Store, project: Project | None = None) -> Ledger:
    """From here on, each commit brings the store's mark up to date."""
    if home.settings.drills.is_copy:
        # It is rewound at will, and can be made again.
        return Ledger(home.ledger)
    ledger, check = _checked(home, store, project, True)
    ledger.marker = Marker(store, check.mark, may_write=False)
    # Only a project says which copies could still show that its ledger was lost.
    if check.marks or (check.marks is not None and (project or _records_a_project(ledger))):
        # Someone who may only read the store leaves that to the next who may write.
        with suppress(OSError, TidegateError):
            _catch_up(ledger, store, check)
    return ledger


def _records_a_project(ledger: Ledger) -> bool:
    with ledger.read() as tx:
        return bool(tx.scalar(select(schema.projects.c.digest).limit(1)))


def _catch_up(ledger: Ledger, store: Store, check: _Check) -> None:
    from tidegate.storage.recovery import backups

    marker = ledger.marker
    assert marker
    with ledger.read() as tx:
        mark, is_used = checkpoints.latest(tx), bool(checkpoints.progress(tx))
        if not check.mark.number and unmarked_stores.is_missing(tx, store):
            return
        if not check.marks and is_used:
            unmarked_stores.keep(store, unmarked_stores.unnamed(tx, store))
    if is_used and not check.mark.number:
        with ledger.write() as tx:
            checkpoints.advance(tx)
        backups.note_erasures(ledger, store)
        if not check.marks:
            # A full disk must not keep the mark away. The next run makes the backup, or says why it cannot.
            with suppress(OSError, TidegateError):
                backups.make(ledger, store)
    elif not check.marks:
        marker.write(UNUSED, b"{}")
    marker.may_write = True
    if is_used and (not mark or mark.number > check.mark.number):
        with ledger.read() as tx:
            mark, content = checkpoints.latest(tx), checkpoints.summary(tx)
        assert mark
        marker.write(mark, content)


def require_matching_store(home: ProjectPaths, ledger: Ledger, store: Store, *, needs_files: bool = True) -> None:
    """Check again before building or removing. This time the store has to answer, be there, and take its mark."""
    if not ledger.marker:
        return
    check = _Check(home, store, None, checkpoints.read_marks(store), delivered_releases.warehouse_release(home))
    with ledger.read() as tx:
        check(tx)
    if needs_files and (missing := _why_missing(home, ledger, store)):
        raise TidegateError(missing)
    _catch_up(ledger, store, check)


def why_store_is_unusable(home: ProjectPaths, ledger: Ledger, store: Store) -> str | None:
    try:
        return _why_missing(home, ledger, store.without_retries())
    except (OSError, TidegateError) as error:
        return f"The store is out of reach. {error}"


def _why_missing(home: ProjectPaths, ledger: Ledger, store: Store) -> str | None:
    with ledger.read() as tx:
        if not unmarked_stores.is_missing(tx, store):
            return None
        releases = prose.count(checkpoints.latest_release(tx), "release")
    return (
        f"The store at {home.shown(store.place())} is missing or empty, although the ledger has {releases}. Mount it, "
        f"or correct `store`. From a backup: {NextAction('state restore', Placeholder('BACKUP'), files_only=True)}. "
        f"{repair_hint()}"
    )
