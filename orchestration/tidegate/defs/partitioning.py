"""Tidegate's partitions as Dagster's."""

from datetime import datetime
from functools import cache

import dagster as dg

from tidegate.project.partitions import Grain, Period
from tidegate.project.project import Project

RANGE_START, RANGE_END = "dagster/asset_partition_range_start", "dagster/asset_partition_range_end"
# Dagster cannot spell a quarter, so it names one by its first month.
_FORMATS = {Grain.HOUR: "%Y-%m-%dT%H", Grain.DAY: "%Y-%m-%d", Grain.MONTH: "%Y-%m", Grain.QUARTER: "%Y-%m"}
_CRONS = {Grain.HOUR: "0 * * * *", Grain.DAY: "0 0 * * *", Grain.MONTH: "0 0 1 * *", Grain.QUARTER: "0 0 1 1,4,7,10 *"}


def main_grain(project: Project) -> Grain | None:
    """Return the grain that runs are shown under: the day if any table has it, or else the finest."""
    used = {table.grain for table in project.tables.values()}
    return next((grain for grain in (Grain.DAY, *Grain) if grain in used), None)


def partitions_of(project: Project, grain: Grain | None) -> dg.TimeWindowPartitionsDefinition | None:
    if grain is None:
        return None
    zone = "UTC" if grain is Grain.HOUR else project.calendar.timezone
    return _definition(grain, dagster_key(grain, project.first_key(grain)), zone)


@cache
def _definition(grain: Grain, start: str, zone: str) -> dg.TimeWindowPartitionsDefinition:
    # The offset adds the partition that is under way, for which files can land already.
    return dg.TimeWindowPartitionsDefinition(
        start=start, fmt=_FORMATS[grain], cron_schedule=_CRONS[grain], timezone=zone, end_offset=1
    )


def dagster_key(grain: Grain, key: str) -> str:
    return grain.start(key).strftime(_FORMATS[grain])


def own_key(grain: Grain, key: str) -> str:
    return grain.key(datetime.strptime(key, _FORMATS[grain]))


def range_tags(project: Project, period: Period | None) -> dict[str, str]:
    """Return the tags of a run over `period`, cut to what Dagster knows. None is the latest whole partition."""
    grain = main_grain(project)
    definition = partitions_of(project, grain)
    if grain is None or definition is None:
        return {}
    earliest = project.first_key(grain)
    latest = own_key(grain, definition.get_last_partition_key() or dagster_key(grain, earliest))
    keys = project.calendar.overlapping(grain, period) if period else None
    ends = (keys.first, keys.last) if keys else (grain.shift(latest, -1),) * 2
    first, last = (dagster_key(grain, max(earliest, min(key, latest))) for key in ends)
    return {"dagster/partition": first} if first == last else {RANGE_START: first, RANGE_END: last}


def tagged_range(grain: Grain | None, tags: dict[str, str]) -> tuple[str | None, str | None]:
    single = tags.get("dagster/partition")
    first, last = tags.get(RANGE_START, single), tags.get(RANGE_END, single)
    return (own_key(grain, first), own_key(grain, last)) if grain and first and last else (None, None)
