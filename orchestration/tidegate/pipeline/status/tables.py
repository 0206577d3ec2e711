"""The status of feeds and products. Pure: it works on facts that were read already."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import groupby

from tidegate import prose
from tidegate.pipeline.gate.inputs import ProjectedState
from tidegate.pipeline.gate.plan import is_outdated
from tidegate.pipeline.labels.derivation import Labels, incident_calls
from tidegate.pipeline.labels.incident_data import BadBatch
from tidegate.pipeline.release.survey import Survey
from tidegate.pipeline.status.values import PartitionState, PartitionStatus, TableStatus
from tidegate.project.project import Project
from tidegate.storage.ledger.types import Batch, BatchState, Caveat, Hold, Label
from tidegate.storage.records.incidents import Incident
from tidegate.storage.records.releases import PartitionId
from tidegate.storage.records.state import LedgerState


def table_statuses(
    project: Project,
    names: Collection[str],
    found: Survey,
    labels: Labels,
    incidents: Sequence[Incident],
    bad_batches: Sequence[BadBatch],
) -> Iterator[TableStatus]:
    projected, due = ProjectedState(project, found.state), set(found.due)
    keys: dict[str, set[str]] = {name: set(by_partition) for name, by_partition in found.state.published.items()}
    for name, key in (*due, *found.decision.verdicts, *found.state.withdrawn, *labels.unpublished):
        keys.setdefault(name, set()).add(key)
    for name in (name for name in project.tables if name in names):
        holds = holds_covering(project, found.state, name)
        if name in project.products:
            own = sorted(keys.get(name, ()))
            partitions = [_of_product(projected, found, labels, (name, key), due, bool(holds)) for key in own]
        else:
            partitions = list(_of_feed(found.state, name, bad_batches, bool(holds)))
        open_here = tuple(incident for incident in incidents if name in incident.tables)
        yield TableStatus(name, name in project.products, {p.partition: p for p in partitions}, holds, open_here)


def holds_covering(project: Project, state: LedgerState, name: str) -> tuple[Hold, ...]:
    covering = {name, *project.ancestors(name)}
    return tuple(hold for hold in state.holds if hold.subject in covering)


def _of_product(
    projected: ProjectedState,
    found: Survey,
    labels: Labels,
    partition_id: PartitionId,
    due: Collection[PartitionId],
    held: bool,
) -> PartitionStatus:
    entry, gone = (
        found.state.published.get(partition_id[0], {}).get(partition_id[1]),
        found.state.withdrawn.get(partition_id),
    )
    verdict = None if partition_id in due else found.decision.verdicts.get(partition_id)
    if partition_id in due:
        state = PartitionState.DUE
    elif verdict:
        state = PartitionState.WAITING if verdict.is_waiting else PartitionState.BLOCKED
    else:
        state = PartitionState.PUBLISHED if entry else PartitionState.WITHDRAWN if gone else PartitionState.WAITING
    status = partial(PartitionStatus, *partition_id, state, verdict=verdict, held=held)
    if entry is None:
        label = Label.WITHDRAWN if gone else Label.STALE if partition_id in labels.unpublished else None
        return status(label, gone.reason if gone else labels.unpublished.get(partition_id, ""))
    product = projected.project.products[partition_id[0]]
    outdated = state is PartitionState.PUBLISHED and is_outdated(projected, product, partition_id[1])
    needs_opt_in, rows = entry.warned or partition_id in labels.disputed, entry.version.row_count
    return status(entry.label, entry.label_reason, entry, outdated=outdated, needs_opt_in=needs_opt_in, rows=rows)


def _of_feed(state: LedgerState, feed: str, bad_batches: Sequence[BadBatch], held: bool) -> Iterator[PartitionStatus]:
    called_bad = {each.batch.id: each.incident for each in bad_batches}
    in_force = sorted([*state.accepted.get(feed, ()), *state.quarantined.get(feed, ())], key=lambda b: b.partition)
    for key, group in groupby(in_force, lambda batch: batch.partition):
        own = tuple(group)
        accepted = [batch for batch in own if batch.state is BatchState.ACCEPTED]
        labelled = (_of_batch(batch, called_bad) for batch in own)
        label, reason = max(labelled, key=lambda pair: list(Label).index(pair[0]))
        stage = PartitionState.ACCEPTED if len(accepted) == len(own) else PartitionState.QUARANTINED
        rows = sum(batch.row_count or 0 for batch in accepted) if accepted else None
        yield PartitionStatus(feed, key, stage, label, reason, batches=own, held=held, rows=rows)


def _of_batch(batch: Batch, called_bad: dict[int, int]) -> tuple[Label, str]:
    which = f"batch {batch.id} of {prose.subject(batch.feed, batch.partition)}"
    if batch.found_bad:
        return Label.SUSPECT, f"{which} was found bad"
    if batch.state is BatchState.QUARANTINED:
        return Label.STALE, f"{which} is in quarantine"
    if batch.id in called_bad:
        return Label.SUSPECT, f"{incident_calls(called_bad[batch.id])}{which} bad"
    if batch.caveat:
        how = "broke a rule that only warns" if batch.caveat is Caveat.WARNING else "was let through by hand"
        return Label.PROVISIONAL, f"{which} {how}"
    return Label.GOOD, ""
