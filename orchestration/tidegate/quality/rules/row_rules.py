"""Rules that judge each row by itself. All of a table's are counted in one scan."""

from dataclasses import replace
from datetime import datetime
from decimal import Decimal

from tidegate import prose, sql
from tidegate.engines.relations import in_partition
from tidegate.engines.workspace import Workspace
from tidegate.project.contracts import rules
from tidegate.project.contracts.rules import Rule
from tidegate.project.contracts.tables import Column
from tidegate.project.settings.governance import TOKEN_PATTERN
from tidegate.quality.rules.results import RowsUnderTest, RuleFinding, against_threshold, evaluate_count, first_example
from tidegate.storage.ledger.types import Outcome

_BROKEN_BOUNDS = {">=": "below", ">": "at or below", "<=": "above", "<": "at or above"}


def scan_query(subject: RowsUnderTest, row_rules: list[Rule]) -> str:
    # A FILTER clause would copy every column for each rule.
    counts = "".join(f", count(case when {breaks(rule, subject)} then 1 end)" for rule in row_rules)
    return f"select count(*){counts} from {subject.relation}"


def mistyped(column: str) -> str:
    return f"({sql.MISTYPED} is not null and map_contains({sql.MISTYPED}, {sql.text(column)}))"


def breaks(rule: Rule, subject: RowsUnderTest) -> str:
    """Return the condition that a failing row meets. The token of an erased person need not look like their value."""
    assert rule.column
    broken = _breaks(rule, subject)
    if isinstance(rule.test, rules.Allowed | rules.Bound) and subject.table.column(rule.column).type == "VARCHAR":
        is_token = f"regexp_matches({sql.name(rule.column)}, {sql.text(TOKEN_PATTERN)})"
        broken = f"(case when {broken} then not {is_token} else false end)"
    return f"(case when {sql.DOUBTED} then {broken} end)" if rule.column in subject.typed.sieved else broken


def _breaks(rule: Rule, subject: RowsUnderTest) -> str:
    assert rule.column
    column = subject.table.column(rule.column)
    value = sql.name(column.name)
    match rule.test:
        case rules.Typed():
            return mistyped(column.name)
        case rules.InPartition():
            assert subject.partition is not None
            inside = in_partition(subject.table, subject.partition, subject.timezone)
            return f"(not coalesce({inside}, false) and not {mistyped(column.name)})"
        case rules.Missing(values):
            # A mistyped value reads as NULL, but it is not missing.
            empty = f"({value} is null and not {mistyped(column.name)})" if None in values else "false"
            return f"({empty} or {_among(column, [text for text in values if text is not None])})"
        case rules.Allowed(values, pattern):
            tests = [] if values is None else [_among(column, list(values))]
            tests += [] if pattern is None else [f"regexp_matches({value}::varchar, {sql.text(pattern)})"]
            return f"({value} is not null and not ({' and '.join(tests)}))"
        case rules.Bound(comparison, limit, of_length):
            if of_length:
                return f"not (length({value}::varchar) {comparison} {int(limit)})"
            # DuckDB sorts NaN above every number, so it would pass a minimum.
            nan = f" or isnan({value})" if column.type == "DOUBLE" else ""
            return f"(not ({value} {comparison} {_literal(column, limit)}){nan})"
        case rules.MultipleOf(step):
            if column.type == "DOUBLE":
                steps = f"({value} / {_literal(column, step)})"
                return f"abs({steps} - round({steps})) > 1e-12 * greatest(abs({steps}), 1)"
            return f"{value} % {_literal(column, step)} != 0"
    raise AssertionError(rule)


def _among(column: Column, values: list[str]) -> str:
    listed = ", ".join(_literal(column, value) for value in values)
    return f"{sql.name(column.name)} in ({listed})" if values else "false"


def _literal(column: Column, text: str) -> str:
    if column.is_numeric:
        # Not cast to the column's type, which would round a limit of 0.5 on whole numbers.
        return f"({Decimal(text):f})"
    if column.type == "TIMESTAMPTZ" and datetime.fromisoformat(text).tzinfo is None:
        return f"timezone({sql.text(column.timezone)}, {sql.text(text)}::timestamp)"
    return sql.text(text) if column.type == "VARCHAR" else f"{sql.text(text)}::{column.type}"


def evaluate_rows(workspace: Workspace, subject: RowsUnderTest, rule: Rule, count: int, total: int) -> RuleFinding:
    finding = evaluate_count(rule, count, total)
    if finding.outcome is Outcome.PASSED:
        return finding
    assert rule.column
    failing = f"select * from {subject.relation} where {breaks(rule, subject)}"
    is_typed = isinstance(rule.test, rules.Typed)
    shown = [f"{sql.MISTYPED}[{sql.text(rule.column)}]" if is_typed else sql.name(rule.column)]
    example = first_example(workspace, subject, failing, [] if rule.test == rules.Missing() else shown)
    message = f"{rule.column} has {_what(rule, subject, count)}{example}{against_threshold(finding)}"
    return replace(finding, message=message, failing=failing if count else None)


def _what(rule: Rule, subject: RowsUnderTest, count: int) -> str:
    assert rule.column
    values = prose.count(count, "value")
    match rule.test:
        case rules.Typed():
            column = subject.table.column(rule.column)
            return f"{values} that cannot be read exactly as {column.native or column.type.lower()}"
        case rules.InPartition():
            return f"{values} outside the partition {subject.partition}"
        case rules.Missing(listed):
            return prose.count(count, "empty value" if listed == (None,) else "missing value")
        case rules.Allowed(None, pattern):
            return f"{values} not matching {pattern}"
        case rules.Bound(comparison, limit, of_length):
            return f"{values} {'with a length ' if of_length else ''}{_BROKEN_BOUNDS[comparison]} {limit}"
        case rules.MultipleOf(step):
            return f"{values} not divisible by {step}"
    return f"{values} outside the contract"
