"""Settling from a column's own values what the contract leaves open: its decimal separator, or its date order."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import get_args

from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.readers.results import AmbiguousColumn
from tidegate.engines.readers.source_columns import SourceTable
from tidegate.engines.readers.values import dates, numbers
from tidegate.engines.readers.values.expressions import matches, trimmed
from tidegate.project.contracts.dialect import DateOrder, Dialect
from tidegate.project.contracts.tables import Column
from tidegate.prose import quoted

# A few values that contradict this many others are mistakes, and cast no doubt on the rest.
_OVERWHELMING = 10


@dataclass(frozen=True)
class FormatSurvey:
    """One column of a source, as text."""

    workspace: LocalWorkspace
    source: SourceTable
    column: Column
    text: str

    @property
    def value(self) -> str:
        return numbers.tidied(self.text) if self.column.is_numeric else trimmed(self.text)

    @property
    def values(self) -> str:
        return f"(select {self.value} as value from {self.source.relation})"

    def ambiguity(self, doubtful: str, choices: str, remedy: str, lines: str) -> AmbiguousColumn:
        source = self.source
        position, line, text = self.workspace.row(
            f"select position, line, text from (select row_number() over () as position, "
            f"{source.line or 'null'} as line, {self.text} as text, {self.value} as value from {source.relation}) "
            f"where {doubtful} order by position limit 1"
        )
        line = line or self.workspace.value(f"select * from {lines} limit 1 offset {position - 1}")
        return AmbiguousColumn(
            f"{self.column.name} is ambiguous: {quoted(text)} ({source.unit} {line} of {source.name}) could have "
            f"{choices}, and the column's other values do not settle it. {remedy}",
            self.column.name,
        )


def is_open(column: Column, dialect: Dialect) -> bool:
    if column.is_numeric:
        return dialect.decimal_separator is None
    return column.is_temporal and column.type != "TIME" and dialect.date_order is None and not column.formats


def infer_format(
    surveys: Mapping[str, FormatSurvey], troubled: set[str], dialect: Dialect, lines: str
) -> dict[str, Dialect]:
    """Return a completed dialect for each troubled column that needs one, or raise if one is ambiguous.

    `lines` is a relation that holds each row's line, in order.
    """
    settled: dict[str, Dialect] = {}
    for name, survey in surveys.items():
        if name in troubled:
            found = _separator(survey, lines) if survey.column.is_numeric else _date_order(survey, lines)
            if found:
                setting = "decimal_separator" if survey.column.is_numeric else "date_order"
                settled[name] = dialect.model_copy(update={setting: found})
    if any(found.decimal_separator == "," for found in settled.values()):
        # Beside a column of decimal commas, 1.234 is no longer plainly a fraction.
        for name, survey in surveys.items():
            if survey.column.is_numeric and name not in settled:
                _separator(survey, lines, distrust_points=True)
    return settled


def _separator(survey: FormatSurvey, lines: str, distrust_points: bool = False) -> str | None:
    point, comma = matches("value", numbers.pattern(".")), matches("value", numbers.pattern(","))
    two_way_point, two_way_comma = (matches("value", numbers.two_way(mark)) for mark in ".,")
    places = numbers.scale(survey.column.type)
    if distrust_points or places == 0:
        doubtful = f"{two_way_comma} or {two_way_point}"
    elif places is not None and places < 3:
        # 1.005 is left to be reported as a value with too many places.
        doubtful = f"{two_way_comma} or ({two_way_point} and ends_with(value, '0'))"
    else:
        doubtful = two_way_comma
    points, commas, doubts, plain_points, unplain = survey.workspace.row(
        f"select count(*) filter ({point} and not {comma}), count(*) filter ({comma} and not {point}), "
        f"count(*) filter ({doubtful}), count(*) filter ({two_way_point}), "
        f"count(*) filter ({point} and not {matches('value', numbers.pattern(None))}) from {survey.values}"
    )
    if commas > points:
        # One stray 1,5 must not multiply a column of 1.234 and the like by a thousand.
        clear = commas >= _OVERWHELMING * points and plain_points < _OVERWHELMING * commas
        if clear or not (doubts or plain_points):
            return ","
        doubtful = f"{two_way_comma} or {two_way_point}"
    elif not doubts or (points and points >= _OVERWHELMING * commas):
        return "." if points and (doubts or unplain) else None
    remedy = 'Set the custom property decimalSeparator to "." or "," on the contract\'s schema object.'
    raise survey.ambiguity(doubtful, "a decimal or a thousands separator", remedy, lines)


def _date_order(survey: FormatSurvey, lines: str) -> str | None:
    # Any time of day and any offset will do here: only the order of the date is in question.
    column = replace(survey.column, type="TIMESTAMPTZ", timezone="UTC")
    readings = {order: dates.from_text("value", column, order) for order in get_args(DateOrder)}
    # Nobody writes a short year first with dots.
    readings["ymd"] = f"case when not {matches('value', '[0-9]+[.].*')} then {readings['ymd']} end"
    read = survey.workspace.new_name("dates")
    survey.workspace.run(
        f"create temp table {read} as select value, {', '.join(f'{sql} as {key}' for key, sql in readings.items())} "
        f"from (select distinct value from {survey.values} where {matches('value', dates.ORDER_MATTERS)})"
    )
    counts = survey.workspace.row(f"select {', '.join(f'count({order})' for order in readings)} from {read}")
    best = max(zip(readings, counts, strict=True), key=lambda pair: pair[1])[0]
    for rival in (order for order in readings if order != best):
        wins, losses, differences = survey.workspace.row(
            f"select count({best}) filter ({rival} is null), count({rival}) filter ({best} is null), "
            f"count(*) filter ({best} <> {rival}) from {read}"
        )
        if differences and not (wins and wins >= _OVERWHELMING * losses):
            first = {"dmy": "day", "mdy": "month", "ymd": "year"}
            raise survey.ambiguity(
                f"value in (select value from {read} where {best} <> {rival})",
                f"the {first[best]} or the {first[rival]} first",
                f"Set the custom property dateOrder to {best} or {rival} on the contract's schema object, "
                "or list the column's formats.",
                lines,
            )
    survey.workspace.run(f"drop table {read}")
    return best if any(counts) else None
