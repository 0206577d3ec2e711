"""Counts what would have been stopped or warned of, by monitors and by a z-score."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from itertools import product
from statistics import fmean, pstdev

from benchmarks.monitors.series import FIRST_DAYS, Arrival
from tidegate.project.contracts.tables import Table
from tidegate.quality.monitors.deviations import Load, Measured, measure
from tidegate.quality.monitors.history import MOST_LOADS
from tidegate.quality.monitors.judging import watched_as
from tidegate.quality.monitors.verdict import Thresholds, findings

_Z_DAYS, _Z_WARNS, _Z_STOPS = 14, 3, 6
_GRID = [Thresholds(*pair) for pair in product((4, 5, 6, 7, 8, 10), (6, 7, 8, 9, 10, 12, 15)) if pair[0] <= pair[1]]


class Level(IntEnum):
    PASSED = 0
    WARNED = 1
    STOPPED = 2


@dataclass(frozen=True)
class Case:
    arrival: Arrival
    measured: Measured
    z_score: float

    def by_monitors(self, thresholds: Thresholds) -> Level:
        found = findings(self.measured, lambda _: thresholds)
        return Level.STOPPED if found and found[0].blocks else Level(bool(found))

    def by_rules(self) -> Level:
        return max(
            (Level.STOPPED if each.blocks else Level.WARNED for each in self.arrival.broken_rules), default=Level.PASSED
        )

    def by_both(self, thresholds: Thresholds) -> Level:
        return max(self.by_rules(), self.by_monitors(thresholds))

    def by_z_score(self) -> Level:
        return Level((self.z_score > _Z_WARNS) + (self.z_score > _Z_STOPS))


@dataclass(frozen=True)
class Score:
    faults: Counter[Level]
    untouched: Counter[Level]

    def __add__(self, other: "Score") -> "Score":
        return Score(self.faults + other.faults, self.untouched + other.untouched)

    @property
    def shares(self) -> tuple[float, ...]:
        """Faults stopped, and stopped or warned of. Then the same for untouched days."""
        return tuple(
            sum(times for level, times in counts.items() if level >= least) / max(counts.total(), 1)
            for counts in (self.faults, self.untouched)
            for least in (Level.STOPPED, Level.WARNED)
        )

    @property
    def holds(self) -> tuple[bool, ...]:
        stopped, seen, wrongly_stopped, wrongly_seen = self.shares
        return stopped >= 0.8, seen >= 0.95, wrongly_stopped <= 0.01, wrongly_seen <= 0.04


def cases(table: Table, arrived: Iterable[Arrival]) -> Iterator[Case]:
    """The first days are only learned from."""
    history: list[Arrival] = []
    for each in arrived:
        if each.position >= FIRST_DAYS:
            loads: list[Load] = [earlier.load for earlier in (*history[-MOST_LOADS:], each)]
            yield Case(each, measure(loads, watched_as(table, whole=False)), _z_score(history[-_Z_DAYS:], each))
        if not each.fault:
            history.append(each)


def _z_score(earlier: Sequence[Arrival], now: Arrival) -> float:
    """Return that of the metric that is furthest out."""

    def of(name: str) -> float:
        values = [each.metrics[name] for each in earlier if name in each.metrics]
        away = abs(now.metrics[name] - fmean(values)) if values else 0
        return away / max(pstdev(values), 1e-9) if away > 1e-9 else 0

    return max(map(of, now.metrics))


def score(judged: Iterable[Case], judge: Callable[[Case], Level]) -> Score:
    found = Score(Counter(), Counter())
    for case in judged:
        (found.faults if case.arrival.fault else found.untouched)[judge(case)] += 1
    return found


def held_out(series: Mapping[str, Sequence[Case]]) -> dict[str, tuple[Thresholds, Score]]:
    """For each series, take the thresholds that catch most in the others within their false alarms, and score it."""
    scores = {
        name: {each: score(own, partial(Case.by_both, thresholds=each)) for each in _GRID}
        for name, own in series.items()
    }

    def merit(thresholds: Thresholds, without: str) -> tuple[bool, float, float]:
        others = [own[thresholds] for name, own in scores.items() if name != without]
        caught = sum(sum(each.shares[:2]) for each in others)
        return all(all(each.holds[2:]) for each in others), caught, thresholds.broken + thresholds.unusual

    chosen = {name: max(_GRID, key=lambda thresholds: merit(thresholds, name)) for name in series}
    return {name: (thresholds, scores[name][thresholds]) for name, thresholds in chosen.items()}
