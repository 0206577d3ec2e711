"""All that planning and the gate decide on, read at one instant."""

from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import Connection, select

from tidegate import clock
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.query_cache import cached_query
from tidegate.storage.ledger.rows import records
from tidegate.storage.ledger.types import Batch, BatchState, Hold, Version, Waiver, Withdrawn
from tidegate.storage.records import batches, published_contracts, releases, restatements, revisions
from tidegate.storage.records.allowances import Allowances, read_allowances
from tidegate.storage.records.published_contracts import PublishedContract
from tidegate.storage.records.releases import PartitionId, PublishedPartitions
from tidegate.storage.records.restatements import Reservation


@dataclass(frozen=True)
class LedgerState:
    # By feed, in order of partition and name.
    accepted: dict[str, list[Batch]] = field(default_factory=dict)
    quarantined: dict[str, list[Batch]] = field(default_factory=dict)
    published: PublishedPartitions = field(default_factory=dict)
    holds: list[Hold] = field(default_factory=list)
    # By product, partition, rule and the fingerprint of what failed.
    waivers: dict[tuple[str, str, str, str], Waiver] = field(default_factory=dict)
    allowances: Allowances = field(default_factory=Allowances)
    now: datetime = field(default_factory=clock.now)
    withdrawn: dict[PartitionId, Withdrawn] = field(default_factory=dict)
    # By product, the last partition of its closed period.
    locks: dict[str, str] = field(default_factory=dict)
    reserved: dict[PartitionId, Reservation] = field(default_factory=dict)
    # The feeds that have an accepted batch whose rows retention has removed.
    expired: set[str] = field(default_factory=set)
    # By product, the contract that its published rows were released under.
    contracts: dict[str, PublishedContract] = field(default_factory=dict)
    # Tables, each with a version that its owner has approved.
    approvals: frozenset[tuple[str, str]] = frozenset()

    def last_read(self, partition_id: PartitionId) -> Version | None:
        """Return the version that readers have, or had until it was withdrawn."""
        entry = self.published.get(partition_id[0], {}).get(partition_id[1]) or self.withdrawn.get(partition_id)
        return entry.version if entry else None


def read_state(tx: Connection) -> LedgerState:
    state = LedgerState(
        published=releases.published(tx),
        holds=active_holds(tx),
        allowances=read_allowances(tx),
        withdrawn=releases.withdrawn(tx),
        locks=revisions.locked_through(tx),
        reserved=restatements.reservations(tx),
        contracts=published_contracts.read(tx),
        approvals=published_contracts.approvals(tx),
    )
    for batch in batches.in_force(tx):
        group = state.accepted if batch.state is BatchState.ACCEPTED else state.quarantined
        group.setdefault(batch.feed, []).append(batch)
        if batch.expired:
            state.expired.add(batch.feed)
    for waiver in records(Waiver, tx, select(schema.waivers, schema.waiver_scopes).join(schema.waiver_scopes)):
        state.waivers[waiver.product, waiver.partition, waiver.rule, waiver.inputs] = waiver
    return state


@cached_query
def active_holds(tx: Connection) -> list[Hold]:
    return records(Hold, tx, select(schema.holds).where(schema.holds.c.lifted_at.is_(None)).order_by(schema.holds.c.id))
