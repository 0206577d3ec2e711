"""The gate's refusals that still stand. Its last word holds until it gives another, also while a run is under way."""

from dataclasses import dataclass

from sqlalchemy import Connection

from tidegate.pipeline.gate.decision import CONDITION_NAMES
from tidegate.pipeline.gate.inputs import ProjectedState
from tidegate.pipeline.gate.plan import is_current, missing_upstream
from tidegate.pipeline.gate.readiness import Objection, Readiness, waiver_for
from tidegate.pipeline.gate.timeliness import is_excused
from tidegate.project.partitions import grain_of
from tidegate.project.project import Project
from tidegate.storage.ledger.types import Version
from tidegate.storage.records import refusals, versions
from tidegate.storage.records.releases import PartitionId
from tidegate.storage.records.state import LedgerState


@dataclass(frozen=True)
class Block:
    version: Version
    objections: tuple[Objection, ...]
    # It was built from a file that has since been rejected, and nothing is there to build it from again.
    lost_its_input: bool

    @property
    def partition_id(self) -> PartitionId:
        return self.version.product, self.version.partition

    def fails_its_audit(self, state: LedgerState) -> bool:
        return any(each.is_rule and not waiver_for(state, self.partition_id, each) for each in self.objections)


def read_blocks(tx: Connection, project: Project, state: LedgerState) -> list[Block]:
    """Return them in order of product and partition."""
    refused = refusals.in_force(tx)
    built = versions.by_id(tx, (each.version_id for each in refused.values()))
    in_order = sorted(built.values(), key=lambda version: version.partition)
    blocks, readiness = list[Block](), Readiness(project, state)
    for name in project.products:
        # It may have been built from versions that were refused with it.
        projected = ProjectedState(project, state, {b.partition_id: b.version for b in blocks if not b.lost_its_input})
        for version in (each for each in in_order if each.product == name and not _is_moot(projected, each)):
            said = refused[name, version.partition].objections
            objections = tuple(Objection(**each, is_rule=each["name"] not in CONDITION_NAMES) for each in said)
            blocks.append(Block(version, objections, _lost_its_input(projected, readiness, version)))
    return blocks


def _lost_its_input(projected: ProjectedState, readiness: Readiness, version: Version) -> bool:
    product, key = projected.project.products[version.product], version.partition
    absent = (readiness.absent(product, key, feed) for feed in product.feeds)
    gone = any(absent) or any(missing_upstream(projected, product, key, {}))
    return gone and version.inputs != projected.inputs(product, key).digest


def _is_moot(projected: ProjectedState, version: Version) -> bool:
    """No run will come back to it: its partition is skipped, or what failed was undone and nothing is due."""
    project, state, partition_id = projected.project, projected.state, (version.product, version.partition)
    product = project.products[version.product]
    if (grain_of(version.partition) if version.partition else None) is not product.table.grain:
        return True
    if version.partition not in state.published.get(version.product, ()):
        return is_excused(project, state, *partition_id)
    inputs = projected.inputs(product, version.partition)
    return is_current(state, partition_id, inputs) and (version.code, version.inputs) != (product.code, inputs.digest)
