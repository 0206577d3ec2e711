"""Checks the audit log's chain."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from tidegate import prose
from tidegate.storage.context import Context
from tidegate.storage.ledger.schema.governance import audit_log as table
from tidegate.storage.records import audit_log
from tidegate.storage.records.audit_log import REWORDED, TRIMMED, AuditEntry, ChainLink
from tidegate.storage.store.files import Store


@dataclass(frozen=True)
class Break:
    entry: int
    message: str


@dataclass(frozen=True)
class ChainCheck:
    entries: int
    head: ChainLink
    breaks: list[Break]


def check(context: Context, anchors: Sequence[ChainLink] = ()) -> ChainCheck:
    """An anchor is a head that was noted elsewhere. It exposes a chain that was worked out again after a change."""
    with context.ledger.read() as tx:
        head = audit_log.head(tx)
        try:
            amendments = list(audit_log.entries(tx, table.c.action.in_((REWORDED, TRIMMED))))
            found = list(breaks(audit_log.entries(tx), amendments, head, anchors))
            found += _changed_statements(context.store, audit_log.entries(tx, table.c.statement.is_not(None)))
        except (ValueError, TypeError, AttributeError) as error:
            found = [Break(0, f"An entry was changed into something that cannot be read: {error}.")]
        count = len(tx.execute(table.select().with_only_columns(table.c.id)).all())
    return ChainCheck(count, head, sorted(found, key=lambda each: each.entry))


def breaks(
    entries: Iterable[AuditEntry], amendments: Sequence[AuditEntry], head: ChainLink, anchors: Sequence[ChainLink] = ()
) -> Iterator[Break]:
    vouched = audit_log.vouched_for(amendments)
    last = max((ChainLink(**each.facts) for each in amendments if each.action == TRIMMED), default=ChainLink())
    for anchor in anchors:
        if anchor.id <= last.id and anchor != last:
            message = f"Entry {anchor.id} has expired, so it cannot serve as an anchor. Use a later anchor."
            yield Break(anchor.id, message)
    for entry in entries:
        if entry.id > last.id + 1:
            yield _missing(last.id + 1, entry.id - 1)
        elif entry.previous != last.hash:
            yield Break(entry.id, f"Entry {entry.id} does not follow from the one before it.")
        if entry.hash != entry.hash_now() or entry.digest_now() != vouched.get(entry.id, entry.digest):
            yield Break(entry.id, f"Entry {entry.id} was changed.")
        last = ChainLink(entry.id, entry.hash)
        if any(anchor.id == last.id and anchor != last for anchor in anchors):
            yield Break(entry.id, f"Entry {entry.id} is not the anchor's: it or an earlier one was replaced.")
    if (end := max(each.id for each in (head, *anchors))) > last.id:
        yield _missing(last.id + 1, end)
    elif head != last:
        yield Break(last.id, f"Entry {last.id} is not the one that was written last.")


def _missing(first: int, last: int) -> Break:
    which = f"Entry {first} is" if first == last else f"Entries {prose.span(str(first), str(last))} are"
    return Break(first, f"{which} missing.")


def _changed_statements(store: Store, entries: Iterable[AuditEntry]) -> Iterator[Break]:
    for entry in entries:
        if not (intact := store.is_intact(entry.statement or "")):
            what = "is missing from the store" if intact is None else "was changed"
            yield Break(entry.id, f"The query of entry {entry.id} {what}.")
