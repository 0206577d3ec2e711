"""Rules that judge each row by itself."""

from dataclasses import replace

from tidegate import prose
from tidegate.engines.queries.evaluation import Evaluation
from tidegate.engines.queries.row_rules import RowsUnderTest
from tidegate.project.contracts import rules
from tidegate.project.contracts.rules import Rule
from tidegate.quality.rules.results import RuleFinding, against_threshold, evaluate_count, first_example
from tidegate.storage.ledger.types import Outcome

_BROKEN_BOUNDS = {">=": "below", ">": "at or below", "<=": "above", "<": "at or above", "=": "other than"}


def evaluate_rows(evaluation: Evaluation, rule: Rule, count: int, total: int) -> RuleFinding:
    finding, subject = evaluate_count(rule, count, total), evaluation.subject
    if finding.outcome is Outcome.PASSED:
        return finding
    assert rule.column
    if isinstance(inner := rule.test, rules.Nested):
        found = f"{inner.name} has {_what(inner.test, inner.type, subject, None)} in {prose.count(count, 'row')}"
    else:
        column = subject.table.column(rule.column)
        found = f"{rule.column} has {_what(rule.test, column.native or column.type.lower(), subject, count)}"
    failing = evaluation.failing(rule)
    message = f"{found}{first_example(evaluation, failing)}{against_threshold(finding)}"
    return replace(finding, message=message, failing=failing.rows if count else None)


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
