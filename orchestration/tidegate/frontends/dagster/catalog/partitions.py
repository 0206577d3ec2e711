"""Tidegate's partitions as Dagster's."""

from datetime import datetime
from functools import cache
from math import ceil
from zoneinfo import ZoneInfo

import dagster as dg

from tidegate import clock
from tidegate.project.partitions import Grain, Period
from tidegate.project.project import Project

RANGE_START, RANGE_END = "dagster/asset_partition_range_start", "dagster/asset_partition_range_end"
# Dagster cannot spell a quarter, so it names one by its first month.
_FORMATS = {Grain.HOUR: "%Y-%m-%dT%H", Grain.DAY: "%Y-%m-%d", Grain.MONTH: "%Y-%m", Grain.QUARTER: "%Y-%m"}
_CRONS = {Grain.HOUR: "0 * * * *", Grain.DAY: "0 0 * * *", Grain.MONTH: "0 0 1 * *", Grain.QUARTER: "0 0 1 1,4,7,10 *"}
# The fewest and the most hours that a partition has.
_HOURS = {Grain.HOUR: (1, 1), Grain.DAY: (23, 25), Grain.MONTH: (671, 745), Grain.QUARTER: (2159, 2209)}
# Dagster stores an event for each asset and tagged partition before a run starts. Months of them slow every first
# load, and a source whose rows ended long ago has years to ask for.
# What a run of everything does never depends on its tags.
_MOST_TAGGED = 14


def main_grain(project: Project) -> Grain | None:
    """Return the grain that runs are shown under: the day if any table has it, or else the finest."""
    used = {table.grain for table in project.tables.values()}
    return next((grain for grain in (Grain.DAY, *Grain) if grain in used), None)


def partitions_of(project: Project, grain: Grain | None) -> dg.TimeWindowPartitionsDefinition | None:
    if grain is None:
        return None
    zone = "UTC" if grain is Grain.HOUR else project.calendar.timezone
    ahead = max(
        (
            ceil((table.look_ahead + 1) * _HOURS[table.grain][1] / _HOURS[grain][0])
            if table.grain is not grain
            else table.look_ahead
            for table in project.tables.values()
            if table.grain and table.look_ahead
        ),
        default=0,
    )
    return _definition(grain, dagster_key(grain, project.first_key(grain)), zone, ahead)


@cache
def _definition(grain: Grain, start: str, zone: str, ahead: int) -> dg.TimeWindowPartitionsDefinition:
    # The offset adds the partition that is under way, for which files can land already.
    return dg.TimeWindowPartitionsDefinition(
        start=start, fmt=_FORMATS[grain], cron_schedule=_CRONS[grain], timezone=zone, end_offset=1 + ahead
    )


def across_zones(specs: list[dg.AssetSpec]) -> list[dg.AssetSpec]:
    """Dagster cannot map partitions between time zones, and hours are in UTC whatever the project's zone is.

    So an asset is read as a whole if any reader can run in another zone, as one without partitions can. It is so for
    all of its readers, since one step has one mapping for each input. What is built follows the ledger, and not this.
    """
    zones = {
        spec.key: spec.partitions_def.timezone
        for spec in specs
        if isinstance(spec.partitions_def, dg.TimeWindowPartitionsDefinition)
    }
    if len(set(zones.values())) < 2:
        return specs
    whole = {
        dep.asset_key
        for spec in specs
        for dep in spec.deps
        if dep.asset_key in zones and zones[dep.asset_key] != zones.get(spec.key)
    }

    def mapped(dep: dg.AssetDep) -> dg.AssetDep:
        return dg.AssetDep(dep.asset_key, partition_mapping=dg.AllPartitionMapping()) if dep.asset_key in whole else dep

    return [spec.replace_attributes(deps=list(map(mapped, spec.deps))) for spec in specs]


def dagster_key(grain: Grain, key: str) -> str:
    return grain.start(key).strftime(_FORMATS[grain])


def own_key(grain: Grain, key: str) -> str:
    return grain.key(datetime.strptime(key, _FORMATS[grain]))


def known_range(grain: Grain, definition: dg.TimeWindowPartitionsDefinition) -> tuple[str, str]:
    """Return the first and the last partition that Dagster has now, without listing all between them."""
    now = datetime.fromtimestamp(clock.machine_seconds(), ZoneInfo(definition.timezone))
    return grain.key(definition.start), grain.shift(grain.key(now), definition.end_offset - 1)


def range_tags(project: Project, period: Period | None) -> dict[str, str]:
    """Return the tags of a run over `period`, cut to what Dagster knows. None is the latest whole partition."""
    grain = main_grain(project)
    definition = partitions_of(project, grain)
    if grain is None or definition is None:
        return {}
    earliest, latest = known_range(grain, definition)
    under_way = grain.shift(latest, 1 - definition.end_offset)
    keys = project.calendar.overlapping(grain, period) if period else None
    ends = (grain.shift(under_way, -1),) * 2
    if keys:
        ends = keys.first, min(keys.last, grain.shift(max(keys.first, earliest), _MOST_TAGGED - 1))
    first, last = (dagster_key(grain, max(earliest, min(key, latest))) for key in ends)
    return {"dagster/partition": first} if first == last else {RANGE_START: first, RANGE_END: last}


def tagged_range(grain: Grain | None, tags: dict[str, str]) -> tuple[str | None, str | None]:
    single = tags.get("dagster/partition")
    first, last = tags.get(RANGE_START, single), tags.get(RANGE_END, single)
    return (own_key(grain, first), own_key(grain, last)) if grain and first and last else (None, None)
