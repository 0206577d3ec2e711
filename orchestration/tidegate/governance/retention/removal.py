"""Carries retention out: the ledger lets go of files first, and they are removed second."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from sqlalchemy import ColumnElement, Connection, select, update

from tidegate import clock, prose
from tidegate.governance import audit_chain
from tidegate.governance.retention.expiry import Expiry, find_expired
from tidegate.grouping import grouped
from tidegate.pipeline.verify.stored import recorded_files
from tidegate.quality.monitors import stored_profiles
from tidegate.quality.rules import key_index
from tidegate.storage import leases
from tidegate.storage.context import Context
from tidegate.storage.ledger import file_references, schema
from tidegate.storage.ledger.rows import in_chunks
from tidegate.storage.ledger.types import Batch, Version
from tidegate.storage.records import audit_log, journal
from tidegate.storage.recovery import backups, unmarked_stores
from tidegate.storage.store.files import EXPIRED, PARTS, StoredFile

# A sensor takes no lease, and names what it stores a moment later.
_ORPHANED_AFTER_SECONDS = 3600


@dataclass(frozen=True)
class Retained:
    expiry: Expiry
    # Files that nothing named even before, as a killed process leaves them.
    orphans: int
    # Zero in a preview.
    files: int = 0
    bytes: int = 0
    # Then it is evidence, and none of it is removed.
    audit_log_is_broken: bool = False
    # Files that nothing names, and that stay because they were there when the ledger was restored or upgraded.
    unnamed_kept: int = 0


def preview(context: Context, *, unnamed_too: bool = False) -> Retained:
    with context.ledger.read() as tx:
        expiry, names = find_expired(tx, context), file_references.named(tx, context.store)
    kept = set() if unnamed_too else _kept(context, names)
    orphans = len(_unnamed(context, names | kept, set(), clock.machine_seconds()))
    if expiry.audit_through and audit_chain.check(context).breaks:
        expiry = replace(expiry, audit_through=None, audit_entries=0)
        return Retained(expiry, orphans, audit_log_is_broken=True, unnamed_kept=len(kept))
    return Retained(expiry, orphans, unnamed_kept=len(kept))


def _kept(context: Context, names: set[str]) -> set[str]:
    if not (kept := unmarked_stores.kept(context.store)):
        return set()
    return {file_references.stem(each.key) for each in context.store.listing() if each.key in kept} - names


def apply(context: Context, *, unnamed_too: bool = False) -> Retained:
    store = context.store
    with leases.upkeep(context):
        started, planned = clock.machine_seconds(), preview(context, unnamed_too=unnamed_too)
        with context.ledger.read() as tx:
            before = file_references.named(tx, store)
        with context.ledger.write() as tx:
            # An incident or a rollback may have come to need some of it meanwhile.
            expiry = find_expired(tx, context)
            if not planned.expiry.audit_through:
                expiry = replace(expiry, audit_through=None, audit_entries=0)
            _let_go(tx, context, expiry)
        leases.wait_for_readers(context)
        with context.ledger.read() as tx:
            names = file_references.named(tx, store)
        kept = set() if unnamed_too else _kept(context, before)
        files, size = remove(context, _unnamed(context, names | kept, before - names, started), "retention")
        if unnamed_too:
            store.remove_note(unmarked_stores.KEPT)
        if backups.is_behind(context.ledger, backups.listed(store)):
            backups.make(context.ledger, store)
    return replace(planned, expiry=expiry, files=files, bytes=size)


def remove(context: Context, files: Sequence[StoredFile], reason: str) -> tuple[int, int]:
    """Return how many files they were, and how many bytes that freed."""
    keys, size = [each.key for each in files], sum(each.size for each in files)
    if files:
        with context.ledger.write() as tx:
            file_references.forget_remarks(tx, keys)
            facts = {"files": len(files), "bytes": size}
            audit_log.append(tx, context, leases.REMOVED, "the store", reason=reason, facts=facts)
        # The earlier backups name these files, and would restore a ledger whose rows are gone.
        backups.make(context.ledger, context.store, drop_earlier=True)
    key_index.forget(context.store, keys)
    stored_profiles.forget(context.store, keys)
    return len(files), max(size - context.store.remove(keys), 0)


def _unnamed(context: Context, names: set[str], let_go: set[str], since: float) -> list[StoredFile]:
    """A file that was stored again `since` is about to be named again."""
    files = list(context.store.listing())
    named = {*recorded_files(context), *(each.key for each in files if file_references.stem(each.key) in names)}
    # Any orphan could be a part that such a list has lost.
    has_broken_list = not all(context.store.is_intact(key) for key in named if key.endswith(PARTS))
    return [
        each
        for each in files
        if (stem := file_references.stem(each.key)) not in names
        and (stem in let_go or not has_broken_list)
        and each.written_at <= since - (0 if stem in let_go else _ORPHANED_AFTER_SECONDS)
    ]


def _let_go(tx: Connection, context: Context, expiry: Expiry) -> None:
    """Their records stay, with counts and fingerprints, so that history and lineage are as they were."""
    batches, versions, audits = schema.batches, schema.versions, schema.audits
    for chunk in in_chunks([batch.id for batch in expiry.batches]):
        tx.execute(update(batches).where(batches.c.id.in_(chunk)).values(original=EXPIRED, rows=None, rejected=None))
        _drop_evidence(tx, audits.c.batch_id.in_(chunk))
    for chunk in in_chunks([version.id for version in (*expiry.replaced, *expiry.abandoned)]):
        tx.execute(update(versions).where(versions.c.id.in_(chunk)).values(rows=EXPIRED, adjusted=None))
        _drop_evidence(tx, audits.c.version_id.in_(chunk))
    for table, what, span, rows in summaries(expiry):
        journal.note(tx, context, "expired", table, partition=span, reason=what, rows=rows)
    if expiry.audit_through:
        audit_log.trim(tx, context, expiry.audit_through)


def _drop_evidence(tx: Connection, chosen: ColumnElement[bool]) -> None:
    own = schema.results.c.audit_id.in_(select(schema.audits.c.id).where(chosen))
    tx.execute(update(schema.results).where(own).values(failing=None))
    tx.execute(update(schema.audits).where(chosen).values(messages=None))


def summaries(expiry: Expiry) -> Iterator[tuple[str, str, str, int]]:
    """Yield a table, what expires of it, in which partitions, and how many rows that is."""
    kinds: list[tuple[Sequence[Batch | Version], str, str | None]] = [
        (expiry.batches, "batch", "batches"),
        (expiry.replaced, "replaced version", None),
        (expiry.abandoned, "abandoned candidate", None),
    ]
    for held, noun, plural in kinds:
        by_table = grouped(held, lambda each: each.feed if isinstance(each, Batch) else each.product)
        for table, own in by_table.items():
            keys = sorted(each.partition for each in own)
            rows = sum(each.row_count or 0 for each in own)
            yield table, prose.count(len(own), noun, plural), prose.span(keys[0], keys[-1]), rows
