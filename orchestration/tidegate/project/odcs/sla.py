"""`slaProperties` as service levels."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import time, timedelta
from math import ceil

from pydantic import TypeAdapter, ValidationError

from tidegate.errors import nearest, suggest
from tidegate.project.contracts.service_levels import Deadline, ServiceLevels
from tidegate.project.contracts.tables import Column, Table
from tidegate.project.documents import Problems, YamlNode
from tidegate.project.odcs.options import TableOptions
from tidegate.project.odcs.standard import unknown_keys
from tidegate.project.partitions import Grain

_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_SECONDS: dict[str, float] = {
    **dict.fromkeys(("ms", "millisecond", "milliseconds"), 0.001),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
    **dict.fromkeys(("w", "wk", "week", "weeks"), 7 * 86400),
    **dict.fromkeys(("mo", "month", "months"), 30 * 86400),
    **dict.fromkeys(("y", "yr", "yrs", "year", "years"), 365 * 86400),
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


@dataclass(frozen=True)
class _Age:
    """One element's part of a promise of freshness."""

    entry: YamlNode
    is_warning: bool
    limit: timedelta
    column: str | None = None
    feed: str = ""


def read_service_levels(document: YamlNode, table: Table, options: TableOptions, problems: Problems) -> ServiceLevels:
    weekdays = options.calendar.weekdays
    levels = ServiceLevels(
        window=options.service_window,
        freezes=options.budget_freeze,
        weekdays=tuple(map(_WEEKDAYS.index, _WEEKDAYS if weekdays is None else weekdays)),
        holidays=options.calendar.holidays,
    )
    ages: list[_Age] = []
    for entry in document["slaProperties"]:
        # Version 3.0 allows other keys, and `column` is what version 2 called the element.
        element = entry["element"] or entry["column"] or document["slaDefaultElement"]
        for key in set(unknown_keys(entry.value, "ServiceLevelAgreementProperty")) - {"column"}:
            message = f"Tidegate does not read a service level's key {key}."
            problems.append(entry[key].problem(message, "Move it under customProperties.", warning=True))
        if not (elements := _elements(element.text, document, table)) or not (name := _name(entry, table, problems)):
            continue
        with problems:
            if name.startswith("freshness"):
                age = _Age(entry, name != "freshness", _duration(entry, problems))
                ages += [_of_element(age, each, element, table) for each in elements]
            elif name == "retention":
                levels = _with_retention(levels, entry, elements, table, problems)
            else:
                levels = _with_target(levels, name, entry, table, problems)
    if levels.freezes and not levels.quality:
        message = f"{table.name} has `budgetFreeze`, and no error budget."
        problems.append(document.problem(message, "Add a `quality` target to `slaProperties`."))
    return _with_ages(levels, ages, table, problems)


def _elements(written: str, document: YamlNode, table: Table) -> list[tuple[bool, str]]:
    """Leave out what belongs to the contract's other tables. The flag says that it is this table, or its column."""
    others = [node for node in document["schema"] if node["name"].text != table.name]
    theirs = {text for node in others for text in (node["name"].text, node["physicalName"].text) if text}
    their_columns = {column["name"].text for node in others for column in node["properties"]}
    found = []
    for element in [each.strip() for each in written.split(",") if each.strip()] or [table.name]:
        own = next((name for name in (table.physical_name, table.name) if name and _is_in(element, name)), None)
        if own or _column(table, element):
            found.append((True, element[len(own) + 1 :] if own else element))
        elif element not in their_columns and not any(_is_in(element, name) for name in theirs):
            found.append((False, element.partition(".")[0]))
    return found


def _is_in(element: str, table: str) -> bool:
    return f"{element}.".startswith(f"{table}.")


def _column(table: Table, name: str) -> Column | None:
    return next((column for column in table.columns if name in (column.name, *column.aliases)), None)


def _name(entry: YamlNode, table: Table, problems: Problems) -> str | None:
    written = entry["property"].text
    name = nearest(_SYNONYMS.get(written.lower(), written), _MEASURED, cutoff=1)
    if name and (table.grain or name in ("freshness", "freshnessWarning", "retention")):
        return name
    if name:
        remedy = f"This service level is counted in partitions, and {table.name} has none. Use `freshness`."
    else:
        meant = nearest(written, _MEASURED, 0.8)
        remedy = f"Did you mean {meant}?" if meant else "Tidegate treats it as documentation only."
    problems.append(entry.problem(f"The service level {written} is not measured.", remedy, warning=True))
    return None


def _with_target(levels: ServiceLevels, name: str, entry: YamlNode, table: Table, problems: Problems) -> ServiceLevels:
    """Of two entries for one thing, meeting the tighter meets both."""
    if name == "timeOfAvailability":
        return replace(levels, deadlines=(*levels.deadlines, _time_of_day(entry, table)))
    if name == "deadline":
        return replace(levels, deadlines=(*levels.deadlines, Deadline(delay=_duration(entry, problems))))
    if name.startswith("latencyP"):
        percentile, limit = int(name[-2:]), _duration(entry, problems)
        return replace(
            levels, latency={**levels.latency, percentile: min(limit, levels.latency.get(percentile, limit))}
        )
    if name == "quality":
        return replace(levels, quality=max(_percent(entry), levels.quality or 0))
    return replace(levels, availability=max(_percent(entry), levels.availability or 0))


def _with_retention(
    levels: ServiceLevels, entry: YamlNode, elements: list[tuple[bool, str]], table: Table, problems: Problems
) -> ServiceLevels:
    """Nothing is removed on a guess, or a day early: `m` may mean months, and a year may have a leap day."""

    def warn(message: str, remedy: str) -> ServiceLevels:
        problems.append(entry.problem(message, remedy, warning=True))
        return levels

    found = re.fullmatch(r"([1-9]\d{0,4}) *([a-z]+?)s?", f"{entry['value'].text} {entry['unit'].text}".lower().strip())
    if not found or found[2] not in _DAYS:
        remedy = "Give a whole `value`, and a `unit` of d, w, months or y."
        return warn("This retention is not an exact length of time, so nothing expires.", remedy)
    for is_own, name in elements:
        column = _column(table, name) if is_own else None
        if name and not (column and column.name == table.partition_column):
            message = f"This retention is for {name}, which does not date the partitions of {table.name}."
            remedy = "Nothing expires by it. Tidegate removes whole batches: for that, let `element` name the table."
            return warn(message, remedy)
    period = timedelta(days=ceil(int(found[1]) * _DAYS[found[2]]))
    if levels.retention and levels.retention != period:
        warn(f"{table.name} has two retention periods, and only the longer is enforced.", "Keep one of them.")
    return replace(levels, retention=max(period, levels.retention or period))


def _of_element(age: _Age, element: tuple[bool, str], place: YamlNode, table: Table) -> _Age:
    """An element names the table itself, one of its columns, or a feed that a product reads."""
    is_own, name = element
    if not is_own or not name:
        return replace(age, feed=name)
    if not (column := _column(table, name)):
        raise place.error(f"{table.name} has no column {name}.", suggest(name, table.column_names))
    if not column.type.startswith(("DATE", "TIMESTAMP")):
        raise place.error(f"{name} cannot tell the age of the data.", "Name a date or a timestamp.")
    return replace(age, column=column.name)


def _with_ages(levels: ServiceLevels, ages: list[_Age], table: Table, problems: Problems) -> ServiceLevels:
    """A table has one age. It is told by the column of the tightest promise that names one."""
    ages = sorted(ages, key=lambda age: (age.is_warning, age.limit))
    column = next((age.column for age in ages if age.column), None)
    demands: dict[str, timedelta] = {}
    warnings = []
    for age in ages:
        if age.column not in (None, column):
            message = f"The freshness of {age.column} is not measured: {column} tells the age of {table.name}."
            problems.append(age.entry.problem(message, "Hold other columns to a SQL rule.", warning=True))
        elif age.is_warning:
            warnings.append(age.limit)
        else:
            demands.setdefault(age.feed, age.limit)
    are_alike = len(demands) < 2 or ("" not in demands and len(set(demands.values())) == 1)
    return replace(
        levels,
        freshness=min(demands.values(), default=None),
        freshness_warning=min(warnings, default=None),
        age_column=column,
        demands_of=tuple(filter(None, demands)),
        demands={} if are_alike else demands,
    )


def _duration(entry: YamlNode, problems: Problems) -> timedelta:
    value, seconds = entry["value"].text.strip(), 0.0
    found = re.fullmatch(r"(\d{1,13}(?:\.\d+)?) *([A-Za-z]*)", f"{value} {entry['unit'].text}".strip())
    if found:
        seconds = float(found[1]) * _SECONDS.get(found[2].lower(), 0)
        if found[2] == "M":
            message = "The unit M could mean months or minutes, and is read as minutes."
            problems.append(entry.problem(message, "Write `months` or `min`.", warning=True))
    elif value.upper().startswith("P"):
        with suppress(ValidationError):
            seconds = TypeAdapter(timedelta).validate_python(value.upper()).total_seconds()
    if not 1e-6 <= seconds < 1e10:
        remedy = "Give a `value` above 0 and a `unit` such as min, h or d, or a `value` such as PT4H."
        raise entry.error("This is not a length of time.", remedy)
    return timedelta(seconds=seconds)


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
