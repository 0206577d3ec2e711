"""What a figure is expected to be, from its earlier values alone. Pure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import hypot, sqrt
from statistics import fmean, median
from typing import NamedTuple

_LEVEL_OF, _TREND_OF, _SEASONS_OF, _RECENT = 14, 7, 4, 7
# An error of this many spreads was a jump, and not the figure's usual wandering.
_JUMP = 3


class Point(NamedTuple):
    value: float
    # What chance alone would move it by, for a load of this size.
    noise: float = 0
    # Its place in time, in partitions or loads.
    at: float = 0
    # Its weekday, or its hour. None where loads have no calendar.
    season: int | None = None
    # A person said that the table is different from here on.
    is_new_normal: bool = False


@dataclass(frozen=True)
class Band:
    """The ends differ just after a jump: staying at the new level is no news, and neither is going back."""

    low: float
    high: float
    # A robust standard deviation of how far such forecasts have been off.
    spread: float

    def nearest(self, value: float) -> float:
        return min(max(value, self.low), self.high)


Forecast = Callable[[Sequence[Point], Point], float]


def _level(earlier: Sequence[Point], now: Point) -> float:
    return median(each.value for each in earlier[-_LEVEL_OF:])


def _trend(earlier: Sequence[Point], now: Point) -> float:
    recent = earlier[-_TREND_OF - 1 :]
    slopes = [(b.value - a.value) / max(b.at - a.at, 1) for a, b in pairwise(recent)]
    return recent[-1].value + (median(slopes) * (now.at - recent[-1].at) if len(slopes) > 2 else 0)


def _season(earlier: Sequence[Point], now: Point) -> float:
    alike = [each.value for each in earlier if each.season == now.season][-_SEASONS_OF:]
    return median(alike) if alike else _level(earlier, now)


def _season_and_trend(earlier: Sequence[Point], now: Point) -> float:
    pairs = pairwise(earlier)
    steps = [b.value - a.value for a, b in pairs if (a.season, b.season) == (earlier[-1].season, now.season)]
    return earlier[-1].value + median(steps[-_SEASONS_OF:]) if steps else _trend(earlier, now)


def band(earlier: Sequence[Point], now: Point, prior: float = 0) -> Band:
    """Use the forecast that has served this figure best. `prior` is a spread to assume besides the one seen."""
    earlier = _at_todays_level(earlier)
    forecasts: list[Forecast] = [_trend, _level]
    if now.season is not None and sum(each.season == now.season for each in earlier) > 1:
        forecasts += [_season, _season_and_trend]
    # A seasonal forecast knows nothing in the first week, and should not be marked down for it.
    first = 1 if len(forecasts) == 2 else min(len({each.season for each in earlier}), len(earlier) // 2)
    tried = [
        [earlier[n].value - each(earlier[:n], earlier[n]) for n in range(first, len(earlier))] for each in forecasts
    ]
    errors, forecast = min(zip(tried, forecasts, strict=True), key=lambda pair: sum(map(abs, pair[0])))
    spread, ends = _spread(errors), [forecast(earlier, now)]
    if errors and abs(errors[-1]) > _JUMP * median(map(abs, errors)):
        ends += [earlier[-1].value, earlier[-1].value - errors[-1]]
    if now.season is not None and len(forecasts) == 2:
        # Nothing says yet whether the figure follows the week.
        ends += [each.value for each in earlier if each.season == now.season]
    if forecast in (_trend, _season_and_trend) and len(earlier) > 1:
        usual_gap = (earlier[-1].at - earlier[0].at) / (len(earlier) - 1)
        spread *= max((now.at - earlier[-1].at) / max(usual_gap, 1), 1) ** 0.75
    # A small load wanders more than those that the spread was measured on.
    usual_noise = median(each.noise for each in earlier)
    beyond_usual = sqrt(max(now.noise**2 - usual_noise**2, 0))
    if len(earlier) >= _LEVEL_OF and 2 * spread < usual_noise:
        # Its rows are not drawn by chance, as where each region has one.
        beyond_usual *= max(2 * spread / usual_noise, 0.5)
    unknown = hypot(prior, now.noise / sqrt(len(earlier)))
    return Band(min(ends), max(ends), hypot(spread, beyond_usual, unknown))


def _spread(errors: Sequence[float]) -> float:
    """Take the widest of a few estimates, so that heavy tails and a restless last week both count."""
    if not errors:
        return 0
    sizes = sorted(map(abs, errors))
    recent = sorted(map(abs, errors[-_RECENT:]))[:-1] or sizes
    return max(sizes[len(sizes) * 3 // 4] / 1.15, sizes[max(len(sizes) - 2, 0)] / 2.5, 1.25 * fmean(recent))


def _at_todays_level(points: Sequence[Point]) -> Sequence[Point]:
    """Move what came before a new normal by its jump, so that weekdays and spread need not be learned again.

    A figure that jumped twice is simply restless, and stays as it was.
    """
    jumps = []
    for index, point in enumerate(points):
        if point.is_new_normal and index:
            before = band([each._replace(is_new_normal=False) for each in points[:index]], point)
            jump = point.value - before.nearest(point.value)
            jumps += [(index, jump)] if abs(jump) > _JUMP * before.spread else []
    if len(jumps) != 1:
        return points
    index, jump = jumps[0]
    return [*(each._replace(value=each.value + jump) for each in points[:index]), *points[index:]]
