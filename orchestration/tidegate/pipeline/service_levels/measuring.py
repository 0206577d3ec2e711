"""A table's record against its service levels. Pure, given its history."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from math import ceil
from statistics import median

from tidegate import prose
from tidegate.pipeline.gate import timeliness
from tidegate.project.contracts.tables import Table
from tidegate.project.partitions import Grain
from tidegate.project.project import Project
from tidegate.storage.ledger.types import Miss
from tidegate.storage.records import misses
from tidegate.storage.records.state import LedgerState

PERCENTILES = (50, 95, 99)
# A feed is getting slower when its last few delays are this much above those before them.
_RECENT, _SLOWER_FACTOR, _SLOWER_AT_LEAST = 5, 1.5, timedelta(minutes=10)


@dataclass(frozen=True)
class ServiceHistory:
    # When each partition first became readable, and the partitions that were not right the first time.
    ready_at: Mapping[str, datetime] = field(default_factory=dict)
    bad: frozenset[str] = frozenset()


@dataclass(frozen=True)
class ServiceRecord:
    """Figures over the window of partitions. None means that there was nothing to measure."""

    table: Table
    age: timedelta
    overdue: Mapping[str, datetime]
    # Absent, with a later partition there or their deadline past.
    missing: Sequence[str]
    delays: Sequence[timedelta]
    availability: float | None
    quality: float | None

    def latency(self, percentile: int) -> timedelta | None:
        """Return a delay that really occurred: the nearest rank."""
        return sorted(self.delays)[ceil(percentile / 100 * len(self.delays)) - 1] if self.delays else None

    @property
    def slowdown(self) -> tuple[timedelta, timedelta] | None:
        """Return the usual delay and the recent one, if the recent one is clearly longer."""
        if len(self.delays) < 2 * _RECENT:
            return None
        usual, recent = (
            timedelta(seconds=median(delay.total_seconds() for delay in delays))
            for delays in (self.delays[:-_RECENT], self.delays[-_RECENT:])
        )
        return (usual, recent) if recent > usual * _SLOWER_FACTOR and recent - usual > _SLOWER_AT_LEAST else None


def measure(project: Project, state: LedgerState, name: str, history: ServiceHistory) -> ServiceRecord:
    table, calendar = project.tables[name], project.calendar
    overdue, there = timeliness.overdue(project, state, name), timeliness.present(project, state, name)
    expected, newest = timeliness.expected(project, state, name), max(there, default="")
    missing = [key for key in expected if key not in there and (key < newest or key in overdue)]
    judged = sorted({*missing, *(key for key in expected if key in history.ready_at or key in history.bad)})
    window = judged[-table.service.window :]
    delays, on_time = [], 0
    for key in window:
        if table.grain and (ready := history.ready_at.get(key)):
            delays.append(max(ready - calendar.ends(table.grain, key), timedelta()))
            on_time += ready <= (table.service.deadline(calendar, table.grain, key) or ready)
    delivered = [key for key in window if key in history.ready_at or key in history.bad]
    return ServiceRecord(
        table,
        timeliness.age(project, state, name),
        overdue,
        missing,
        delays,
        availability=100 * on_time / len(window) if window else None,
        quality=100 * sum(key not in history.bad for key in delivered) / len(delivered) if delivered else None,
    )


def find_misses(project: Project, state: LedgerState, record: ServiceRecord) -> Iterator[Miss]:
    """The message of a miss that labels data holds no running figure, or every tick would relabel it."""
    table, levels, now = record.table, record.table.service, state.now
    for key, deadline in record.overdue.items():
        local = deadline.astimezone(project.calendar.zone(table.grain or Grain.DAY))
        yield Miss(table.name, misses.LATE, key, f"{table.name} {key} was due by {local:%Y-%m-%d %H:%M %Z}", deadline)
    too_old = {table.name: levels.freshness} if levels.freshness and record.age > levels.freshness else {}
    if table.name in project.products and levels.freshness:
        too_old |= timeliness.too_old_for(project, state, project.products[table.name])
    if too_old:
        said = " and ".join(f"{name} is more than {prose.duration(limit)} old" for name, limit in too_old.items())
        yield Miss(table.name, misses.OLD, "", said, now)
    elif levels.freshness_warning and record.age > levels.freshness_warning:
        said = f"{table.name} is more than {prose.duration(levels.freshness_warning)} old"
        yield Miss(table.name, misses.AGING, "", said, now)
    for percentile, target in sorted(levels.latency.items()):
        if (latency := record.latency(percentile)) and latency > target:
            said = f"the p{percentile} latency of {table.name} is {prose.duration(latency)}"
            said += f", above {prose.duration(target)}"
            yield Miss(table.name, f"latency p{percentile}", "", said, now)
    for kind, value, least in (
        ("availability", record.availability, levels.availability),
        ("quality", record.quality, levels.quality),
    ):
        if least and value is not None and value < least:
            yield Miss(table.name, kind, "", f"the {kind} of {table.name} is {value:.1f}%, below {least:g}%", now)
    if table.name in project.feeds and record.slowdown:
        usual, recent = map(prose.duration, record.slowdown)
        said = f"{table.name} is getting slower: it takes {recent}, and took {usual}"
        yield Miss(table.name, misses.SLOWER, "", said, now)
