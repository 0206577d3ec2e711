"""What a table promises about time and quality."""

from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from tidegate.project.partitions import Calendar, Grain


@dataclass(frozen=True)
class Deadline:
    """A time of day, some days after a partition's end; or, without one, a fixed `delay` after that end."""

    at: time | None = None
    days: int = 0
    delay: timedelta = timedelta()

    def of(self, calendar: Calendar, grain: Grain, partition: str) -> datetime:
        end = calendar.ends(grain, partition)
        if self.at is None:
            return end + self.delay
        # Counted in days of the wall clock, so that 06:00 stays 06:00 when the clocks change.
        zone = ZoneInfo(calendar.timezone)
        day = end.astimezone(zone).date() + timedelta(days=self.days)
        return datetime.combine(day, self.at, self.at.tzinfo or zone).astimezone(UTC)


@dataclass(frozen=True)
class ServiceLevels:
    # How old the newest data may be, and the column that tells a feed's age.
    freshness: timedelta | None = None
    age_column: str | None = None
    # A query that gives the time of a batch's newest row, in place of that column.
    age_query: str | None = None
    # The age from which it warns, and stops nothing.
    freshness_warning: timedelta | None = None
    # The feeds of which a product demands that freshness. None named means all that have partitions.
    demands_of: tuple[str, ...] = ()
    # Where the demands differ: the limit by feed, and under "" that for all which have partitions.
    demands: dict[str, timedelta] = field(default_factory=dict)
    deadlines: tuple[Deadline, ...] = ()
    # By percentile: how long after its end a partition may take.
    latency: dict[int, timedelta] = field(default_factory=dict)
    # In percent of the partitions in the window: those on time, and those right the first time.
    availability: float | None = None
    quality: float | None = None
    window: int = 90
    # While its error budget is spent, a change to it has to cite an incident or an action.
    freezes: bool = False
    # How long its data is kept.
    retention: timedelta | None = None
    # The calendar. Monday is 0.
    weekdays: tuple[int, ...] = tuple(range(7))
    holidays: tuple[date, ...] = ()

    @property
    def promises_anything(self) -> bool:
        ages = self.freshness or self.freshness_warning
        return bool(ages or self.deadlines or self.latency or self.availability or self.quality)

    def demanded_of(self, feed: str, has_partitions: bool) -> timedelta | None:
        limits = self.demands or dict.fromkeys(self.demands_of or ("",), self.freshness)
        return min(filter(None, (limits.get(feed), limits.get("") if has_partitions else None)), default=None)

    def expects(self, grain: Grain | None, partition: str) -> bool:
        if grain not in (Grain.DAY, Grain.HOUR) or not partition:
            return True
        day = date.fromisoformat(partition[:10])
        return day.weekday() in self.weekdays and day not in self.holidays

    def deadline(self, calendar: Calendar, grain: Grain, partition: str) -> datetime | None:
        return min((each.of(calendar, grain, partition) for each in self.deadlines), default=None)
