"""Guessing the types of columns that were read as text."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from tidegate import sql
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.readers.conform import conform
from tidegate.engines.readers.results import AmbiguousColumn, TypedRelation
from tidegate.engines.readers.values import numbers
from tidegate.engines.readers.values.expressions import matches, replaced, trimmed
from tidegate.operations.adoption import samples
from tidegate.operations.adoption.drafts import DraftColumn
from tidegate.operations.adoption.row_keys import is_identifier
from tidegate.project.contracts.dialect import DecimalSeparator, Dialect
from tidegate.project.contracts.tables import Column, Table
from tidegate.quality.compare.type_inference import plain_types

_DATE = r".*\d[-./ ]\w+[-./ ,]+\d.*|[A-Za-z]+ \d.*\d{4}.*"
# For text that is not plainly of a type, such as `25.03.2026`: its shape, and the types to try.
_SPELLED = ((_DATE, ("DATE", "TIMESTAMP")), (r"\d\d?:\d\d.*", ("TIME",)))
_JSON = (r"(?s)[\[{].*", ("JSON",))
_DIGITS = r"[-+(]?[\d ,.']*\d[-)]?"
_WITH_UNIT = rf"-?[$€£¥] ?{_DIGITS}|{_DIGITS} ?[$€£¥%]"
_NAMED_AS_DATE = re.compile(r"(?i)date$|^date|[_ ](at|on)$|^day$")
_FIRST_ROWS = 1000


@dataclass(frozen=True)
class TextRows:
    space: LocalWorkspace
    relation: str
    names: Sequence[str]
    is_json: bool
    dialect: Dialect

    def stripped(self, condition: str = "true") -> "TextRows":
        """Hold the values in a table, without spaces around them. The questions below are asked of that."""
        values = ", ".join(f"nullif({trimmed(sql.name(name))}, '') as {sql.name(name)}" for name in self.names)
        query = f"select {values}, {sql.LINE} from {self.relation} where {condition}"
        return replace(self, relation=samples.kept(self.space, query))

    def holds(self, value: str, pattern: str) -> bool:
        """Whether a column has values, and all of them match. The first rows rule out most patterns cheaply."""
        test = f"select bool_and({matches(value, pattern)}) from"
        first = self.space.value(f"{test} (from {self.relation} limit {_FIRST_ROWS})")
        return first is not False and bool(self.space.value(f"{test} {self.relation}"))

    def has(self, name: str, pattern: str) -> bool:
        found = f"regexp_matches({sql.name(name)}, {sql.text(pattern)})"
        return bool(self.space.rows(f"select 1 from {self.relation} where {found} limit 1"))

    def separators(self, name: str) -> list[DecimalSeparator]:
        """Return the decimal separators under which all of a column's values are numbers."""
        if self.has(name, "[A-DF-Za-df-z:]"):
            return []
        stated = self.dialect.decimal_separator
        possible: list[DecimalSeparator] = [stated] if stated else [".", ","]
        # Which digits they are does not matter, and without that there are few spellings to look at.
        shapes = f"select distinct translate({sql.name(name)}, '23456789', '11111111') as shape from {self.relation}"
        tests = ", ".join(f"bool_and({matches('number', numbers.pattern(mark))})" for mark in possible)
        held = self.space.row(f"select {tests} from (select {numbers.tidied('shape')} as number from ({shapes}))")
        return [mark for mark, holds in zip(possible, held, strict=True) if holds]


def guessed_columns(rows: TextRows) -> list[DraftColumn]:
    values = {name: _plainly_spelled(rows, name) for name in rows.names}
    selected = ", ".join(f"{value} as {sql.name(name)}" for name, value in values.items())
    plain = plain_types(rows.space, f"(select {selected} from {rows.relation})", rows.names, (), None)
    return [
        _plain(rows, Column(name, plain[name]), value) if name in plain else _spelled(rows, name)
        for name, value in values.items()
    ]


def proven(
    space: LocalWorkspace, columns: list[DraftColumn], read: Callable[[tuple[Column, ...]], TypedRelation]
) -> TypedRelation:
    """Read the file into the guessed types, and leave as text each column that the reader does not take."""
    while True:
        try:
            typed = read(tuple(each.column for each in columns))
        except AmbiguousColumn as error:
            if all(each.column.name != error.column for each in columns):
                raise
            faults = {error.column: str(error)}
        else:
            mistyped = f"select unnest(map_keys({sql.MISTYPED})) as name, {sql.LINE} from {typed.relation}"
            lines = dict(space.rows(f"select name, min({sql.LINE}) from ({mistyped}) group by name"))
            faults = {
                column.name: f"{column.name} is no {column.type.lower()} on line {lines[column.name]}."
                for column in (each.column for each in columns)
                if column.name in lines and column.type != "VARCHAR"
            }
            if not faults:
                return typed
        for each in columns:
            if each.column.name in faults:
                each.column, each.note = Column(each.column.name), f"Left as text: {faults[each.column.name]}"


def _plainly_spelled(rows: TextRows, name: str) -> str:
    """Give a column of numbers in the form -1234.5, and any other as it is."""
    value = sql.name(name)
    is_plain = rows.dialect.decimal_separator != "," and rows.holds(value, r"-?\d+(\.\d+)?")
    if is_plain or not (separators := rows.separators(name)):
        return value
    number = replaced(numbers.tidied(value), f"[^-+0-9eE{separators[0]}]", "")
    number = replaced(f"replace({number}, ',', '.')", r"^([-+]?)\.", r"\10.")
    # Without a minus or a fraction beside it, a plus is that of a telephone number.
    return f"ltrim({number}, '+')" if rows.has(name, "[-\u2212.,]") else number


def _plain(rows: TextRows, column: Column, value: str) -> DraftColumn:
    # pandas writes 12.0 for a whole number in a column with gaps. Money is written 12.00.
    zeros = r"(\.0+)?" if is_identifier(column) else r"(\.0)?"
    is_whole = column.type.startswith("DECIMAL") and rows.holds(value, rf"-?\d{{1,18}}{zeros}")
    are_days = _NAMED_AS_DATE.search(column.name) and rows.holds(value, r"[2-6]\d{4}(\.\d+)?")
    note = f"{column.name} may hold a spreadsheet's day numbers. To have dates, save it with a date format."
    return DraftColumn(replace(column, type="BIGINT") if is_whole else column, note=note if are_days else "")


def _spelled(rows: TextRows, name: str) -> DraftColumn:
    value = sql.name(name)
    for shape, types in (*_SPELLED, *([_JSON] if rows.is_json else [])):
        for column in (Column(name, each) for each in types) if rows.holds(value, shape) else ():
            table = Table("the file", (column,), dialect=rows.dialect)
            try:
                read = conform(rows.space, f"(select {value} as {sql.name(name)} from {rows.relation})", table)
            except AmbiguousColumn:
                # Reading the file itself raises this again, and then names the right line.
                return DraftColumn(replace(column, type=types[-1] if rows.has(name, ":") else column.type))
            if not rows.space.rows(f"from {read.relation} where {sql.MISTYPED} is not null limit 1"):
                return DraftColumn(column)
    return DraftColumn(Column(name), note=_near_miss(rows, name))


def _near_miss(rows: TextRows, name: str) -> str:
    """Say why a column that is mostly numbers or dates is text. A draft is read widely, so it quotes no value."""
    value = sql.name(name)
    fits = matches(value, rf"{_DIGITS}|\d{{1,4}}[-./]\d\d?[-./]\d{{1,4}}([T ][\d:.]+)?")
    total, fitting, with_unit, line = rows.space.row(
        f"select count({value}), count(*) filter ({fits}), count(*) filter ({matches(value, _WITH_UNIT)}), "
        f"min({sql.LINE}) filter (not {fits}) from {rows.relation}"
    )
    if 2 * with_unit > total:
        return f"Left as text: {name} has a currency or percent sign, which no number may have."
    if line and 2 * fitting > total:
        return f"Left as text: most values of {name} are numbers or dates, and the one on line {line} is not."
    return ""
