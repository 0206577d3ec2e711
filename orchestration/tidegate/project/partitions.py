"""Grains, partition keys, and the time that each key covers.

Keys of one grain sort as text in time order: `2026-03-01T05`, `2026-03-01`, `2026-03`, `2026-Q1`. A table without a
grain has the one key `WHOLE`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from enum import StrEnum
from functools import lru_cache
from zoneinfo import ZoneInfo

from tidegate.errors import TidegateError

WHOLE = ""


class Grain(StrEnum):
    HOUR = "hour"
    DAY = "day"
    MONTH = "month"
    QUARTER = "quarter"

    def key(self, moment: datetime) -> str:
        """Return the key that holds a wall-clock time."""
        if self is Grain.QUARTER:
            return f"{moment.year:04}-Q{(moment.month + 2) // 3}"
        return moment.isoformat()[: {Grain.HOUR: 13, Grain.DAY: 10, Grain.MONTH: 7}[self]]

    def start(self, key: str) -> datetime:
        """Return the wall-clock time at which a key begins."""
        if self is Grain.QUARTER:
            return datetime(int(key[:4]), int(key[-1]) * 3 - 2, 1)
        return datetime.fromisoformat(key + "-01" if self is Grain.MONTH else key)

    def shift(self, key: str, steps: int) -> str:
        return _shifted(self, key, steps)

    def keys(self, first: str, last: str) -> Iterator[str]:
        while first <= last:
            yield first
            first = self.shift(first, 1)


# Every table asks these of the same keys.
@lru_cache(maxsize=100_000)
def _shifted(grain: Grain, key: str, steps: int) -> str:
    start = grain.start(key)
    if grain in (Grain.HOUR, Grain.DAY):
        return grain.key(start + timedelta(hours=steps if grain is Grain.HOUR else 24 * steps))
    year, month = divmod(start.year * 12 + start.month - 1 + steps * (3 if grain is Grain.QUARTER else 1), 12)
    return grain.key(datetime(year, month + 1, 1))


@lru_cache(maxsize=100_000)
def _beginning(grain: Grain, key: str, zone: tzinfo) -> datetime:
    return grain.start(key).replace(tzinfo=zone).astimezone(UTC)


_KEY_SHAPES = {
    Grain.HOUR: r"\d{4}-\d\d-\d\dT\d\d",
    Grain.DAY: r"\d{4}-\d\d-\d\d",
    Grain.MONTH: r"\d{4}-\d\d",
    Grain.QUARTER: r"\d{4}-Q[1-4]",
}


def grain_of(key: str) -> Grain:
    for grain, shape in _KEY_SHAPES.items():
        if re.fullmatch(shape, key):
            try:
                if 1000 < grain.start(key).year < 9000:
                    return grain
            except ValueError:
                break
    raise TidegateError(f"{key!r} is no partition. Write it like 2026-03-01, 2026-03-01T05, 2026-03 or 2026-Q1.")


@dataclass(frozen=True)
class Period:
    """A stretch of time that includes its start and excludes its end. A missing bound is open."""

    start: datetime | None = None
    end: datetime | None = None


@dataclass(frozen=True)
class KeyRange:
    """Keys of one grain, both ends included. The defaults lie before and after every key."""

    first: str = ""
    last: str = "~"

    def __contains__(self, key: str) -> bool:
        return self.first <= key <= self.last


@dataclass(frozen=True)
class Calendar:
    """Places keys in time. Hours are in UTC; longer grains follow the project's time zone."""

    timezone: str = "UTC"

    def zone(self, grain: Grain) -> tzinfo:
        return UTC if grain is Grain.HOUR else ZoneInfo(self.timezone)

    def begins(self, grain: Grain, key: str) -> datetime:
        return _beginning(grain, key, self.zone(grain))

    def begins_on(self, day: date) -> datetime:
        return self.begins(Grain.DAY, day.isoformat())

    def ends(self, grain: Grain, key: str) -> datetime:
        return self.begins(grain, grain.shift(key, 1))

    def last_whole(self, grain: Grain, moment: datetime) -> str:
        """Return the latest partition that has ended."""
        return grain.shift(self.key_at(grain, moment), -1)

    def key_at(self, grain: Grain, moment: datetime) -> str:
        return grain.key(moment.astimezone(self.zone(grain)))

    def shown(self, moment: datetime) -> str:
        return f"{moment.astimezone(ZoneInfo(self.timezone)):%Y-%m-%d %H:%M}"

    def period(self, grain: Grain, key: str, before: int = 0, after: int = 0) -> Period:
        return Period(self.begins(grain, grain.shift(key, -before)), self.begins(grain, grain.shift(key, after + 1)))

    def overlapping(self, grain: Grain | None, period: Period) -> KeyRange:
        if grain is None:
            return KeyRange()
        return KeyRange(
            self.key_at(grain, period.start) if period.start else KeyRange.first,
            self.key_at(grain, period.end - timedelta(microseconds=1)) if period.end else KeyRange.last,
        )

    def between(self, first: str | None, last: str | None) -> Period:
        """Return the period that a user's `--from` and `--to` cover, whatever their grains."""
        start = self.period(grain_of(first), first).start if first else None
        end = self.period(grain_of(last), last).end if last else None
        if start and end and start >= end:
            raise TidegateError(f"The range runs backwards, from {first} to {last}. Swap its ends.")
        return Period(start, end)
