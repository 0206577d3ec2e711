"""A postmortem as one HTML file that needs no other. Its graph is laid out from top to bottom, and drawn as SVG."""

from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from tidegate.incidents.postmortem.document import Graph, GraphNode, Postmortem

HEIGHT, _GAP, _RISE, _LETTER, _WIDEST = 42, 18, 30, 7.6, 700


@dataclass(frozen=True)
class Box:
    place: GraphNode
    # Of its middle, and of its top.
    x: float
    y: float
    width: float


@dataclass(frozen=True)
class Drawing:
    width: float
    height: float
    boxes: list[Box]
    # Each is an SVG path, and whether it is dashed.
    arrows: list[tuple[str, bool]]


def _depths(graph: Graph) -> list[int]:
    depths = [0] * len(graph.places)
    # Data can leave through a copy and come back in a feed, so the rounds are bounded.
    for _ in graph.places:
        for source, target in graph.flows:
            depths[target] = min(max(depths[target], depths[source] + 1), len(depths))
    return depths


def draw(graph: Graph) -> Drawing:
    depths = _depths(graph)
    widths = [max(len(place.name), len(place.role) * 0.85) * _LETTER + 24 for place in graph.places]
    rows: list[list[int]] = []
    for position in sorted(range(len(depths)), key=depths.__getitem__):
        fits = rows and sum(widths[each] + _GAP for each in rows[-1]) + widths[position] <= _WIDEST
        if not fits or depths[rows[-1][0]] != depths[position]:
            rows.append([])
        rows[-1].append(position)
    spans = [sum(widths[each] + _GAP for each in row) - _GAP for row in rows]
    # The margin is for arrows that go round a row.
    width, boxes = max(spans, default=0) + 8 * _GAP, dict[int, Box]()
    for level, (row, span) in enumerate(zip(rows, spans, strict=True)):
        left = (width - span) / 2
        for each in row:
            boxes[each] = Box(graph.places[each], left + widths[each] / 2, 2 + level * (HEIGHT + _RISE), widths[each])
            left += widths[each] + _GAP
    arrows = [
        (_path(boxes[source], boxes[target], width), graph.places[target].role == "missed by lineage")
        for source, target in graph.flows
    ]
    return Drawing(width, len(rows) * (HEIGHT + _RISE) - _RISE + 4, list(boxes.values()), arrows)


def _path(source: Box, target: Box, width: float) -> str:
    if target.y - source.y == HEIGHT + _RISE:
        start, middle = source.y + HEIGHT, source.y + HEIGHT + _RISE / 2
        return f"M{source.x:.0f},{start} C{source.x:.0f},{middle} {target.x:.0f},{middle} {target.x:.0f},{target.y}"
    (x1, y1), (x2, y2) = ((box.x + box.width / 2, box.y + HEIGHT / 2) for box in (source, target))
    return f"M{x1:.0f},{y1} C{width:.0f},{y1} {width:.0f},{y2} {x2:.0f},{y2}"


def render(postmortem: Postmortem) -> str:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))
    return template.render(postmortem=postmortem, draw=draw, box_height=HEIGHT)
