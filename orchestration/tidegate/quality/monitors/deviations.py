"""Measures how far each figure of a load is from what its history leads one to expect. Pure."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from math import log

from tidegate.engines.profiles.profile import Kind, Profile
from tidegate.project.partitions import Grain
from tidegate.quality.monitors import figures
from tidegate.quality.monitors.bands import Band, Point, band
from tidegate.quality.monitors.definitions import ROWS, Effects, Monitor
from tidegate.quality.monitors.figures import Figure, Reading

# From so many earlier loads on, the finer monitors speak. Months have no week to learn first.
_LEARNED_AFTER, _MONTHS_LEARNED_AFTER = 7, 4
# Loads of a whole table share most of their rows, so chance moves their figures this much less.
_WHOLE_TABLE_CALM = 0.05
_WEEKS_OF_A_YEAR = 53


@dataclass(frozen=True)
class Load:
    """A batch or a version, as monitors see it."""

    profile: Profile
    # What to call it in a message.
    name: str = ""
    # When its partition begins, in wall-clock time.
    starts: datetime | None = None
    is_new_normal: bool = False
    # For a product: how many partitions it was built from.
    extent: int = 1


@dataclass(frozen=True)
class Watched:
    grain: Grain | None = None
    whole: bool = False
    # Keys and references, whose size says little.
    identifying: Collection[str] = ()

    @property
    def learned_after(self) -> int:
        return _MONTHS_LEARNED_AFTER if self.grain in (Grain.MONTH, Grain.QUARTER) else _LEARNED_AFTER


@dataclass(frozen=True)
class Deviation:
    figure: Figure
    now: Reading
    band: Band
    # How many earlier loads had the figure.
    history: int
    # In how many of their rows, if none of them had the trait that it is a share of.
    absent_from: int = 0
    # The highest of its earlier values.
    highest: float = 0
    # It is about the rows that a load of a whole table added or changed.
    of_new_rows: bool = False

    @property
    def monitor(self) -> Monitor:
        return self.figure.monitor

    @property
    def usual(self) -> float:
        return self.band.nearest(self.now.value)

    @property
    def rose(self) -> bool:
        return self.now.value > self.usual

    @property
    def score(self) -> float:
        """How many spreads it is from the band."""
        return abs(self.now.value - self.usual) / max(self.band.spread, 1e-6)

    @property
    def effect(self) -> float:
        return self.monitor.scale.effect(self.now.value, self.usual)

    @property
    def limits(self) -> Effects:
        return self.monitor.up if self.rose else self.monitor.down


@dataclass(frozen=True)
class Measured:
    loads: Sequence[Load]
    watched: Watched
    deviations: list[Deviation]
    # How many figures were looked at. The more there are, the further one must be out.
    figures: int


def measure(loads: Sequence[Load], watched: Watched) -> Measured:
    """`loads` are in time order, and end with the one under judgement."""
    series, found, count = [load.profile for load in loads], list[Deviation](), 0
    for figure in figures_of(loads, watched) if len(loads) > 1 else ():
        count += 1
        found += filter(None, [_notable(figure, loads, watched)])
    if watched.whole and len(loads) > 1 and (change := series[-1].change) and 0 < change.new.rows < series[-1].rows:
        added = of_new_rows(loads)
        for figure in _of_columns(added, replace(watched, whole=False)) if len(added) > 1 else ():
            count += 1
            if deviation := _notable(figure, added, replace(watched, whole=False)):
                found.append(replace(deviation, of_new_rows=True))
    return Measured(loads, watched, found, count)


def of_new_rows(loads: Sequence[Load]) -> list[Load]:
    """A table's first load is all new rows."""
    added = [replace(load, profile=load.profile.change.new) if load.profile.change else load for load in loads]
    return [load for load in added if load.profile.rows]


def figures_of(loads: Sequence[Load], watched: Watched) -> Iterator[Figure]:
    series = [load.profile for load in loads]
    yield from figures.of_table(series, watched.learned_after, whole=watched.whole)
    yield from figures.of_changes(series) if watched.whole else [figures.of_replay(series)]
    yield from _of_columns(loads, watched)


def _of_columns(loads: Sequence[Load], watched: Watched) -> Iterator[Figure]:
    series = [load.profile for load in loads]
    for name in series[-1].columns if series[-1].rows else ():
        if not _follows_the_calendar(name, loads):
            # A young table's ids multiply from one load to the next.
            is_measure = name not in watched.identifying or len(loads) > 2 * watched.learned_after
            yield from figures.of_column(name, series, is_measure=is_measure, by_hour=watched.grain is Grain.HOUR)
            yield from figures.of_codes(name, series)


def _follows_the_calendar(name: str, loads: Sequence[Load]) -> bool:
    """A column with the month's name or the day's number starts again with each month."""
    (before, now), column = loads[-2:], loads[-1].profile.columns[name]
    if not (before.starts and now.starts) or before.starts.month == now.starts.month or column.distinct != 1:
        return False
    is_small = (column.mean or 0) <= log(_WEEKS_OF_A_YEAR) and not column.traits.get("fraction")
    was_single = (last := before.profile.columns.get(name)) is not None and last.distinct == 1
    return was_single and (column.kind == Kind.TEXT or is_small or list(column.codes or ()) == [str(now.starts.year)])


def _notable(figure: Figure, loads: Sequence[Load], watched: Watched) -> Deviation | None:
    """Forecasting is the slow part, so a figure that is much as in the last loads gets none."""
    monitor, last = figure.monitor, len(loads) - 1
    if (now := figure.read(last)) is None:
        return None
    recent = [each.value for n in range(max(last - 3, 0), last) if (each := figure.read(n))]
    if recent and monitor.name != ROWS.name:
        rise, fall = (
            monitor.scale.effect(now.value, end) for end in (min(*recent, now.value), max(*recent, now.value))
        )
        if rise < monitor.up.unusual and fall < monitor.down.unusual:
            return None
    return deviation_of(figure, loads, watched, last)


def deviation_of(figure: Figure, loads: Sequence[Load], watched: Watched, place: int) -> Deviation | None:
    calm = _WHOLE_TABLE_CALM if watched.whole else 1
    readings = {n: each for n in range(place + 1) if (each := figure.read(n))}
    points = [
        Point(each.value, each.noise * calm, *_place(loads[n], n, watched.grain), loads[n].is_new_normal)
        for n, each in readings.items()
    ]
    if place not in readings or len(points) < 2:
        return None
    *earlier, now = readings.values()
    absent_from = 0 if any(each.value for each in earlier) else sum(each.rows for each in earlier)
    expected = band(points[:-1], points[-1], figure.monitor.prior * calm * _assumed(len(earlier), watched))
    return Deviation(figure, now, expected, len(earlier), absent_from, max(each.value for each in earlier))


def _assumed(loads: int, watched: Watched) -> float:
    """Return how much of the spread that is assumed after one load is still assumed after several."""
    return min(watched.learned_after / loads, 1) / loads * watched.learned_after / _LEARNED_AFTER


def _place(load: Load, position: int, grain: Grain | None) -> tuple[float, int | None]:
    if load.starts is None or grain is None:
        return position, None
    if grain is Grain.HOUR:
        return load.starts.toordinal() * 24 + load.starts.hour, load.starts.hour
    if grain is Grain.DAY:
        return load.starts.toordinal(), load.starts.weekday()
    months = load.starts.year * 12 + load.starts.month
    return months if grain is Grain.MONTH else months // 3, load.starts.month
