"""Reverts one product, what was built from it, and the tables that had the same cause, in one release."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from sqlalchemy import Connection, func, select

from tidegate import prose
from tidegate.errors import Refusal
from tidegate.next_action import REASON, NextAction
from tidegate.pipeline.gate import timeliness
from tidegate.pipeline.gate.version_policies import Moves, revisions_among
from tidegate.pipeline.labels import derivation
from tidegate.pipeline.release import change_notices, holds
from tidegate.pipeline.release.differences import CandidateDifferences
from tidegate.pipeline.release.shared_causes import Causes, Inputs, causes_of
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
    causes: Causes = field(default_factory=Causes)
    # Its parents and siblings: those that go back with it, and those that stay although they may be bad, with why.
    also: tuple[str, ...] = ()
    left: tuple[tuple[str, str], ...] = ()

    @property
    def moves(self) -> Moves:
        return {(each.product, each.partition): each.then for each in self.reversals if each.changes_rows}


def nothing_published(product: str) -> Refusal:
    return Refusal(f"Nothing of {product} is published, so there is nothing to roll back.")


def preview(context: Context, product: str, to_release: int | None = None, *, alone: bool = False) -> Rollback:
    """By default, go back to before the newest release that the product's published rows come from."""
    context.project.product(product)
    with context.ledger.read() as tx:
        to_release = newest_origin(tx, product) - 1 if to_release is None else to_release
        if to_release < 0:
            raise nothing_published(product)
        own = _work_out(tx, context.project, product, to_release)
        then = [entry.version for entry in releases.published_at(tx, to_release).get(product, {}).values()]
    if alone or not then or len(context.project.products) == len(context.project.descendants(product)) + 1:
        return own
    causes = causes_of(context, [each.now for each in own.reversals if each.now and each.product == product], then)
    with context.ledger.read() as tx:
        return _with_relatives(tx, context.project, own, causes)


def refusals(tx: Connection, project: Project, product: str, numbers: Iterable[int]) -> dict[int, str]:
    """Say for each release why the product cannot go back to it, if it cannot."""
    state = read_state(tx)
    found = {number: _reverting(tx, project, state, product, number) for number in numbers}
    same = "it has the same rows as now"
    return {n: (_unfit(tx, project, state, each) or "") if each.reversals else same for n, each in found.items()}


def carry_out(context: Context, previewed: Rollback, reason: str) -> Release:
    reason = journal.required_reason(reason)
    with context.ledger.read() as tx:
        state = read_state(tx)
    measures = CandidateDifferences()
    measures.take(context, state, revisions_among(context.project, state, previewed.moves))
    with context.ledger.write() as tx:
        state = read_state(tx)
        revised = revisions_among(context.project, state, previewed.moves)
        rollback = _work_out(tx, context.project, previewed.product, previewed.to_release)
        if previewed.also:
            rollback = _with_relatives(tx, context.project, rollback, previewed.causes)
        if rollback.reversals != previewed.reversals or not measures.cover(state, revised):
            raise Refusal(
                "What is published changed after the preview, so nothing was rolled back. Run the rollback again."
            )
        release = releases.make(tx, context, ReleaseKind.ROLLBACK, reason, rollback.moves)
        revisions.make(tx, context, release, reason, measures.get(state, revised))
        for each in rollback.reversals:
            if each.then and not each.changes_rows:
                releases.confirm(tx, each.then)
        why = f"{holds.ROLLED_BACK} {release.id}: {reason}"
        hold = holds.place(tx, context, rollback.product, why)
        for name in (name for name in rollback.also if context.project.ancestors(name).isdisjoint(rollback.also)):
            holds.place(tx, context, name, why)
        last = tx.scalar(select(func.max(schema.versions.c.id)))
        add_all(tx, fallbacks, [{"release_id": release.id, "hold_id": hold.id, "last_version": last}])
        change_notices.of_rollback(tx, context, state.contracts)
        derivation.refresh(tx, context, release)
        emitting.released(tx, context, release)
    return release


def _work_out(tx: Connection, project: Project, product: str, to_release: int) -> Rollback:
    if to_release:
        releases.get(tx, to_release)
    rollback = _reverting(tx, project, state := read_state(tx), product, to_release)
    if not rollback.reversals:
        raise Refusal(
            f"{product} has the same rows now as in release {to_release}. See: {NextAction('history', product)}"
        )
    if why := _unfit(tx, project, state, rollback):
        raise Refusal(
            f"{product} cannot go back to release {to_release}: {why}. "
            f"Restate it with `{NextAction('backfill', product)}`, or take "
            f"the rows away with `{NextAction('withdraw', product, reason=REASON)}`."
        )
    return rollback


def _reverting(tx: Connection, project: Project, state: LedgerState, product: str, to_release: int) -> Rollback:
    now, then = state.published.get(product, {}), releases.published_at(tx, to_release).get(product, {})
    found = (
        Reversal(product, key, now[key].version if key in now else None, then[key].version if key in then else None)
        for key in sorted(now.keys() | then.keys())
    )
    reversals = [each for each in found if each.changes_rows]
    for name in project.descendants(product) if reversals else ():
        reversals += _follow(tx, name, state, reversals)
    return Rollback(product, to_release, tuple(reversals))


def _with_relatives(tx: Connection, project: Project, own: Rollback, causes: Causes) -> Rollback:
    """Take along the parents and siblings that the blamed inputs changed. If they cannot go back, it goes alone."""
    state, inputs, below = read_state(tx), Inputs(tx), project.descendants(own.product)
    then, reversals, left = releases.published_at(tx, own.to_release), list[Reversal](), dict[str, str]()
    for name in project.products:
        if name == own.product:
            reversals += [each for each in own.reversals if each.product == name]
            continue
        entries = {} if name in below else state.published.get(name, {})
        inputs.of_all(entry.version for entry in entries.values())
        bad = [entry.version for entry in entries.values() if inputs.of(entry.version) & causes.blamed]
        found = {r.partition: r for r in _follow(tx, name, state, reversals)} if reversals else {}
        if bad and name in then:
            found |= {
                now.partition: Reversal(
                    name, now.partition, now, _last_without(tx, inputs, now, own.to_release, causes)
                )
                for now in bad
            }
        elif not found and any(inputs.of(entry.version) & causes.new for entry in entries.values()):
            left[name] = "it has no earlier rows" if bad else "nothing shows that this input is at fault"
        reversals += [found[key] for key in sorted(found)]
    also = tuple(
        dict.fromkeys(r.product for r in reversals if r.changes_rows and r.product not in (own.product, *below))
    )
    together = Rollback(own.product, own.to_release, tuple(reversals), causes, also)
    why = _unfit(tx, project, state, together) if also else None
    left |= dict.fromkeys(also, why) if why else {}
    return replace(together if also and not why else own, left=tuple(left.items()))


def _last_without(tx: Connection, inputs: Inputs, now: Version, through: int, causes: Causes) -> Version | None:
    """Return the last version of a partition that was published by some release, and without the blamed inputs."""
    own = releases.changes(tx, schema.changes.c.product == now.product, schema.changes.c.partition == now.partition)
    known = versions.by_id(tx, (change.version_id for change in own if change.version_id))
    had = (known[change.version_id] for change in reversed(own) if change.version_id and change.release_id <= through)
    return next((version for version in had if not inputs.of(version) & causes.blamed), None)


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


def newest_origin(tx: Connection, product: str) -> int:
    """Return 0 if nothing is published. Rollbacks do not count, so that a second one goes further back."""
    state = read_state(tx)
    forward = {release.id for release in releases.find(tx, schema.releases.c.kind != ReleaseKind.ROLLBACK)}
    current = {entry.version.id for entry in state.published.get(product, {}).values()}
    current |= {each.version.id for (name, _), each in state.withdrawn.items() if name == product}
    origins = [
        change.release_id
        for change in releases.changes(tx, schema.changes.c.product == product)
        if change.release_id in forward and change.version_id in current
    ]
    return max(origins, default=0)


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
