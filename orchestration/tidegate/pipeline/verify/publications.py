"""Transformed to published: what readers get is what was built, audited and released, byte for byte."""

from collections.abc import Iterator

from tidegate import prose, sql
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.near_files import NearFiles
from tidegate.pipeline.labels.snapshots import ReleaseSnapshot
from tidegate.pipeline.verify.findings import Check, VerificationFinding
from tidegate.project.partitions import KeyRange
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Published
from tidegate.storage.records import releases
from tidegate.storage.store.files import Store, repair_hint


def verify_publication(
    check: Check, context: Context, near: NearFiles, snapshot: ReleaseSnapshot, keys: KeyRange
) -> list[VerificationFinding]:
    product = check.table
    with context.ledger.read() as tx:
        released = releases.published_at(tx, snapshot.release).get(product, {})
    by_partition = snapshot.by_product.get(product, {})
    partitions = [key for key in sorted(by_partition.keys() | released.keys()) if key in keys]
    store, pairs = context.store, [(by_partition.get(key), released.get(key)) for key in partitions]
    faults = near.each(lambda space, pair: list(_faults(store, space, *pair)), pairs)
    gaps = [
        check.gap(f"{prose.subject(product, key)} {fault}.")
        for key, own in zip(partitions, faults, strict=True)
        for fault in own
    ]
    if gaps or not partitions:
        return gaps
    rows = prose.count(sum(by_partition[key].version.row_count for key in partitions), "row")
    return [check.matches(f"{rows} in {prose.count(len(partitions), 'version')}, as audited and released.")]


def _faults(store: Store, space: LocalWorkspace, entry: Published | None, released: Published | None) -> Iterator[str]:
    if entry is None or released is None or entry.version.id != released.version.id:
        yield "is not published as its releases say. Restore the ledger from a backup"
        return
    version, basis = entry.version, entry.basis
    if not (version.passed_at and basis.passed_at and version.rows) or basis.digest != version.digest:
        yield "is published without a pass of the gate for those rows. Hold it, and backfill it"
        return
    for key, audited in ((version.rows, version.row_count), (version.adjusted, version.adjusted_count)):
        if key is None:
            continue
        if not store.is_unchanged(key):
            yield f"has changed in the store since it was audited. {repair_hint()}"
        elif (count := space.value(f"select count(*) from {sql.read_parquet([store.path(key)])}")) != audited:
            yield f"has {prose.count(count, 'row')}, and was audited with {audited:,}. Backfill it"
