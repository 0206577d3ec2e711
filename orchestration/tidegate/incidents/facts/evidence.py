"""What an incident pins, so that nothing overwrites or expires it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict

from sqlalchemy import Connection, select

from tidegate import clock
from tidegate.engines.errors import EngineError
from tidegate.engines.local.workspace import open_workspace
from tidegate.errors import TidegateError
from tidegate.pipeline.labels.snapshots import read_snapshot
from tidegate.pipeline.verify.recorded import read_recorded
from tidegate.project.contracts.copies import Copy
from tidegate.project.partitions import KeyRange
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.rows import add_all, in_chunks
from tidegate.storage.ledger.schema.incidents import pins
from tidegate.storage.ledger.types import Batch, ReleaseKind, Version
from tidegate.storage.records import audits, batches, incidents, releases, versions
from tidegate.storage.records.incidents import Pin, PinKind

TAKING_BACK = (ReleaseKind.ROLLBACK, ReleaseKind.WITHDRAWAL)


def in_force_in(
    tx: Connection, context: Context, table: str, keys: KeyRange, release: int | None
) -> tuple[list[Batch], list[Version]]:
    """Return what a table holds in a range: now, or at a release."""
    release = release or _before_taking_back(tx, [table, *context.project.descendants(table)])
    by_product = releases.published(tx) if release is None else releases.published_at(tx, releases.get(tx, release).id)
    if table in context.project.products:
        entries = [entry for key, entry in by_product.get(table, {}).items() if key in keys]
        return [], list({v.id: v for entry in entries for v in (entry.version, entry.basis)}.values())
    # A file may have landed again already, while readers still have what was built from the one before.
    built = [entry.basis for name in context.project.descendants(table) for entry in by_product.get(name, {}).values()]
    # A product that was kept back stands on upstream rows that have been replaced since.
    current = {(each.product, each.partition, each.digest) for each in built}
    built += [each for each in behind(tx, built)[1] if (each.product, each.partition, each.digest) not in current]
    read = {b.id: b for each in read_recorded(tx, built).values() for b in each.batches if b.feed == table}
    names = {batch.name for batch in read.values()}
    unread = [] if release else [batch for batch in batches.in_force(tx, table) if batch.name not in names]
    return [batch for batch in (*read.values(), *unread) if batch.partition in keys], []


def _before_taking_back(tx: Connection, tables: list[str]) -> int | None:
    """On-call may well roll back first and open the incident second. What was bad is then what went before."""
    touching = select(schema.changes.c.release_id).where(schema.changes.c.product.in_(tables))
    made = releases.find(tx, schema.releases.c.id.in_(touching))
    published = [each.id for each in made if each.kind not in TAKING_BACK]
    return published[-1] if published and published[-1] != made[-1].id else None


def behind(tx: Connection, built: Iterable[Version]) -> tuple[list[Batch], list[Version]]:
    """Return the batches and the other versions that some versions were built from, at any distance."""
    landed: dict[int, Batch] = {}
    upstream: dict[int, Version] = {}
    while built := list(built):
        inputs = read_recorded(tx, built).values()
        landed |= {batch.id: batch for each in inputs for batch in each.batches}
        built = {v.id: v for each in inputs for v in each.upstream if v.id not in upstream}.values()
        upstream |= {version.id: version for version in built}
    return list(landed.values()), list(upstream.values())


def pins_for(
    tx: Connection, bad_batches: Sequence[Batch], bad_versions: Sequence[Version], reached: Iterable[int]
) -> Iterator[Pin]:
    """`reached` are the versions that the bad data went into."""
    affected = [*bad_versions, *versions.by_id(tx, reached).values()]
    landed, upstream = behind(tx, affected)
    for bad, group in ((True, bad_batches), (False, landed)):
        for batch in group:
            yield Pin(PinKind.BATCH, batch.feed, str(batch.id), _kept(batch.original, batch.rows, batch.rejected), bad)
    for bad, built in ((True, bad_versions), (False, [*affected, *upstream])):
        for version in built:
            yield Pin(PinKind.VERSION, version.product, str(version.id), _kept(version.rows), bad)
    batch_audits = [audits.get(tx, batch.audit_id) for batch in bad_batches if batch.audit_id]
    for audit in (*batch_audits, *audits.of_versions(tx, [version.id for version in affected]).values()):
        yield Pin(PinKind.RESULTS, "", str(audit.id), _kept(audit.messages, *(r.failing for r in audit.results)))
    code = {version.project for version in (*affected, *upstream)}
    for chunk in in_chunks([audit.id for audit in batch_audits]):
        code.update(tx.scalars(select(schema.audits.c.project).where(schema.audits.c.id.in_(chunk))))
    archives = select(schema.projects.c.digest, schema.projects.c.archive).where(schema.projects.c.digest.in_(code))
    yield from (Pin(PinKind.CODE, "", row.digest, [row.archive]) for row in tx.execute(archives))


def _kept(*keys: str | None) -> list[str]:
    return [key for key in keys if key]


def snapshot(context: Context, copy: Copy) -> Pin:
    """Keep a copy as it really is. One that cannot be read is said to be so, and stops nothing."""
    from tidegate.pipeline.delivery.credentials import scrubbed
    from tidegate.pipeline.verify.copies import open_copy
    from tidegate.quality.compare.sides import FileSide, RelationSide

    context.progress(f"Keeping a snapshot of {copy.name}")
    try:
        with open_workspace(context.home.settings.memory_limit) as space:
            side = open_copy(context.home, space, copy, copy.name)
            if isinstance(side, FileSide):
                key = context.store.put("evidence", side.path, context.home.path(copy.target).suffix)
            else:
                assert isinstance(side, RelationSide)
                key = context.store.put("evidence", space.write_parquet(f"from {side.relation}"), ".parquet")
    except (TidegateError, OSError, EngineError) as error:
        return Pin(PinKind.COPY, copy.name, "", [], note=scrubbed(str(error), copy.target))
    return Pin(PinKind.COPY, copy.name, "", [key])


def compared(context: Context, copy: Copy) -> dict[str, object] | None:
    """Say which release an unmanaged copy holds as its snapshot is taken. It is no verification, and alerts nobody."""
    from tidegate.pipeline.verify.copies import verify_copy

    snapshot = read_snapshot(context)
    for finding in verify_copy(context, snapshot, copy):
        # A match that needs no explanation is one with all that is published, provisional rows included.
        whole = finding.outcome == "matches" and not finding.explained
        match = {"matches_release": finding.matches_release, "whole": whole}
        return {"release": snapshot.release, "outcome": finding.outcome, **match}
    return None


def keep(tx: Connection, incident_id: int, found: Iterable[Pin]) -> list[Pin]:
    """Return the pins that are new. What was pinned as an input can be pinned again as bad, and then as declared."""
    known, new = dict[tuple[str, str, str], tuple[bool, bool]](), []
    for pin, is_kept in (*((pin, True) for pin in incidents.pinned(tx, incident_id)), *((pin, False) for pin in found)):
        name, weight = (pin.kind, pin.name, pin.ref), (pin.bad, pin.note == incidents.DECLARED)
        if name not in known or weight > known[name]:
            known[name] = weight
            new += [] if is_kept else [pin]
    add_all(tx, pins, [asdict(pin) | {"incident_id": incident_id, "at": clock.now()} for pin in new])
    return new
