"""A finding's figure in each of the last loads, with its usual range there. It is kept with the finding's message."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from tidegate.quality.monitors import wording
from tidegate.quality.monitors.deviations import Deviation, Load, Watched, deviation_of

_MOST_POINTS = 28


@dataclass(frozen=True)
class FigureChart:
    title: str
    # For each load: its name, the figure in words, the figure, and the ends of its usual range.
    points: list[tuple[str, str, float, float, float]]

    def to_json(self) -> str:
        return json.dumps(asdict(self), ensure_ascii=False)

    @staticmethod
    def from_json(content: str) -> "FigureChart":
        return FigureChart(**json.loads(content))


def chart_of(found: Deviation, loads: Sequence[Load], watched: Watched) -> FigureChart:
    points = []
    watched = replace(watched, whole=watched.whole and not found.of_new_rows)
    for place in range(max(len(loads) - _MOST_POINTS, 0), len(loads)):
        if reading := found.figure.read(place):
            measured = deviation_of(found.figure, loads, watched, place)
            value = wording.value_of(replace(found, now=reading))
            low, high = wording.usual_range(measured) if measured else (value, value)
            points.append((loads[place].name, wording.shown(found, value), value, low, high))
    return FigureChart(wording.title(found), points)
