"""Notices that a feed is later than it has been coming, where its contract names no time. Pure."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median, median_high

from tidegate import prose
from tidegate.project.contracts.tables import Table
from tidegate.project.partitions import WHOLE, Calendar, Grain
from tidegate.storage.ledger.types import Batch, Miss
from tidegate.storage.records.allowances import Allowances
from tidegate.storage.records.misses import UNUSUALLY_LATE

_FEWEST, _MOST = 7, 28
# The least margin, as a part of the time between loads: two hours for a daily feed.
_LEAST_MARGIN = 1 / 12
_LONGEST_PAUSE = 1.5


def lateness(
    calendar: Calendar, table: Table, landed: Sequence[Batch], allowances: Allowances, now: datetime
) -> Miss | None:
    """`landed` are the feed's batches, whatever became of them."""
    if table.grain is None:
        return _of_whole_table(table, sorted(batch.landed_at for batch in landed), now)
    grain, first = table.grain, dict[str, datetime]()
    for batch in sorted(landed, key=lambda batch: batch.landed_at):
        if table.can_hold(batch.partition):
            first.setdefault(batch.partition, batch.landed_at)
    keys = sorted(first)[-_MOST - 1 :]
    if len(keys) <= _FEWEST:
        return None
    length = calendar.ends(grain, keys[-1]) - calendar.begins(grain, keys[-1])
    # Partitions that were taken in together say nothing about when each came.
    apart = [key for before, key in pairwise(keys) if first[key] - first[before] > length / 4]
    if len(apart) < _FEWEST or not (due := _next_expected(table, grain, keys, allowances)):
        return None
    # Friday's file may always come on Monday, and Monday's the next morning.
    delays = sorted(first[key] - calendar.begins(grain, key) for key in apart)
    alike = [
        first[key] - calendar.begins(grain, key)
        for key in keys
        if key >= apart[0] and _place(grain, key) == _place(grain, due)
    ]
    middle = median_high(alike or delays)
    delays = sorted([middle, *(delay for delay in delays if abs(delay - middle) < length / 2)])
    # The latest of all may stand alone.
    latest, wander = delays[-2:][0], median(abs(delay - middle) / length for delay in delays)
    usual = calendar.begins(grain, due) + latest
    if now <= (limit := usual + length * max(3 * wander, _LEAST_MARGIN)):
        return None
    said = f"{prose.subject(table.name, due)} has not arrived, and would usually be in by {calendar.shown(usual)}"
    return Miss(table.name, UNUSUALLY_LATE, due, said, limit)


def _place(grain: Grain, key: str) -> int:
    start = grain.start(key)
    return {Grain.HOUR: start.hour, Grain.DAY: start.weekday()}.get(grain, 0)


def _next_expected(table: Table, grain: Grain, keys: Sequence[str], allowances: Allowances) -> str | None:
    """A weekday, or an hour, is expected if it has come at least four times in five."""
    span = [key for key in grain.keys(keys[0], keys[-1]) if not allowances.excuses(table, key)]
    for key in (grain.shift(keys[-1], steps) for steps in range(1, _MOST)):
        alike = [other in keys for other in span if _place(grain, other) == _place(grain, key)]
        if alike and sum(alike) >= 0.8 * len(alike) and not allowances.excuses(table, key):
            return key
    return None


def _of_whole_table(table: Table, moments: Sequence[datetime], now: datetime) -> Miss | None:

    # Less than a week of loads has not met a weekend.
    if len(moments) <= _FEWEST or moments[-1] - moments[0] < timedelta(days=_FEWEST):
        return None
    longest = max(later - earlier for earlier, later in pairwise(moments))
    if now <= (limit := moments[-1] + longest * _LONGEST_PAUSE):
        return None
    since, pause = prose.utc(moments[-1]), prose.duration(longest)
    said = f"{table.name} has had no new load since {since}, and never paused for over {pause}"
    return Miss(table.name, UNUSUALLY_LATE, WHOLE, said, limit)
