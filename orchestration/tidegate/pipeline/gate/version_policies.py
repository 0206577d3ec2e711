"""What `versionPolicy` and locks ask of a change to published rows."""

from collections.abc import Mapping

from tidegate import clock
from tidegate.errors import TidegateError
from tidegate.pipeline.gate.histories import goes_on_from_what_is_published
from tidegate.project.contracts.tables import VersionPolicy
from tidegate.project.project import Project
from tidegate.storage.context import Context
from tidegate.storage.ledger.rows import add
from tidegate.storage.ledger.schema.restatements import locks
from tidegate.storage.ledger.types import Version
from tidegate.storage.records import journal, releases, revisions
from tidegate.storage.records.releases import PartitionId
from tidegate.storage.records.state import LedgerState

Moves = Mapping[PartitionId, Version | None]


def is_locked(state: LedgerState, partition_id: PartitionId) -> bool:
    return partition_id[0] in state.locks and partition_id[1] <= state.locks[partition_id[0]]


def is_guarded(project: Project, state: LedgerState, partition_id: PartitionId) -> bool:
    """Whether new rows there take a numbered revision. A first version does only in a closed period."""
    revises = project.tables[partition_id[0]].policy is VersionPolicy.REVISE
    return is_locked(state, partition_id) or (revises and state.last_read(partition_id) is not None)


def is_revision(project: Project, state: LedgerState, partition_id: PartitionId, version: Version | None) -> bool:
    before = state.last_read(partition_id)
    return (before and before.digest) != (version and version.digest) and is_guarded(project, state, partition_id)


def revisions_among(project: Project, state: LedgerState, moves: Moves) -> Moves:
    return {
        partition_id: version
        for partition_id, version in moves.items()
        if is_revision(project, state, partition_id, version)
    }


def adjusts_what_was_read(project: Project, state: LedgerState, version: Version) -> bool:
    """Adjustment rows, and a history's next step, fit only the version that they were worked out from."""
    if project.products[version.product].keeps_history:
        return goes_on_from_what_is_published(state, version)
    partition_id = version.product, version.partition
    before = state.last_read(partition_id)
    if before is None or project.tables[version.product].policy is not VersionPolicy.COMPENSATE or not version.rows:
        return True
    return version.follows == before.id or (before.digest == version.digest and partition_id not in state.withdrawn)


def lock(context: Context, product: str, through: str, reason: str = "") -> str:
    """Close a product's partitions up to the end of `through`. Return the last one that is closed now."""
    grain, calendar = context.project.product(product).table.grain, context.project.calendar
    if grain is None:
        raise TidegateError(f"{product} has no partitions, so it has no period to close. Use `versionPolicy: revise`.")
    period = calendar.between(None, through)
    last = calendar.overlapping(grain, period).last
    if calendar.ends(grain, last) != period.end:
        raise TidegateError(f"{through} ends inside {product}'s partition {last}. Name a whole {grain}.")
    with context.ledger.write() as tx:
        # A lock cannot be lifted, so a mistyped year must not close the future.
        latest = max([calendar.last_whole(grain, clock.now()), *releases.published(tx).get(product, {})])
        if last > latest:
            raise TidegateError(
                f"{product} {last} has not ended, and a lock cannot be undone. Name {latest} or earlier."
            )
        if (known := revisions.locked_through(tx).get(product, "")) >= last:
            return known
        add(tx, locks, product=product, through=last)
        journal.note(tx, context, "locked through", product, partition=last, reason=reason.strip())
    return last
