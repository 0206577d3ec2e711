"""`slaProperties` as service levels."""

import re
from dataclasses import replace
from datetime import time, timedelta
from math import ceil

from tidegate.errors import nearest, suggest
from tidegate.project.contracts.service_levels import Deadline, ServiceLevels
from tidegate.project.contracts.tables import Table
from tidegate.project.documents import Problems, YamlNode
from tidegate.project.odcs.options import TableOptions
from tidegate.project.partitions import Grain

_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_SECONDS = {
    **dict.fromkeys(("s", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
    **dict.fromkeys(("w", "week", "weeks"), 7 * 86400),
    **dict.fromkeys(("y", "yr", "year", "years"), 365 * 86400),
}
_DAYS = {"d": 1, "day": 1, "w": 7, "week": 7, "mo": 31, "month": 31, "y": 365.25, "yr": 365.25, "year": 365.25}
# The standard's `latency` is the age of the data. Its short forms are read too.
_SYNONYMS = {
    "latency": "freshness",
    "ly": "freshness",
    "av": "availability",
    "ta": "timeOfAvailability",
    "re": "retention",
}
_MEASURED = (
    "freshness",
    "freshnessWarning",
    "timeOfAvailability",
    "deadline",
    "latencyP50",
    "latencyP95",
    "latencyP99",
    "availability",
    "quality",
    "retention",
)


def read_service_levels(document: YamlNode, table: Table, options: TableOptions, problems: Problems) -> ServiceLevels:
    weekdays = options.calendar.weekdays
    levels = ServiceLevels(
        window=options.service_window,
        freezes=options.budget_freeze,
        weekdays=tuple(map(_WEEKDAYS.index, _WEEKDAYS if weekdays is None else weekdays)),
        holidays=options.calendar.holidays,
    )
    others = {text for node in document["schema"] for text in (node["name"].text, node["physicalName"].text) if text}
    others -= {table.name, table.physical_name}
    for entry in document["slaProperties"]:
        element = entry["element"] or document["slaDefaultElement"]
        if element.text.partition(".")[0] not in others:
            with problems:
                levels = _with_entry(levels, entry, element, table, problems)
    if levels.freezes and not levels.quality:
        message = f"{table.name} has `budgetFreeze`, and no error budget."
        problems.append(document.problem(message, "Add a `quality` target to `slaProperties`."))
    return levels


def _with_entry(
    levels: ServiceLevels, entry: YamlNode, element: YamlNode, table: Table, problems: Problems
) -> ServiceLevels:
    written = entry["property"].text
    name = nearest(_SYNONYMS.get(written.lower(), written), _MEASURED, cutoff=1)
    if name is None or (name not in ("freshness", "freshnessWarning", "retention") and table.grain is None):
        if name:
            remedy = f"This service level is counted in partitions, and {table.name} has none. Use `freshness`."
        else:
            meant = nearest(written, _MEASURED, 0.8)
            remedy = f"Did you mean {meant}?" if meant else "Tidegate treats it as documentation only."
        problems.append(entry.problem(f"The service level {written} is not measured.", remedy, warning=True))
        return levels
    if name == "freshness":
        return _with_element(replace(levels, freshness=_duration(entry)), element, table)
    if name == "freshnessWarning":
        dated = _with_element(levels, element, table)
        return replace(levels, freshness_warning=_duration(entry), age_column=dated.age_column)
    if name == "retention":
        return _with_retention(levels, entry, problems)
    if name == "timeOfAvailability":
        return replace(levels, deadlines=(*levels.deadlines, _time_of_day(entry, table)))
    if name == "deadline":
        return replace(levels, deadlines=(*levels.deadlines, Deadline(delay=_duration(entry))))
    if name.startswith("latencyP"):
        return replace(levels, latency={**levels.latency, int(name[-2:]): _duration(entry)})
    target = _percent(entry)
    return replace(levels, quality=target) if name == "quality" else replace(levels, availability=target)


def _with_retention(levels: ServiceLevels, entry: YamlNode, problems: Problems) -> ServiceLevels:
    """Nothing is removed on a guess, or a day early: `m` may mean months, and a year may have a leap day."""
    found = re.fullmatch(r"([1-9]\d{0,4}) *([a-z]+?)s?", f"{entry['value'].text} {entry['unit'].text}".lower().strip())
    if not found or found[2] not in _DAYS:
        remedy = "Give a whole `value`, and a `unit` of d, w, months or y."
        message = "This retention is not an exact length of time, so nothing expires."
        problems.append(entry.problem(message, remedy, warning=True))
        return levels
    days = ceil(int(found[1]) * _DAYS[found[2]])
    return replace(levels, retention=max(timedelta(days=days), levels.retention or timedelta()))


def _with_element(levels: ServiceLevels, element: YamlNode, table: Table) -> ServiceLevels:
    """An element names a column of the table itself, or a feed that a product reads."""
    first, _, second = element.text.partition(".")
    own = first in (table.name, table.physical_name)
    if not first or (own and not second):
        return levels
    if not own and first not in table.column_names:
        return replace(levels, demands_of=(*levels.demands_of, first))
    name = second if own else first
    column = next((column for column in table.columns if name in (column.name, *column.aliases)), None)
    if column is None:
        raise element.error(f"{table.name} has no column {name}.", suggest(name, table.column_names))
    if not column.type.startswith(("DATE", "TIMESTAMP")):
        raise element.error(f"{name} cannot tell the age of the data.", "Name a date or a timestamp.")
    return replace(levels, age_column=column.name)


def _duration(entry: YamlNode) -> timedelta:
    written = f"{entry['value'].text} {entry['unit'].text}".lower().strip()
    found = re.fullmatch(r"(\d{1,7}(?:\.\d+)?) *([a-z]*)", written)
    if not found or found[2] not in _SECONDS or not 0 < float(found[1]) * _SECONDS[found[2]] < 1e10:
        raise entry.error("This is not a length of time.", "Give a `value` above 0, and a `unit` such as m, h or d.")
    return timedelta(seconds=float(found[1]) * _SECONDS[found[2]])


def _percent(entry: YamlNode) -> float:
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?%?", entry["value"].text)
    if not found or not 1 < float(found[1]) <= 100:
        raise entry.error("This target is not a percentage.", "Write it like `value: 99.5`.")
    return float(found[1])


def _time_of_day(entry: YamlNode, table: Table) -> Deadline:
    if table.grain is Grain.HOUR:
        raise entry.error("An hourly table cannot be due at a time of day.", "Use `deadline`, with a value and a unit.")
    days = entry["valueExt"].value or 0
    try:
        written = re.fullmatch(r"(\d\d?):(\d\d.*)", entry["value"].text)
        if not written or not isinstance(days, int) or not 0 <= days < 1000:
            raise ValueError
        return Deadline(time.fromisoformat(f"{written[1].zfill(2)}:{written[2]}"), days)
    except ValueError:
        remedy = "Write `value: 06:00`, and any further days as `valueExt: 2`."
        raise entry.error("This is no time of day.", remedy) from None
