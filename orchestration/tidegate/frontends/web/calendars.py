"""Lays a table's partitions out as a calendar. Pure."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby

from tidegate.frontends.web.table_status import CalendarCell
from tidegate.project.partitions import Grain

# For each grain: the length of the key's part that names a sheet, a sheet's width, and how many sheets are shown.
_SHEETS = {Grain.HOUR: (10, 6, 14), Grain.DAY: (7, 7, 12), Grain.MONTH: (4, 4, 8), Grain.QUARTER: (4, 4, 12)}


@dataclass(frozen=True)
class CalendarPage:
    title: str
    width: int
    heads: str
    # How many places are empty before the first.
    offset: int
    # What each place says, and its partition if anything is known of it.
    places: list[tuple[str, CalendarCell | None]]


def calendar_pages(grain: Grain | None, cells: Mapping[str, CalendarCell]) -> list[CalendarPage]:
    if grain is None or not cells:
        return []
    length, width, most = _SHEETS[grain]
    found = []
    for name in [name for name, _ in groupby(sorted(cells), key=lambda key: key[:length])][-most:]:
        first = name + {Grain.HOUR: "T00", Grain.DAY: "-01", Grain.MONTH: "-01", Grain.QUARTER: "-Q1"}[grain]
        keys = [key for key in grain.keys(first, grain.shift(first, 31)) if key.startswith(name)]
        start, by_day = grain.start(first), grain is Grain.DAY
        title = f"{start:%B %Y}" if by_day else f"{name} (UTC)" if grain is Grain.HOUR else name
        places = [(_caption(grain, key), cells.get(key)) for key in keys]
        found.append(CalendarPage(title, width, "MTWTFSS" if by_day else "", start.weekday() if by_day else 0, places))
    return found


def _caption(grain: Grain, key: str) -> str:
    if grain is Grain.MONTH:
        return f"{grain.start(key):%b}"
    return key[-2:].lstrip("0") if grain is Grain.DAY else key[-2:]
