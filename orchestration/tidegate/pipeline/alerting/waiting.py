"""Why a partition whose own block has gone is still not published from its newest input."""

from collections.abc import Collection, Iterable, Iterator

from sqlalchemy import Connection

from tidegate import prose
from tidegate.pipeline.gate.inputs import keys_read
from tidegate.pipeline.gate.plan import BuildPlan, Scope, make_plan
from tidegate.pipeline.gate.readiness import QUARANTINE, Readiness, waiver_for
from tidegate.project.project import Project
from tidegate.storage.ledger.types import Version
from tidegate.storage.records.releases import PartitionId
from tidegate.storage.records.state import LedgerState


def unreplaced(state: LedgerState, blocked: Iterable[Version]) -> list[PartitionId]:
    """Return the partitions of some blocked versions in which neither they nor a later build have been published."""
    entries = ((each, state.published.get(each.product, {}).get(each.partition)) for each in blocked)
    return sorted({(each.product, each.partition) for each, entry in entries if not entry or entry.basis.id < each.id})


def waiting_for(
    tx: Connection, project: Project, state: LedgerState, partition_ids: Collection[PartitionId]
) -> dict[PartitionId, str]:
    """Return what each waits for. One that is left out is up to date, as is all that it is built from."""
    if not (partition_ids := [partition_id for partition_id in partition_ids if partition_id[0] in project.products]):
        return {}
    plan = make_plan(tx, project, state, Scope(tuple(project.products)), retry_crashed=False)
    readiness = Readiness(project, state)
    return {
        partition_id: why
        for partition_id in partition_ids
        if (why := next(_reasons(project, state, plan, readiness, partition_id), None))
    }


def _reasons(
    project: Project, state: LedgerState, plan: BuildPlan, readiness: Readiness, partition_id: PartitionId
) -> Iterator[str]:
    product, above = project.products[partition_id[0]], project.ancestors(partition_id[0])
    for objection in readiness.objections(product, partition_id[1]):
        if objection.name == QUARANTINE and not waiver_for(state, partition_id, objection):
            yield objection.message
    due = {*plan.partition_ids, *plan.candidates, *plan.waiting}
    windows = {name: keys_read(project, product, partition_id[1], name) for name in above}
    upstream = sorted(each for each in due if each[0] in windows and (not each[1] or each[1] in windows[each[0]]))
    if partition_id not in due and not upstream:
        return
    yield from (f"{hold.subject} is on hold" for hold in state.holds if hold.subject in (partition_id[0], *above))
    yield from (f"it is built from {prose.subject(*each)}, whose new input is not published" for each in upstream)
    yield from (objection.message for objection in plan.waiting.get(partition_id, ()))
    yield "its new input is not published yet"
