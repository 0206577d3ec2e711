"""The rows under judgement, and what one rule found in them."""

import re
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TYPE_CHECKING

from tidegate import prose
from tidegate.project.contracts.rules import Rule
from tidegate.storage.ledger.types import Outcome

if TYPE_CHECKING:
    from tidegate.engines.queries.evaluation import Evaluation, FailingRows

# How a rule's message names a database row. Only plain keys are named, so that masking finds them for certain.
ROW_KEY = re.compile(r'row with (?:\w+ "[\w.:-]+"(?: and )?)+ in the table')


@dataclass(frozen=True)
class RuleFinding:
    outcome: Outcome
    message: str = ""
    expected: str = ""
    actual: str = ""
    failed_rows: int = 0
    # Every failing row.
    failing: str | None = field(default=None, repr=False)
    # The rows without which the rule would pass, where that is not all the failing ones.
    at_fault: str | None = field(default=None, repr=False)


def skipped(reason: str) -> RuleFinding:
    return RuleFinding(Outcome.SKIPPED, f"not run: {reason}")


def number(value: Decimal | float) -> str:
    """Write a measured value without an exponent or idle zeros."""
    written = f"{value:.6f}".rstrip("0").rstrip(".")
    return f"{value:.3g}" if value and not Decimal(written) else written


def evaluate_count(rule: Rule, count: int, total: int) -> RuleFinding:
    """Hold a number of rows to the rule's threshold. No rows at all are 0 percent."""
    value = Decimal(count * 100) / (total or 1) if rule.threshold.percent else Decimal(count)
    passed = rule.threshold.allows(value)
    return RuleFinding(
        Outcome.PASSED if passed else Outcome.FAILED,
        expected=str(rule.threshold),
        actual=number(value) + ("%" if rule.threshold.percent else ""),
        failed_rows=0 if passed else count,
    )


def against_threshold(finding: RuleFinding) -> str:
    """Spell out a threshold, unless it is the usual one of no rows at all."""
    return "" if finding.expected == "0" else f": that is {finding.actual}, where the rule asks for {finding.expected}"


def first_example(evaluation: "Evaluation", failing: "FailingRows") -> str:
    """Quote the first row at fault, and say where it is."""
    if not (found := evaluation.examples(failing)):
        return ""
    line, *texts = found[0]
    lead = ", such as " if len(found) > 1 else ", "
    return (lead + " / ".join(map(prose.quoted, texts)) if texts else "") + _where(evaluation, line)


def _where(evaluation: "Evaluation", line: int) -> str:
    subject, table = evaluation.subject, evaluation.subject.table
    if not subject.extracted:
        return f" (line {line:,} of {subject.file})" if subject.file else ""
    values = evaluation.key_on(line) if table.key else ()
    pairs = " and ".join(f"{name} {prose.quoted(value)}" for name, value in zip(table.key, values, strict=True))
    by_key = f"row with {pairs} in the table"
    return f" ({by_key if ROW_KEY.fullmatch(by_key) else f'row {line:,} read from the table'} {table.name})"
