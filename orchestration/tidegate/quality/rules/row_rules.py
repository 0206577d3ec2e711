"""Rules that judge each row by itself. All of a table's are counted in one scan."""

import sys
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

from tidegate import prose, sql
from tidegate.engines.readers.values import nested
from tidegate.engines.readers.values.conversions import as_text
from tidegate.engines.readers.values.expressions import let
from tidegate.engines.relations import in_partition
from tidegate.engines.workspace import Workspace
from tidegate.project.contracts import rules
from tidegate.project.contracts.rules import Rule
from tidegate.project.contracts.tables import Column
from tidegate.project.settings.governance import TOKEN_PATTERN
from tidegate.quality.rules.results import RowsUnderTest, RuleFinding, against_threshold, evaluate_count, first_example
from tidegate.storage.ledger.types import Outcome

_BROKEN_BOUNDS = {">=": "below", ">": "at or below", "<=": "above", "<": "at or above", "=": "other than"}
# Parquet can hold NaN, infinity and other years, which are mistyped in every other format. An offset may add a day.
_SPELLED_AS_TEXT = {
    "DOUBLE": (-sys.float_info.max, sys.float_info.max),
    "DATE": ("0001-01-01", "9999-12-31"),
    "TIME": ("00:00:00", "23:59:59.999999"),
    "TIMESTAMP": ("0001-01-01 00:00:00", "9999-12-31 23:59:59.999999"),
    "TIMESTAMPTZ": ("0001-01-01 00:00:00+15:00", "9999-12-31 23:59:59.999999-15:00"),
}
_PART, _VALUE = f"{sql.RESERVED_PREFIX}part", f"{sql.RESERVED_PREFIX}value"


def scan_query(subject: RowsUnderTest, row_rules: list[Rule]) -> str:
    # A FILTER clause would copy every column for each rule.
    counts = "".join(f", count(case when {breaks(rule, subject)} then 1 end)" for rule in row_rules)
    return f"select count(*){counts} from {subject.relation}"


def mistyped(column: str) -> str:
    return f"({sql.MISTYPED} is not null and map_contains({sql.MISTYPED}, {sql.text(column)}))"


def breaks(rule: Rule, subject: RowsUnderTest) -> str:
    """Return the condition that a failing row meets."""
    broken = _breaks(rule, subject)
    return f"(case when {sql.DOUBTED} then {broken} end)" if rule.column in subject.typed.sieved else broken


def _breaks(rule: Rule, subject: RowsUnderTest) -> str:
    assert rule.column and isinstance(rule.test, rules.RowTest)
    column = subject.table.column(rule.column)
    value = sql.name(column.name)
    if isinstance(rule.test, rules.Nested):
        return f"(len({_nested_failures(rule, subject)}) > 0)"
    if isinstance(rule.test, rules.InPartition):
        assert subject.partition is not None
        inside = in_partition(subject.table, subject.partition, subject.timezone)
        return f"(not coalesce({inside}, false) and not {mistyped(column.name)})"
    is_landed = subject.table.strict and subject.file and not subject.extracted
    if isinstance(rule.test, rules.Typed) and is_landed and column.type in _SPELLED_AS_TEXT:
        low, high = (f"'{limit}'::{column.type}" for limit in _SPELLED_AS_TEXT[column.type])
        return f"({mistyped(column.name)} or {value} < {low} or {value} > {high})"
    return _value_breaks(rule.test, column, value, mistyped(column.name))


def _nested_failures(rule: Rule, subject: RowsUnderTest) -> str:
    """Give the list of a row's nested values that fail."""
    assert rule.column and isinstance(rule.test, rules.Nested)
    if isinstance(test := rule.test.test, rules.UniqueItems):
        broken = nested.repeats_an_item(_VALUE)
    else:
        is_mistyped = f"({_VALUE} is null and {nested.is_given(_PART)})"
        broken = _value_breaks(test, nested.column_of(rule.test), _VALUE, is_mistyped)
    broken = let(_VALUE, nested.typed(_PART, rule.test, subject.table.dialect), broken)
    return f"list_filter({nested.at(sql.name(rule.column), rule.test.path)}, lambda {_PART}: {broken})"


def _value_breaks(test: rules.ValueTest, column: Column, value: str, is_mistyped: str) -> str:
    match test:
        case rules.Typed():
            return is_mistyped
        case rules.Missing(values):
            # A mistyped value reads as NULL, but it is not missing.
            is_null = f"not {nested.is_given(value)}" if column.type == "JSON" else f"{value} is null"
            empty = f"({is_null} and not {is_mistyped})" if None in values else "false"
            return f"({empty} or {_among(column, value, [text for text in values if text is not None])})"
        case rules.MultipleOf(step) if column.type == "DOUBLE":
            steps = f"({value} / {_literal(column, step)})"
            return f"abs({steps} - round({steps})) > 1e-12 * greatest(abs({steps}), 1)"
        case rules.MultipleOf(step):
            return f"{value} % {_literal(column, step)} != 0"
        case rules.Allowed(values, pattern):
            tests = [] if values is None else [_among(column, value, list(values))]
            tests += [] if pattern is None else [f"regexp_matches({value}::varchar, {sql.text(pattern)})"]
            broken = f"({value} is not null and not ({' and '.join(tests)}))"
        case rules.Bound(comparison, limit, True):
            length = nested.size(value) if column.type == "JSON" else f"length({value}::varchar)"
            broken = f"not ({length} {comparison} {int(limit)})"
        case rules.Bound(comparison, limit):
            # DuckDB sorts NaN above every number, so it would pass a minimum.
            nan = f" or isnan({value})" if column.type == "DOUBLE" else ""
            broken = f"(not ({value} {comparison} {_literal(column, limit)}){nan})"
    if column.type != "VARCHAR":
        return broken
    # The token of an erased person need not look like their value.
    return f"(case when {broken} then not regexp_matches({value}, {sql.text(TOKEN_PATTERN)}) else false end)"


def _among(column: Column, value: str, values: list[str]) -> str:
    listed = ", ".join(_literal(column, each) for each in values)
    return f"{value} in ({listed})" if values else "false"


def _literal(column: Column, text: str) -> str:
    if column.is_numeric:
        # Not cast to the column's type, which would round a limit of 0.5 on whole numbers. No decimal has 39 digits.
        written = f"{Decimal(text):f}"
        return f"({written})" if sum(map(str.isdigit, written)) <= 38 else f"({Decimal(text):e})"
    if column.type.startswith("TIMESTAMP"):
        moment = datetime.fromisoformat(text)
        if column.type == "TIMESTAMPTZ" and moment.tzinfo is None:
            return f"timezone({sql.text(column.timezone)}, {sql.text(text)}::timestamp)"
        if column.type == "TIMESTAMP" and moment.tzinfo is not None:
            text = str(moment.astimezone(ZoneInfo(column.timezone)).replace(tzinfo=None))
    return sql.text(text) if column.type == "VARCHAR" else f"{sql.text(text)}::{column.type}"


def evaluate_rows(workspace: Workspace, subject: RowsUnderTest, rule: Rule, count: int, total: int) -> RuleFinding:
    finding = evaluate_count(rule, count, total)
    if finding.outcome is Outcome.PASSED:
        return finding
    assert rule.column
    failing = f"select * from {subject.relation} where {breaks(rule, subject)}"
    value = sql.name(rule.column)
    if isinstance(inner := rule.test, rules.Nested):
        first = as_text(f"{_nested_failures(rule, subject)}[1]", "JSON")
        shown = [] if inner.classified or inner.test == rules.Missing() else [first]
        found = f"{inner.name} has {_what(inner.test, inner.type, subject, None)} in {prose.count(count, 'row')}"
    else:
        if isinstance(rule.test, rules.Typed):
            value = f"coalesce({sql.MISTYPED}[{sql.text(rule.column)}], {value}::varchar)"
        shown, column = [] if rule.test == rules.Missing() else [value], subject.table.column(rule.column)
        found = f"{rule.column} has {_what(rule.test, column.native or column.type.lower(), subject, count)}"
    message = f"{found}{first_example(workspace, subject, failing, shown)}{against_threshold(finding)}"
    return replace(finding, message=message, failing=failing if count else None)


def _what(test: rules.Test | rules.UniqueItems, type: str, subject: RowsUnderTest, count: int | None) -> str:
    """Nested values have no `count`: their rows are counted."""

    def counted(noun: str) -> str:
        return f"{'an' if noun[0] == 'e' else 'a'} {noun}" if count is None else prose.count(count, noun)

    values = counted("value")
    match test:
        case rules.Typed() if count is None:
            return f"{values} that is no {type.lower()}"
        case rules.Typed():
            return f"{values} that cannot be read exactly as {type}"
        case rules.InPartition():
            return f"{values} outside the partition {subject.partition}"
        case rules.Missing(listed):
            return counted("empty value" if listed == (None,) else "missing value")
        case rules.Allowed(None, pattern):
            return f"{values} not matching {pattern}"
        case rules.Bound(comparison, limit, of_length):
            return f"{values} {'with a length ' if of_length else ''}{_BROKEN_BOUNDS[comparison]} {limit}"
        case rules.MultipleOf(step):
            return f"{values} not divisible by {step}"
        case rules.UniqueItems():
            return "a repeated item"
    return f"{values} outside the contract"
