"""The condition under which a row breaks a rule that judges each row by itself."""

import sys
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

from tidegate import sql
from tidegate.engines.dialect import SqlDialect
from tidegate.engines.readers.results import TypedRelation
from tidegate.engines.readers.values import conversions, nested
from tidegate.engines.readers.values.expressions import let
from tidegate.engines.relations import in_partition
from tidegate.project.contracts import rules
from tidegate.project.contracts.rules import Rule
from tidegate.project.contracts.tables import Column, Table
from tidegate.project.settings.governance import TOKEN_PATTERN

# Parquet can hold NaN, infinity and other years, which are mistyped in every other format. An offset may add a day.
_SPELLED_AS_TEXT = {
    "DOUBLE": (repr(-sys.float_info.max), repr(sys.float_info.max)),
    "DATE": ("0001-01-01", "9999-12-31"),
    "TIME": ("00:00:00", "23:59:59.999999"),
    "TIMESTAMP": ("0001-01-01 00:00:00", "9999-12-31 23:59:59.999999"),
    "TIMESTAMPTZ": ("0001-01-01 00:00:00+15:00", "9999-12-31 23:59:59.999999-15:00"),
}
_PART, _VALUE = f"{sql.RESERVED_PREFIX}part", f"{sql.RESERVED_PREFIX}value"


@dataclass(frozen=True)
class RowsUnderTest:
    table: Table
    typed: TypedRelation
    # The file that the rows' lines count in. A model's result has none.
    file: str | None = None
    partition: str | None = None
    timezone: str = "UTC"
    # The file is Tidegate's own extract of a database table, so nobody can look a line up in it.
    extracted: bool = False

    @property
    def relation(self) -> str:
        return self.typed.relation


@dataclass(frozen=True)
class RowConditions:
    """What lies inside a nested column is DuckDB's alone: `validate` refuses such columns on other engines."""

    dialect: SqlDialect
    subject: RowsUnderTest

    def breaks(self, rule: Rule) -> str:
        assert rule.column and isinstance(rule.test, rules.RowTest)
        subject, dialect = self.subject, self.dialect
        column, value = subject.table.column(rule.column), sql.name(rule.column)
        mistyped = f"({sql.MISTYPED} is not null and {dialect.has_key(sql.MISTYPED, dialect.text(column.name))})"
        if isinstance(rule.test, rules.Nested):
            return f"(len({self._nested_failures(rule)}) > 0)"
        if isinstance(rule.test, rules.InPartition):
            assert subject.partition is not None
            inside = in_partition(subject.table, subject.partition, subject.timezone, dialect=dialect)
            return f"(not coalesce({inside}, false) and not {mistyped})"
        is_landed = subject.table.strict and subject.file and not subject.extracted
        if isinstance(rule.test, rules.Typed) and is_landed and column.type in _SPELLED_AS_TEXT:
            low, high = (dialect.literal(limit, column.type) for limit in _SPELLED_AS_TEXT[column.type])
            return f"({mistyped} or {value} < {low} or {value} > {high})"
        return self._value_breaks(rule.test, column, value, mistyped)

    def shown(self, rule: Rule) -> tuple[str, ...]:
        """Give the value that shows why a row fails, unless there is none or it is classified."""
        assert rule.column
        if isinstance(inner := rule.test, rules.Nested):
            first = conversions.as_text(f"{self._nested_failures(rule)}[1]", "JSON")
            return () if inner.classified or inner.test == rules.Missing() else (first,)
        value = sql.name(rule.column)
        if isinstance(rule.test, rules.Typed):
            return (f"coalesce({sql.MISTYPED}[{self.dialect.text(rule.column)}], {self.dialect.as_text(value)})",)
        return () if rule.test == rules.Missing() else (value,)

    def _nested_failures(self, rule: Rule) -> str:
        """Give the list of a row's nested values that fail."""
        assert rule.column and isinstance(rule.test, rules.Nested)
        if isinstance(test := rule.test.test, rules.UniqueItems):
            broken = nested.repeats_an_item(_VALUE)
        else:
            is_mistyped = f"({_VALUE} is null and {nested.is_given(_PART)})"
            broken = self._value_breaks(test, nested.column_of(rule.test), _VALUE, is_mistyped)
        broken = let(_VALUE, nested.typed(_PART, rule.test, self.subject.table.dialect), broken)
        return f"list_filter({nested.at(sql.name(rule.column), rule.test.path)}, lambda {_PART}: {broken})"

    def _value_breaks(self, test: rules.ValueTest, column: Column, value: str, is_mistyped: str) -> str:
        text = value if column.type == "VARCHAR" else self.dialect.as_text(value)
        match test:
            case rules.Typed():
                return is_mistyped
            case rules.Missing(values):
                # A mistyped value reads as NULL, but it is not missing.
                is_null = f"not {nested.is_given(value)}" if column.type == "JSON" else f"{value} is null"
                empty = f"({is_null} and not {is_mistyped})" if None in values else "false"
                return f"({empty} or {self._among(column, value, [each for each in values if each is not None])})"
            case rules.MultipleOf(step) if column.type == "DOUBLE":
                steps = f"({value} / {self._literal(column, step)})"
                return f"abs({steps} - round({steps})) > 1e-12 * greatest(abs({steps}), 1)"
            case rules.MultipleOf(step):
                return f"{value} % {self._literal(column, step)} != 0"
            case rules.Allowed(values, pattern):
                tests = [] if values is None else [self._among(column, value, list(values))]
                tests += [] if pattern is None else [self.dialect.matches(text, pattern)]
                broken = f"({value} is not null and not ({' and '.join(tests)}))"
            case rules.Bound(comparison, limit, True):
                length = nested.size(value) if column.type == "JSON" else f"length({text})"
                broken = f"not ({length} {comparison} {int(limit)})"
            case rules.Bound(comparison, limit):
                # NaN sorts above every number, so it would pass a minimum.
                nan = f" or isnan({value})" if column.type == "DOUBLE" else ""
                broken = f"(not ({value} {comparison} {self._literal(column, limit)}){nan})"
        if column.type != "VARCHAR":
            return broken
        # The token of an erased person need not look like their value.
        return f"(case when {broken} then not {self.dialect.matches(value, TOKEN_PATTERN)} else false end)"

    def _among(self, column: Column, value: str, values: list[str]) -> str:
        listed = ", ".join(self._literal(column, each) for each in values)
        return f"{value} in ({listed})" if values else "false"

    def _literal(self, column: Column, text: str) -> str:
        if column.is_numeric:
            # A cast to the column's type would round a limit of 0.5 on whole numbers. No decimal has 39 digits.
            written = f"{Decimal(text):f}"
            return f"({written})" if sum(map(str.isdigit, written)) <= 38 else f"({Decimal(text):e})"
        if column.type.startswith("TIMESTAMP"):
            moment = datetime.fromisoformat(text)
            if column.type == "TIMESTAMPTZ" and moment.tzinfo is None:
                return self.dialect.instant(column.timezone, text)
            if column.type == "TIMESTAMP" and moment.tzinfo is not None:
                text = str(moment.astimezone(ZoneInfo(column.timezone)).replace(tzinfo=None))
        return self.dialect.text(text) if column.type == "VARCHAR" else self.dialect.literal(text, column.type)
