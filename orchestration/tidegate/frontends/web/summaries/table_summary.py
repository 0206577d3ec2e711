"""All that the lists of tables say of one table, whoever reads them."""

from bisect import bisect_left
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection

from tidegate.frontends.web.measures.table_quality import TableQuality, measures_of, read_results
from tidegate.pipeline.delivery.targets import WAREHOUSE
from tidegate.pipeline.gate import timeliness
from tidegate.pipeline.labels.derivation import read_labels
from tidegate.pipeline.service_levels.misses import read_history
from tidegate.pipeline.status.reader import read_status
from tidegate.pipeline.status.values import CopyStatus, PartitionState, TableStatus
from tidegate.project.project import Project
from tidegate.quality.classification.classes import versions_on
from tidegate.quality.lineage import steps
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Hold, Label, Published, Version
from tidegate.storage.records.releases import PartitionId
from tidegate.storage.records.state import LedgerState

_RESTING = (PartitionState.PUBLISHED, PartitionState.ACCEPTED)


@dataclass(frozen=True)
class TableSummary:
    status: TableStatus
    measures: TableQuality
    copies: list[CopyStatus]
    published: dict[str, Published]
    unpublished: dict[PartitionId, str]
    # The partitions that are missing or skipped.
    gaps: dict[str, str]
    # One published version of each build, and each by its file. Classes follow from these.
    builds: list[Version]
    by_file: dict[str | None, Version]
    # The stored steps of its latest build, and of the one behind its most recently built partition.
    latest_steps: str | None
    published_steps: str | None
    # The gate may yet take a candidate for the rows that are published, which adds no row to the ledger.
    is_unsettled: bool
    newest: datetime
    # Those of the partitions that are absent, in order.
    deadlines: list[datetime]
    # What pages have worked out from it, by whatever else that depends on.
    derived: dict[Hashable, Any] = field(default_factory=dict)

    def age(self, project: Project, state: LedgerState) -> timedelta:
        return timeliness.age_since(project, state, self.status.name, self.newest)

    @property
    def is_at_rest(self) -> bool:
        """The gate has nothing to say of it, and no rollback stands. So a hold changes only that it is held."""
        return all(each.state in _RESTING and each.label is not Label.STALE for each in self.status.partitions.values())

    def under(self, holds: tuple[Hold, ...]) -> "TableSummary":
        partitions = {key: replace(each, held=bool(holds)) for key, each in self.status.partitions.items()}
        return replace(self, status=replace(self.status, holds=holds, partitions=partitions), derived={})

    def has_labels_of(self, other: "TableSummary") -> bool:
        return (self.published, self.unpublished) == (other.published, other.unpublished)

    def phase(self, project: Project, state: LedgerState, limits: Collection[timedelta]) -> Hashable:
        """Return all that the time, and the disk, have to say about it. While that is the same, so is the summary."""
        grain, age = self.measures.table.grain, self.age(project, state) if limits else timedelta()
        return (
            grain and project.calendar.key_at(grain, state.now),
            bisect_left(self.deadlines, state.now),
            sum(age > limit for limit in limits),
            tuple(map(on_disk, self.copies)),
        )


def on_disk(copy: CopyStatus | None) -> Hashable:
    """Return what a copy's state takes from its files."""
    return copy and (copy.due.target.has_stray_log, *(path.exists() for path in copy.due.target.files))


def read_summaries(
    tx: Connection, context: Context, names: Collection[str], unwritten: Mapping[str, TableSummary]
) -> tuple[dict[str, TableSummary], LedgerState]:
    """The `unwritten` have no new row of their own, so their history and their rules' results are as they were."""
    project, status = context.project, read_status(tx, context)
    state, latest, unpublished = status.survey.state, steps.latest_keys(tx), read_labels(tx, project).unpublished
    unsettled = {name for name, _ in status.survey.plan.candidates.keys() & status.survey.due}
    found = {}
    for name in names:
        if before := unwritten.get(name):
            history, judged = before.measures.history, before.measures.judged
        else:
            history, judged = read_history(tx, context, name), read_results(tx, context, name)
        measures, published = measures_of(context, status, name, history, judged), state.published.get(name, {})
        versions = sorted(versions_on({name: published}), key=lambda version: version.id)
        keys = steps.keys_of(tx, [version.id for version in versions])
        found[name] = TableSummary(
            status.tables[name],
            measures,
            [copy for copy in status.copies.values() if copy.name != WAREHOUSE and name in copy.products],
            published,
            {partition_id: why for partition_id, why in unpublished.items() if partition_id[0] == name},
            dict.fromkeys(measures.record.missing, "missing")
            | dict.fromkeys(_skipped(project, state, name), "skipped"),
            list({keys.get(version.id): version for version in versions}.values()),
            {version.adjusted or version.rows: version for version in versions},
            latest[name][1] if name in latest else None,
            keys.get(versions[-1].id) if versions else None,
            name in unsettled,
            timeliness.newest_data(project, state, name),
            sorted(timeliness.awaited(project, state, name).values()),
        )
    return found, state


def _skipped(project: Project, state: LedgerState, name: str) -> list[str]:
    grain = project.tables[name].grain
    ended = grain.keys(project.first_key(grain), project.calendar.last_whole(grain, state.now)) if grain else ()
    return [key for key in ended if timeliness.is_excused(project, state, name, key)]
