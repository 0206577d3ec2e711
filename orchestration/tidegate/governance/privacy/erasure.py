"""Erases one person.

Each step can be done again, and the ledger goes from old files to new ones in one transaction, so a kill leaves every
release readable. What is needed to go on is kept in the store until the last step.
"""

import json
import secrets
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace

from tidegate.engines.local.workspace import LocalWorkspace, open_workspace
from tidegate.errors import Refusal, TidegateError
from tidegate.governance.privacy import outside_tasks, requests, side_files
from tidegate.governance.privacy.derived_values import DerivedValues
from tidegate.governance.privacy.file_replacement import FileReplacement, Hit
from tidegate.governance.privacy.people import PersonQuery, Search, left_as_they_are
from tidegate.governance.privacy.requests import PrivacyRequest, RequestKind, RequestState, Task
from tidegate.governance.privacy.stored_files import every_build, read_file_contents
from tidegate.governance.retention import removal
from tidegate.next_action import NextAction
from tidegate.pipeline.delivery.deliver import Delivery, drain
from tidegate.pipeline.delivery.targets import WAREHOUSE, targets_of
from tidegate.pipeline.delivery.writers import warehouse
from tidegate.pipeline.intake.erased import erased_people, files
from tidegate.pipeline.intake.erased.personal_columns import PersonalColumns, find_personal_columns
from tidegate.pipeline.intake.erased.replacement import Editor, Person, Swap, keyed_hash
from tidegate.project.contracts.copies import CopyFormat
from tidegate.storage import leases
from tidegate.storage.context import Context
from tidegate.storage.ledger import file_references
from tidegate.storage.ledger.schema.governance import requests as table
from tidegate.storage.ledger.schema.governance import tasks
from tidegate.storage.records import incidents, journal
from tidegate.storage.recovery import backups
from tidegate.storage.store.files import PARTS, StoredFile

# Each further round means that another process stored the person again meanwhile.
_ROUNDS = 6


@dataclass(frozen=True)
class LegallyHeld:
    incident: int
    reason: str
    files: int


@dataclass(frozen=True)
class Erased:
    # Missing in a preview.
    request: PrivacyRequest | None
    hits: list[Hit] = field(default_factory=list)
    held: list[LegallyHeld] = field(default_factory=list)
    tasks: list[Task] = field(default_factory=list)
    deliveries: list[Delivery] = field(default_factory=list)
    # Personal columns that no token fits.
    left: list[str] = field(default_factory=list)
    drills: int = 0
    # False if it had been done before.
    is_news: bool = True


@dataclass
class _Notes:
    """What an attempt leaves for the next: who it is, and where they were."""

    person: Person
    columns: list[list[str]] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)

    def save(self, context: Context) -> None:
        context.store.write_note(f"{requests.NOTES}/{self.person.token}", json.dumps(asdict(self)).encode())

    def add(self, hits: list[Hit]) -> None:
        known = [(hit.holding.table.name, hit) for hit in hits if hit.holding]
        swapped = {(name, column) for name, hit in known for row in hit.rows for column in row.changed}
        self.columns = [list(place) for place in swapped.union((name, column) for name, column in self.columns)]
        self.files += [hit.new_key for hit in hits if hit.new_key]
        self.tables = sorted({*self.tables, *(name for name, _ in known)})


def search_for(context: Context, space: LocalWorkspace, who: PersonQuery, secret: bytes) -> Search:
    with context.ledger.read() as tx:
        holdings = read_file_contents(tx, context)
    context.progress("Looking for the person")
    return Search(context, space, holdings, _places(context, who.feed, who.key), secret)


def _places(context: Context, feed: str, key: str) -> PersonalColumns:
    with context.ledger.read() as tx:
        return find_personal_columns(context.project, feed, key, list(every_build(tx, context).values()))


def nobody(who: PersonQuery) -> Refusal:
    return Refusal(
        f"No batch holds that {who.column} of {who.feed}. Check its spelling, and see: {NextAction('privacy list')}"
    )


def preview(context: Context, who: PersonQuery) -> Erased:
    with leases.reading(context), open_workspace(context.home.settings.memory_limit) as space:
        search = search_for(context, space, who, secrets.token_bytes(32))
        if not (person := search.person(who)):
            return _done_before(context, who)
        hits = FileReplacement(context, space, Swap([person], search.places, search.secret)).search(only_looks=True)
    left, drills = left_as_they_are(context.project, search.places), len(side_files.drill_copies(context.home))
    return Erased(None, hits, _held(context, hits), left=left, drills=drills)


def erase(context: Context, who: PersonQuery, reason: str) -> Erased:
    reason, settings = journal.required_reason(reason), context.home.settings
    if settings.drills.is_copy:
        raise TidegateError("This is a drill's copy. Go back to the real project, or name it with --project.")
    with leases.upkeep(context), open_workspace(settings.memory_limit) as space:
        resumed = {each.request.id: each for each in _finish(context) if each.request}
        secret = erased_people.read_secret(context)
        search = search_for(context, space, who, secret)
        with context.ledger.read() as tx:
            held = {request.id for request in requests.find(tx, table.c.state == RequestState.HELD)}
        # Evidence under a legal hold still names whoever was erased around it.
        if _earlier(context, who) in held or not (person := search.person(who)):
            before = _done_before(context, who)
            return resumed.get(before.request.id if before.request else 0, before)
        notes = _Notes(person)
        notes.save(context)
        with context.ledger.write() as tx:
            reason = Swap([person], search.places, secret).text(reason)
            check = erased_people.key_check(secret)
            request = requests.begin(tx, context, RequestKind.ERASURE, who.feed, who.key, reason, person.token, check)
            erased_people.remember(tx, secret, request.id, person)
            journal.note(tx, context, f"began erasure {request.id}", who.feed, reason=reason)
        backups.note_erasures(context.ledger, context.store)
        return _carry_out(context, request, notes)


def _earlier(context: Context, who: PersonQuery) -> int | None:
    with context.ledger.read() as tx:
        known = [mark for mark in erased_people.read_erased_people(tx) if mark.feed == who.feed]
    digest = known and keyed_hash(erased_people.read_secret(context), who.value)
    return next((mark.request_id for mark in known if mark.digest == digest and mark.column in ("", who.column)), None)


def _done_before(context: Context, who: PersonQuery) -> Erased:
    if (number := _earlier(context, who)) is None:
        raise nobody(who)
    with context.ledger.read() as tx:
        return Erased(requests.find(tx, table.c.id == number)[0], tasks=_open_tasks(context, number), is_news=False)


def _open_tasks(context: Context, number: int) -> list[Task]:
    with context.ledger.read() as tx:
        return requests.find_tasks(tx, tasks.c.request_id == number, tasks.c.done_at.is_(None))


def finish(context: Context) -> list[Erased]:
    """Finish the erasures that were killed, or that waited for a legal hold."""
    if not requests.is_unfinished(context):
        return []
    with leases.upkeep(context):
        return list(_finish(context))


def _finish(context: Context) -> Iterator[Erased]:
    with context.ledger.read() as tx:
        known = {request.token: request for request in requests.find(tx, table.c.state != RequestState.DONE)}
    for token in context.store.notes(requests.NOTES):
        if token not in known:
            # A kill may have come between its last record and its last backup.
            _erase_from_backups(context)
            context.store.remove_note(f"{requests.NOTES}/{token}")
        elif known[token].state is RequestState.UNFINISHED:
            kept = json.loads(context.store.note(f"{requests.NOTES}/{token}") or b"")
            yield _carry_out(context, known[token], _Notes(**kept | {"person": Person(**kept["person"])}))


def _carry_out(context: Context, request: PrivacyRequest, notes: _Notes) -> Erased:
    places, settings = _places(context, request.feed, request.column), context.home.settings
    swap = Swap([notes.person], places, erased_people.read_secret(context))
    drills = len(side_files.drill_copies(context.home))
    with open_workspace(settings.memory_limit) as space:
        replacing = FileReplacement(context, space, swap)
        hits, left, deliveries = _replace(replacing, notes)
        removal.remove(context, list(_unnamed(context, space, swap)), f"erasure {request.id}")
        held = _held(context, hits)
        left += outside_tasks.copy_tasks(context, outside_tasks.in_copies(context, space, swap, notes.tables))
        left += outside_tasks.source_tasks(context, space, swap, notes.tables)
        left += outside_tasks.platform_tasks(context, notes.tables)
        left += outside_tasks.backup_tasks(context)
        for key, holding in replacing.unsearched.items():
            what = f"{holding.table.name}, {holding.of[0]}," if holding else f"The stored file {key}"
            text = (
                f"{what} is damaged or in a closed format, so it could be searched only in part. "
                "Search it for the person by hand."
            )
            left.append(Task(holding.of[0] if holding else key, holding.table.owner if holding else None, text))
        left += side_files.remove_scratch(context.home)
        side_files.erase_from(context, space, swap)
    # Before the erasure counts as done, and again after, so that a restore does not find it unfinished.
    _erase_from_backups(context)
    with context.ledger.write() as tx:
        left = [replace(task, place=swap.text(task.place), text=swap.text(task.text)) for task in left]
        request = requests.end(tx, context, request, RequestState.HELD if held else RequestState.DONE, left)
        but = "".join(f"but for the evidence of incident {each.incident}, under a legal hold. " for each in held)
        rows = sum(len(hit.rows) for hit in hits)
        journal.note(tx, context, f"finished erasure {request.id}", request.feed, reason=but.strip(), rows=rows)
    _erase_from_backups(context)
    if not held:
        context.store.remove_note(f"{requests.NOTES}/{request.token}")
    kept = left_as_they_are(context.project, places)
    return Erased(request, hits, held, _open_tasks(context, request.id), deliveries, kept, drills)


def _erase_from_backups(context: Context) -> None:
    """One new backup takes the place of all that could name the person."""
    backups.note_erasures(context.ledger, context.store)
    backups.make(context.ledger, context.store, drop_earlier=True)
    for name in context.store.notes(backups.REPLACED):
        context.store.remove_note(f"{backups.REPLACED}/{name}")


def _replace(replacing: FileReplacement, notes: _Notes) -> tuple[list[Hit], list[Task], list[Delivery]]:
    context = replacing.context
    hits, left, deliveries = list[Hit](), list[Task](), dict[str, Delivery]()
    for number in range(_ROUNDS):
        hits += (found := replacing.search())
        notes.add(found)
        notes.save(context)
        if not replacing.commit() and number:
            return hits, left, list(deliveries.values())
        if found or not number:
            swapped = {(name, column) for name, column in notes.columns}
            rederiving = DerivedValues(replacing, swapped, set(notes.files), replacing.space.folder / f"dbt{number}")
            left += rederiving.run()
            notes.tables = sorted({*notes.tables, *rederiving.products})
        lingers = warehouse.forget(context, targets_of(context)[0].path)
        deliveries |= {each.copy: each for each in drain(context, [WAREHOUSE] if lingers else [])}
        # A database file is rebuilt from the last one, whose rows can stay behind in its free blocks.
        in_files = [c.name for c in context.project.copies.values() if c.address.kind is CopyFormat.DUCKDB]
        deliveries |= {each.copy: each for each in drain(context, deliveries.keys() & in_files)}
        leases.wait_for_readers(context)
    raise Refusal(
        "Other commands kept storing new rows of the person during the erasure. The next run goes on with the erasure."
    )


def _unnamed(context: Context, space: LocalWorkspace, swap: Swap) -> Iterator[StoredFile]:
    """Whose rows an unnamed file has is not known, so all go. A sensor may be about to name a message."""
    with context.ledger.read() as tx:
        names = file_references.named(tx, context.store)
    for each in (each for each in context.store.listing() if file_references.stem(each.key) not in names):
        is_text = each.key.endswith(".json") and not each.key.endswith(PARTS)
        if not is_text or files.rewrite(space, context.store.path(each.key), Editor(swap)):
            yield each


def _held(context: Context, hits: list[Hit]) -> list[LegallyHeld]:
    keys = {hit.key for hit in hits}
    with context.ledger.read() as tx:
        found = [
            LegallyHeld(hold.incident_id, hold.reason, len(keys & {key for pin in pinned for key in pin.files}))
            for hold in requests.holds(tx)
            for pinned in [incidents.pinned(tx, hold.incident_id)]
        ]
    return [each for each in found if each.files]
