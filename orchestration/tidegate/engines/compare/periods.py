"""Narrowing a side to a period."""

from dataclasses import replace

from tidegate import sql
from tidegate.engines.compare import types
from tidegate.engines.compare.column_pairs import converted_to
from tidegate.engines.compare.options import PeriodFilter
from tidegate.errors import TidegateError
from tidegate.project.contracts.tables import Column
from tidegate.project.partitions import Calendar


def within(relation: str, span: PeriodFilter, column: Column, type: str) -> str:
    """A row whose time is empty or unreadable stays in: nothing shows that it lies outside."""
    if not (types.is_moment(type) or types.is_text(type)):
        raise TidegateError(f"{column.name} is {type.lower()} and cannot hold a period. Name a date or time column.")
    calendar = Calendar(span.timezone)
    period = calendar.between(span.first, span.last)
    value, zone = sql.name(column.name), sql.text(span.timezone)
    if types.is_text(type):
        text = f"({value}::VARCHAR)"
        # A day, month or quarter belongs to the period's own calendar.
        day = f"coalesce({converted_to(replace(column, type='DATE'), value, type)}, {_partition_start(text)})"
        instant = converted_to(replace(column, type="TIMESTAMPTZ"), value, type)
        hour = f"timezone('UTC', try_strptime({text}, '%Y-%m-%dT%H'))"
        value = (
            f"coalesce(case when not contains({text}, ':') then timezone({zone}, {day}::TIMESTAMP) end, "
            f"{instant}, {hour})"
        )
    elif type != "TIMESTAMPTZ":
        value = f"timezone({zone if type == 'DATE' else sql.text(column.timezone)}, {value}::TIMESTAMP)"
    tests = [
        f"{value} {sign} timestamptz {sql.text(bound.isoformat())}"
        for sign, bound in ((">=", period.start), ("<", period.end))
        if bound
    ]
    return f"(select * from {relation} where coalesce({' and '.join(tests) or 'true'}, true))"


def _partition_start(text: str) -> str:
    quarter = f"try(make_date({text}[:4]::INTEGER, {text}[7:]::INTEGER * 3 - 2, 1))"
    return f"case when {text} like '____-Q_' then {quarter} else try_strptime({text}, '%Y-%m')::DATE end"
