"""The geometry of charts, in percent of their box, so that they fit any width without scaling their text. Pure."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from tidegate.frontends.web.measures.rule_results import PartitionResults
from tidegate.project.contracts.rules import Drift, Rule
from tidegate.quality.monitors.charts import FigureChart
from tidegate.storage.ledger.types import Outcome

_MOST_POINTS = 60
# However far a breach went, the band keeps at least one part in this many of the height.
_MOST_TOLERANCES = 5


class Point(NamedTuple):
    key: str
    said: str
    x: float
    # None leaves a gap.
    y: float | None
    failed: bool = False
    # The top and the bottom of what is tolerated.
    band: tuple[float, float] | None = None


@dataclass(frozen=True)
class Chart:
    points: list[Point]
    ticks: list[tuple[float, str]]

    @property
    def step(self) -> float:
        return 100 / len(self.points)

    @property
    def segments(self) -> list[tuple[Point, Point]]:
        pairs = zip(self.points, self.points[1:], strict=False)
        return [(one, other) for one, other in pairs if one.y is not None and other.y is not None]


def _across(index: int, count: int) -> float:
    return round(100 * (index + 0.5) / count, 3)


def _down(value: float, low: float, high: float) -> float:
    return round(100 * (high - min(max(value, low), high)) / (high - low), 3)


def trend_chart(trend: Mapping[str, float | None]) -> Chart | None:
    known = [value for value in trend.values() if value is not None]
    if not known:
        return None
    low = min(min(known) // 10 * 10, 80)
    points = [
        Point(key, "unmeasured", x, None) if value is None else Point(key, f"{value:.1f}", x, _down(value, low, 100))
        for index, (key, value) in enumerate(trend.items())
        for x in [_across(index, len(trend))]
    ]
    return Chart(points, [(0, "100"), (100, f"{low:.0f}")])


def volume_chart(judged: Sequence[PartitionResults]) -> Chart | None:
    if not (judged := judged[-_MOST_POINTS:]):
        return None
    high = max(each.rows for each in judged) or 1
    points = [
        Point(each.key, f"{each.rows:,} rows", _across(n, len(judged)), _down(each.rows, 0, high), _stopped(each))
        for n, each in enumerate(judged)
    ]
    return Chart(points, [(0, f"{high:,}"), (100, "0")])


def _stopped(judged: PartitionResults) -> bool:
    return any(result.blocks for result in judged.results)


def finding_chart(figure: FigureChart) -> Chart:
    """The last point is the finding. A band is cut off where it is far wider than the figures."""
    values = [value for _, _, value, _, _ in figure.points]
    *_, least, most = figure.points[-1]
    low, high = min(*values, least), max(*values, most)
    low, high = low - (high - low) / 20, high + ((high - low) / 20 or 1)
    points = [
        Point(
            key,
            said,
            _across(n, len(values)),
            _down(value, low, high),
            n == len(values) - 1,
            (_down(top, low, high), _down(bottom, low, high)),
        )
        for n, (key, said, value, bottom, top) in enumerate(figure.points)
    ]
    ends = (points[values.index(end)] for end in (min(values), max(values)))
    return Chart(points, sorted({(each.y or 0, each.said) for each in ends}))


def drift_chart(rule: Rule, judged: Iterable[PartitionResults]) -> Chart | None:
    """Chart what the rule measured, its change against the baseline, within the tolerance of that time."""
    assert isinstance(rule.test, Drift)
    measured: dict[str, tuple[float, float, bool]] = {}
    for each in judged:
        for result in each.results:
            if result.rule == rule.id and result.actual:
                change = float(result.actual.replace("unbounded", "inf"))
                measured[each.key] = change, float(result.expected.split()[-1]), result.outcome is Outcome.FAILED
    if not (measured := dict(list(measured.items())[-_MOST_POINTS:])):
        return None
    signed, unit = rule.test.statistic != "shares", " pts" if rule.test.statistic in ("shares", "nulls") else "%"
    widest = max(tolerance for _, tolerance, _ in measured.values())
    furthest = max(abs(change) for change, _, _ in measured.values())
    high = max(1.35 * widest, min(1.1 * furthest, _MOST_TOLERANCES * widest if widest else 1)) or 1
    low = -high if signed else 0

    def said(value: float) -> str:
        return "unbounded" if abs(value) == inf else f"{round(100 * value, 1):{'+' * signed},g}{unit}"

    points = []
    for index, (key, (change, tolerance, failed)) in enumerate(measured.items()):
        band = _down(tolerance, low, high), _down(-tolerance, low, high)
        points.append(Point(key, said(change), _across(index, len(measured)), _down(change, low, high), failed, band))
    marked = {0: "0"} | ({value: said(value) for value in (widest, -widest) if value >= low} if widest else {})
    return Chart(points, [(_down(value, low, high), label) for value, label in marked.items()])
