"""Releases, and the pointers that say which versions are published."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, func, select, tuple_, union

from tidegate import clock
from tidegate.errors import TidegateError
from tidegate.next_action import NextAction
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.query_cache import cached_query, in_scope
from tidegate.storage.ledger.rows import add_all, change_all, records
from tidegate.storage.ledger.types import Change, Label, Published, Release, ReleaseKind, Version, Withdrawn
from tidegate.storage.records import audit_log, versions

# A product and one of its partitions.
PartitionId = tuple[str, str]
# By product, then by partition in time order.
PublishedPartitions = dict[str, dict[str, Published]]

_published, _changes, _releases = schema.published, schema.changes, schema.releases
_KEYS = ("product", "partition")
_POINTERS: Any = select(
    *_published.c["partition", "product", "version_id", "basis_id", "release_id", "label", "label_reason", "warned"]
)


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
    asked = in_scope(tx, _published.c.product)
    ids = union(select(_published.c.version_id).where(*asked), select(_published.c.basis_id).where(*asked))
    known = {version.id: version for version in versions.find(tx, schema.versions.c.id.in_(ids))}
    by_product: PublishedPartitions = {}
    rows: list[Any] = sorted(map(tuple, tx.execute(_POINTERS.where(*asked)).all()))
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
    made = {"release_id": number, "label": label, "warned": False}
    moved = [made | {"product": name, "partition": key, "version_id": v and v.id} for (name, key), v in moves.items()]
    add_all(tx, _changes, moved)
    of_release = select(*_changes.c[_KEYS]).where(_changes.c.release_id == number)
    tx.execute(delete(_published).where(tuple_(*_published.c[_KEYS]).in_(of_release)))
    kept = [row | {"basis_id": row["version_id"], "label_reason": ""} for row in moved if row["version_id"]]
    add_all(tx, _published, kept)
    return release


def confirm(tx: Connection, *bases: Version) -> None:
    """Record that other builds gave the rows that are already published."""
    change_all(
        tx, _published, _KEYS, [{"product": v.product, "partition": v.partition, "basis_id": v.id} for v in bases]
    )


def set_labels(tx: Connection, entries: Sequence[Published], *, in_release: Release | None) -> None:
    rows = [
        {
            "product": each.version.product,
            "partition": each.version.partition,
            "label": each.label,
            "warned": each.warned,
        }
        for each in entries
    ]
    reasoned = [row | {"label_reason": each.label_reason} for row, each in zip(rows, entries, strict=True)]
    change_all(tx, _published, _KEYS, reasoned)
    if in_release:
        change_all(tx, _changes, ("release_id", *_KEYS), [row | {"release_id": in_release.id} for row in rows])
