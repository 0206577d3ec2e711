"""Takes a copy back to before some batches came, so that they can come again as if for the first time.

A correction of published rows would meet other defences, such as the `revise` policy, than a first load does.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from tidegate import clock
from tidegate.pipeline.gate.inputs import keys_read, same_time
from tidegate.pipeline.labels import derivation
from tidegate.project.contracts.tables import Load
from tidegate.project.project import Project
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Batch, BatchState, Caveat, ReleaseKind
from tidegate.storage.records import batches, releases
from tidegate.storage.records.releases import PartitionId
from tidegate.storage.records.state import LedgerState

REASON = "loaded again for a drill"


@dataclass(frozen=True)
class RewindPoint:
    # By feed, the accepted batches of the one partition that comes again.
    batches: Mapping[str, tuple[Batch, ...]]
    # The published partitions that are made from them.
    partition_ids: tuple[PartitionId, ...]
    # When they were really published. Service levels are judged as of then.
    moment: datetime


def find_rewind_point(
    tx: Connection, project: Project, state: LedgerState, chosen: Mapping[str, str] | None = None
) -> RewindPoint:
    """Take each feed's newest partition that readers have seen, or only the `chosen` ones."""
    keys = chosen or {feed: key for feed in project.feeds if (key := _newest_seen(project, state, feed)) is not None}
    held = {feed: [batch for batch in state.accepted[feed] if batch.partition == key] for feed, key in keys.items()}
    partition_ids = sorted(
        {
            partition_id
            for feed, key in keys.items()
            for partition_id in _made_from(project, state, feed, key)
            if partition_id[1]
        }
    )
    everything = [entry for by_partition in state.published.values() for entry in by_partition.values()]
    seen = [state.published[product][partition] for product, partition in partition_ids] or everything
    return RewindPoint(
        {feed: tuple(found if keys[feed] else [max(found, key=lambda b: b.id)]) for feed, found in held.items()},
        tuple(partition_ids),
        releases.get(tx, max(entry.release for entry in seen)).made_at if seen else clock.now(),
    )


def _newest_seen(project: Project, state: LedgerState, feed: str) -> str | None:
    # What was let through by hand would be stopped this time, fault or no fault.
    accepted = state.accepted.get(feed, [])
    waived = {batch.partition for batch in accepted if batch.caveat is Caveat.WAIVER}
    newest_first = sorted({batch.partition for batch in accepted if batch.row_count} - waived, reverse=True)
    seen = (key for key in newest_first if _made_from(project, state, feed, key))
    return next(seen, newest_first[0] if newest_first else None)


def _made_from(project: Project, state: LedgerState, feed: str, key: str) -> list[PartitionId]:
    table, found = project.tables[feed], []
    for name in project.descendants(feed):
        product, by_partition = project.products[name], list(state.published.get(name, ()))
        own = [each for each in by_partition if key in same_time(project, product, each, feed)]
        # A whole table stays in use until the next, so its last reader stands for all.
        if not table.grain or (table.load is Load.SNAPSHOT and not own):
            own = [each for each in by_partition[-1:] if key in keys_read(project, product, each, feed)]
        found += [(name, each) for each in own]
    return found


def rewind(context: Context, edge: RewindPoint, feeds: Iterable[str]) -> None:
    with context.ledger.write() as tx:
        for feed in feeds:
            again = edge.batches[feed]
            for batch in batches.in_force(tx, feed):
                if batch in again or (batch.partition and batch.partition == again[0].partition):
                    batches.change(tx, batch, state=BatchState.SUPERSEDED)
        taken_back = dict.fromkeys(edge.partition_ids)
        made = releases.make(tx, context, ReleaseKind.ROLLBACK, REASON, taken_back) if taken_back else None
        derivation.refresh(tx, context, made)
