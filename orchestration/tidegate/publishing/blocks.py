"""The gate's refusals that still stand. Its last word holds until it gives another, also while a run is under way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, exists, func, select

from tidegate.ledger import schema, versions
from tidegate.ledger.records import Version
from tidegate.ledger.releases import Slot
from tidegate.ledger.state import State
from tidegate.project.partitions import grain_of
from tidegate.project.project import Project
from tidegate.publishing.gate import CONDITION_NAMES
from tidegate.publishing.inputs import Prospect
from tidegate.publishing.planning import is_current
from tidegate.publishing.readiness import Objection, waiver_for
from tidegate.publishing.timeliness import is_excused

# By version, the objections as they were recorded.
Refusals = Mapping[int, Sequence[Mapping[str, Any]]]


@dataclass(frozen=True)
class Block:
    version: Version
    objections: tuple[Objection, ...]

    @property
    def slot(self) -> Slot:
        return self.version.product, self.version.partition

    def fails_its_audit(self, state: State) -> bool:
        return any(each.is_rule and not waiver_for(state, self.slot, each) for each in self.objections)


def last_refusals(tx: Connection) -> Refusals:
    """Return the objections to each partition's newest refused version, unless it or a later one has passed."""
    built, later, refusals = schema.versions, schema.versions.alias("later"), schema.refusals
    same = (later.c.product == built.c.product, later.c.partition == built.c.partition)
    passed = exists().where(*same, later.c.id >= built.c.id, later.c.passed_at.is_not(None))
    last = select(func.max(refusals.c.id)).join(built).where(~passed).group_by(built.c.product, built.c.partition)
    rows = tx.execute(select(refusals).where(refusals.c.id.in_(last.correlate(None))))
    return {row.version_id: row.objections for row in rows}


def read_blocks(tx: Connection, project: Project, state: State) -> list[Block]:
    """Return them in order of partition."""
    refused, prospect = last_refusals(tx), Prospect(project, state)
    return [
        Block(version, tuple(Objection(**each, is_rule=each["name"] not in CONDITION_NAMES) for each in said))
        for version in sorted(versions.by_id(tx, refused).values(), key=lambda version: version.partition)
        if version.product in project.products and not _is_moot(prospect, version) and (said := refused[version.id])
    ]


def _is_moot(prospect: Prospect, version: Version) -> bool:
    """No run will come back to it: its partition is skipped, or what failed was undone and nothing is due."""
    project, state, slot = prospect.project, prospect.state, (version.product, version.partition)
    product = project.products[version.product]
    if (grain_of(version.partition) if version.partition else None) is not product.table.grain:
        return True
    if version.partition not in state.published.get(version.product, ()):
        return is_excused(project, state, *slot)
    inputs = prospect.inputs(product, version.partition)
    return is_current(state, slot, inputs) and (version.code, version.inputs) != (product.code, inputs.digest)
