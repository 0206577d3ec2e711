"""Releases, and the pointers that say which versions are published."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, func, select, union, update

from tidegate import clock
from tidegate.errors import TidegateError
from tidegate.next_action import NextAction
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.query_cache import cached_query
from tidegate.storage.ledger.rows import add_all, records
from tidegate.storage.ledger.types import Change, Label, Published, Release, ReleaseKind, Version, Withdrawn
from tidegate.storage.records import audit_log, versions

# A product and one of its partitions.
PartitionId = tuple[str, str]
# By product, then by partition in time order.
PublishedPartitions = dict[str, dict[str, Published]]

_published, _changes, _releases = schema.published, schema.changes, schema.releases


@cached_query
def latest_number(tx: Connection) -> int:
    return tx.scalar(select(func.max(_releases.c.id))) or 0


def find(tx: Connection, *conditions: ColumnElement[bool]) -> list[Release]:
    return records(Release, tx, select(_releases).where(*conditions).order_by(_releases.c.id))


@cached_query
def get(tx: Connection, number: int) -> Release:
    latest = latest_number(tx)
    if not 1 <= number <= latest:
        known = f"The latest is {latest}; see: {NextAction('history')}" if latest else "Nothing has been published yet."
        raise TidegateError(f"There is no release {number}. {known}")
    if not (found := find(tx, _releases.c.id == number)):
        raise TidegateError(f"Release {number} was undone when the ledger was restored. See: {NextAction('history')}")
    return found[0]


def changes(tx: Connection, *conditions: ColumnElement[bool]) -> list[Change]:
    found = records(Change, tx, select(_changes).where(*conditions))
    return sorted(found, key=lambda change: (change.release_id, change.product, change.partition))


def published(tx: Connection) -> PublishedPartitions:
    return {product: dict(by_partition) for product, by_partition in _read_published(tx).items()}


@cached_query
def _read_published(tx: Connection) -> PublishedPartitions:
    ids = union(select(_published.c.version_id), select(_published.c.basis_id))
    known = {version.id: version for version in versions.find(tx, schema.versions.c.id.in_(ids))}
    columns: Any = _published.c[
        "partition", "product", "version_id", "basis_id", "release_id", "label", "label_reason", "warned"
    ]
    by_product: PublishedPartitions = {}
    rows: list[Any] = sorted(map(tuple, tx.execute(select(*columns)).all()))
    for partition, product, version, basis, release, label, reason, warned in rows:
        entry = Published(known[version], known[basis], release, Label(label), reason, warned)
        by_product.setdefault(product, {})[partition] = entry
    return by_product


def published_at(tx: Connection, number: int) -> PublishedPartitions:
    """Return what was published once release `number` was made, with the labels that it was released under."""
    last = {(change.product, change.partition): change for change in changes(tx, _changes.c.release_id <= number)}
    known = versions.by_id(tx, (change.version_id for change in last.values() if change.version_id))
    by_product: PublishedPartitions = {}
    for (product, partition), change in sorted(last.items()):
        if change.version_id:
            version = known[change.version_id]
            entry = Published(version, version, change.release_id, change.label, "", change.warned)
            by_product.setdefault(product, {})[partition] = entry
    return by_product


@cached_query
def withdrawn(tx: Connection, through: int | None = None) -> dict[PartitionId, Withdrawn]:
    """Return the partitions whose latest change, by release `through` if one is named, was a withdrawal."""
    reasons = {each.id: each.reason for each in find(tx, _releases.c.kind == ReleaseKind.WITHDRAWAL)}
    if not reasons:
        return {}
    products = select(_changes.c.product).where(_changes.c.release_id.in_(reasons))
    had: dict[PartitionId, int] = {}
    gone: dict[PartitionId, int] = {}
    last = through or latest_number(tx)
    for change in changes(tx, _changes.c.product.in_(products), _changes.c.release_id <= last):
        partition_id = change.product, change.partition
        if change.version_id:
            had[partition_id] = change.version_id
            gone.pop(partition_id, None)
        elif change.release_id in reasons:
            gone[partition_id] = change.release_id
    known = versions.by_id(tx, (had[partition_id] for partition_id in gone))
    return {
        partition_id: Withdrawn(known[had[partition_id]], number, reasons[number])
        for partition_id, number in sorted(gone.items())
    }


def make(
    tx: Connection,
    context: Context,
    kind: ReleaseKind,
    reason: str,
    moves: Mapping[PartitionId, Version | None],
    *,
    after: int = 0,
) -> Release:
    """Publish versions, or take partitions away. Labelling them is the caller's next step."""
    number = max(latest_number(tx), after) + 1
    release = Release(number, kind, clock.now(), context.actor, reason, context.run, context.project.digest)
    add_all(tx, _releases, [asdict(release)])
    rows, products = sum(each.row_count for each in moves.values() if each), {product for product, _ in moves}
    audit_log.append(tx, context, "released", f"release {number}, {kind}", reason=reason, tables=products, rows=rows)
    label = Label.WITHDRAWN if kind is ReleaseKind.WITHDRAWAL else Label.GOOD
    for (product, partition), version in moves.items():
        row = {"release_id": number, "product": product, "partition": partition, "label": label, "warned": False}
        add_all(tx, _changes, [row | {"version_id": version and version.id}])
        tx.execute(delete(_published).where(*_at(product, partition)))
        if version:
            add_all(tx, _published, [row | {"version_id": version.id, "basis_id": version.id, "label_reason": ""}])
    return release


def confirm(tx: Connection, basis: Version) -> None:
    """Record that another build gave the rows that are already published."""
    tx.execute(update(_published).where(*_at(basis.product, basis.partition)).values(basis_id=basis.id))


def set_label(
    tx: Connection, partition_id: PartitionId, label: Label, reason: str, warned: bool, *, in_release: Release | None
) -> None:
    tx.execute(update(_published).where(*_at(*partition_id)).values(label=label, label_reason=reason, warned=warned))
    if in_release:
        same = (
            _changes.c.release_id == in_release.id,
            _changes.c.product == partition_id[0],
            _changes.c.partition == partition_id[1],
        )
        tx.execute(update(_changes).where(*same).values(label=label, warned=warned))


def _at(product: str, partition: str) -> tuple[ColumnElement[bool], ...]:
    return _published.c.product == product, _published.c.partition == partition
