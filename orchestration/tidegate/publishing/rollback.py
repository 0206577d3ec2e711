"""Reverts one product, and what was built from it, in one release."""

from dataclasses import dataclass

from sqlalchemy import Connection

from tidegate.errors import Refusal
from tidegate.ledger import journal, labels, releases, schema, versions
from tidegate.ledger.context import Context
from tidegate.ledger.records import Release, ReleaseKind, Version
from tidegate.ledger.releases import Shelves, Slot
from tidegate.lineage import emitting
from tidegate.publishing import holds


@dataclass(frozen=True)
class Reversal:
    product: str
    partition: str
    now: Version | None
    # Missing if the partition was not published then, and so is taken away.
    then: Version | None

    @property
    def changes_rows(self) -> bool:
        return (self.now and self.now.digest) != (self.then and self.then.digest)


@dataclass(frozen=True)
class Rollback:
    product: str
    to_release: int
    reversals: tuple[Reversal, ...]


def preview(context: Context, product: str, to_release: int | None = None) -> Rollback:
    """By default, go back to before the newest release that the product's published rows come from."""
    context.project.product(product)
    with context.ledger.read() as tx:
        return _work_out(tx, context, product, to_release)


def carry_out(context: Context, previewed: Rollback, reason: str) -> Release:
    reason = journal.required_reason(reason)
    with context.ledger.write() as tx:
        rollback = _work_out(tx, context, previewed.product, previewed.to_release)
        if rollback.reversals != previewed.reversals:
            raise Refusal("What is published changed after the preview, so nothing was rolled back. Ask again.")
        moves = {(each.product, each.partition): each.then for each in rollback.reversals if each.changes_rows}
        release = releases.make(tx, context, ReleaseKind.ROLLBACK, reason, moves)
        for each in rollback.reversals:
            if each.then and not each.changes_rows:
                releases.confirm(tx, each.then)
        holds.place(tx, context, rollback.product, f"rolled back in release {release.id}: {reason}")
        labels.refresh(tx, context, release)
        emitting.released(tx, context, release)
    return release


def _work_out(tx: Connection, context: Context, product: str, to_release: int | None) -> Rollback:
    published = releases.published(tx)
    if to_release is None:
        to_release = _newest_origin(tx, product, published) - 1
    elif to_release:
        releases.get(tx, to_release)
    now, then = published.get(product, {}), releases.published_at(tx, to_release).get(product, {})
    found = (
        Reversal(product, key, now[key].version if key in now else None, then[key].version if key in then else None)
        for key in sorted(now.keys() | then.keys())
    )
    reversals = [each for each in found if each.changes_rows]
    if not reversals:
        raise Refusal(f"{product} has the same rows now as in release {to_release}. See: tidegate history {product}")
    for name in context.project.descendants(product):
        reversals += _follow(tx, name, published, reversals)
    return Rollback(product, to_release, tuple(reversals))


def _newest_origin(tx: Connection, product: str, published: Shelves) -> int:
    """Rollbacks do not count, so that a second one goes further back and does not undo the first."""
    forward = {release.id for release in releases.find(tx, schema.releases.c.kind != ReleaseKind.ROLLBACK)}
    current = {entry.version.id for entry in published.get(product, {}).values()}
    origins = [
        change.release_id
        for change in releases.changes(tx, schema.changes.c.product == product)
        if change.release_id in forward and change.version_id in current
    ]
    if not origins:
        raise Refusal(f"Nothing of {product} is published, so there is nothing to roll back.")
    return max(origins)


def _follow(tx: Connection, product: str, published: Shelves, reverted: list[Reversal]) -> list[Reversal]:
    """Give each partition its newest version that passed the gate and is built on none of the reverted rows."""
    after: dict[Slot, str | None] = {(r.product, r.partition): r.then.digest if r.then else None for r in reverted}
    passed = versions.find(tx, schema.versions.c.product == product, schema.versions.c.passed_at.is_not(None))
    members = versions.members_of(tx, {version.inputs for version in passed})
    upstream = versions.by_id(tx, (other for each in members.values() for other in each.versions))
    sound = {
        inputs
        for inputs, each in members.items()
        if all(
            after.get((other.product, other.partition), other.digest) == other.digest
            for other in (upstream[version] for version in each.versions)
        )
    }
    newest = {version.partition: version for version in passed if version.inputs in sound}
    return [
        Reversal(product, partition, entry.version, newest.get(partition))
        for partition, entry in published.get(product, {}).items()
        if entry.basis.inputs not in sound
    ]
