"""Reverts one product, and what was built from it, in one release."""

from dataclasses import dataclass, replace

from sqlalchemy import Connection, func, select

from tidegate import prose
from tidegate.errors import Refusal
from tidegate.next_action import REASON, NextAction
from tidegate.pipeline.gate import timeliness
from tidegate.pipeline.gate.version_policies import Moves, revisions_among
from tidegate.pipeline.labels import derivation
from tidegate.pipeline.release import change_notices, holds
from tidegate.pipeline.release.differences import CandidateDifferences
from tidegate.project.contracts.tables import VersionPolicy
from tidegate.project.project import Project
from tidegate.quality.lineage import emitting
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.rows import add_all
from tidegate.storage.ledger.schema.restatements import fallbacks
from tidegate.storage.ledger.types import Label, Published, Release, ReleaseKind, Version
from tidegate.storage.records import journal, releases, revisions, versions
from tidegate.storage.records.releases import PartitionId
from tidegate.storage.records.state import LedgerState, read_state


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

    @property
    def moves(self) -> Moves:
        return {(each.product, each.partition): each.then for each in self.reversals if each.changes_rows}


def preview(context: Context, product: str, to_release: int | None = None) -> Rollback:
    """By default, go back to before the newest release that the product's published rows come from."""
    context.project.product(product)
    with context.ledger.read() as tx:
        return _work_out(tx, context, product, to_release)


def carry_out(context: Context, previewed: Rollback, reason: str) -> Release:
    reason = journal.required_reason(reason)
    with context.ledger.read() as tx:
        state = read_state(tx)
    measures = CandidateDifferences()
    measures.take(context, state, revisions_among(context.project, state, previewed.moves))
    with context.ledger.write() as tx:
        state = read_state(tx)
        revised = revisions_among(context.project, state, previewed.moves)
        rollback = _work_out(tx, context, previewed.product, previewed.to_release)
        if rollback.reversals != previewed.reversals or not measures.cover(state, revised):
            raise Refusal(
                "What is published changed after the preview, so nothing was rolled back. Run the rollback again."
            )
        release = releases.make(tx, context, ReleaseKind.ROLLBACK, reason, rollback.moves)
        revisions.make(tx, context, release, reason, measures.get(state, revised))
        for each in rollback.reversals:
            if each.then and not each.changes_rows:
                releases.confirm(tx, each.then)
        hold = holds.place(tx, context, rollback.product, f"rolled back in release {release.id}: {reason}")
        last = tx.scalar(select(func.max(schema.versions.c.id)))
        add_all(tx, fallbacks, [{"release_id": release.id, "hold_id": hold.id, "last_version": last}])
        change_notices.of_rollback(tx, context, state.contracts)
        derivation.refresh(tx, context, release)
        emitting.released(tx, context, release)
    return release


def _work_out(tx: Connection, context: Context, product: str, to_release: int | None) -> Rollback:
    state = read_state(tx)
    published = state.published
    if to_release is None:
        to_release = _newest_origin(tx, product, state) - 1
    elif to_release:
        releases.get(tx, to_release)
    now, then = published.get(product, {}), releases.published_at(tx, to_release).get(product, {})
    found = (
        Reversal(product, key, now[key].version if key in now else None, then[key].version if key in then else None)
        for key in sorted(now.keys() | then.keys())
    )
    reversals = [each for each in found if each.changes_rows]
    if not reversals:
        raise Refusal(
            f"{product} has the same rows now as in release {to_release}. See: {NextAction('history', product)}"
        )
    for name in context.project.descendants(product):
        reversals += _follow(tx, name, state, reversals)
    rollback = Rollback(product, to_release, tuple(reversals))
    if why := _unfit(tx, context.project, state, rollback):
        raise Refusal(
            f"{product} cannot go back to release {to_release}: {why}. "
            f"Restate it with `{NextAction('backfill', product)}`, or take "
            f"the rows away with `{NextAction('withdraw', product, reason=REASON)}`."
        )
    return rollback


def _unfit(tx: Connection, project: Project, state: LedgerState, rollback: Rollback) -> str | None:
    """Say why readers must not be served what the rollback would leave them."""
    by_product = {name: dict(by_partition) for name, by_partition in state.published.items()}
    for each in rollback.reversals:
        by_product.setdefault(each.product, {}).pop(each.partition, None)
        if each.then:
            by_product[each.product][each.partition] = Published(each.then, each.then, 0)
    labeller = derivation.read_labeller(tx, project, by_product)
    for partition_id, then in rollback.moves.items():
        if project.tables[partition_id[0]].policy is VersionPolicy.COMPENSATE:
            return f"the versionPolicy of {partition_id[0]} is compensate, so its published rows stay"
        if then and then.expired:
            return f"retention has removed those rows of {prose.subject(*partition_id)}"
        if then and partition_id in state.withdrawn and state.withdrawn[partition_id].version.digest == then.digest:
            return f"{prose.subject(*partition_id)} had the very rows that were withdrawn"
        if then and (labelled := labeller.label(then)).label is Label.SUSPECT:
            return f"{prose.subject(*partition_id)} is suspect there too ({labelled.reason})"
    for name in dict.fromkeys(name for name, _ in rollback.moves):
        limit, after = project.tables[name].service.freshness, replace(state, published=by_product)
        if limit and by_product[name] and (age := timeliness.age(project, after, name)) > limit:
            return f"{name} would be {prose.duration(age)} old, and its contract allows {prose.duration(limit)}"
    return None


def _newest_origin(tx: Connection, product: str, state: LedgerState) -> int:
    """Rollbacks do not count, so that a second one goes further back and does not undo the first."""
    forward = {release.id for release in releases.find(tx, schema.releases.c.kind != ReleaseKind.ROLLBACK)}
    current = {entry.version.id for entry in state.published.get(product, {}).values()}
    current |= {each.version.id for (name, _), each in state.withdrawn.items() if name == product}
    origins = [
        change.release_id
        for change in releases.changes(tx, schema.changes.c.product == product)
        if change.release_id in forward and change.version_id in current
    ]
    if not origins:
        raise Refusal(f"Nothing of {product} is published, so there is nothing to roll back.")
    return max(origins)


def _follow(tx: Connection, product: str, state: LedgerState, reverted: list[Reversal]) -> list[Reversal]:
    """Give each partition its newest version that passed the gate and is built on none of the reverted rows."""
    after: dict[PartitionId, str | None] = dict.fromkeys(state.withdrawn)
    after |= {(r.product, r.partition): r.then.digest if r.then else None for r in reverted}
    passed = versions.find(tx, schema.versions.c.product == product, schema.versions.c.passed_at.is_not(None))
    members = versions.members_of(tx, {version.inputs for version in passed})
    upstream = versions.by_id(tx, (other for each in members.values() for other in each.versions))
    gone_back = {v.id for v in upstream.values() if after.get((v.product, v.partition), v.digest) != v.digest}
    sound = {inputs for inputs, each in members.items() if gone_back.isdisjoint(each.versions)}
    newest = {version.partition: version for version in passed if version.inputs in sound}
    # What was withdrawn along with its inputs comes back with them.
    restored = {(each.product, each.partition) for each in reverted if each.then}
    back = [
        Reversal(product, partition, None, version)
        for partition, version in sorted(newest.items())
        if (gone := state.withdrawn.get((product, partition)))
        and gone.version.digest != version.digest
        and any((upstream[v].product, upstream[v].partition) in restored for v in members[version.inputs].versions)
    ]
    return back + [
        Reversal(product, partition, entry.version, newest.get(partition))
        for partition, entry in state.published.get(product, {}).items()
        if entry.basis.inputs not in sound
    ]
