"""SQL rules."""

import re
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal

from tidegate import prose
from tidegate.engines.errors import EngineError
from tidegate.engines.queries.row_rules import RowsUnderTest
from tidegate.engines.workspace import Workspace
from tidegate.project.contracts.rules import Query, Rule
from tidegate.quality.rules.results import RuleFinding, number
from tidegate.storage.ledger.types import Outcome

_COUNTS_ROWS = re.compile(r"\s*select\s+count\(\s*(\*|1)\s*\)(\s+(as\s+)?\w+)??\s+from\b", re.IGNORECASE)


def evaluate_query(space: Workspace, subject: RowsUnderTest, rule: Rule, tables: Mapping[str, str]) -> RuleFinding:
    assert isinstance(rule.test, Query)
    evaluation = space.evaluate(subject)
    rows = space.sample(evaluation.query(rule.test.statement, tables), 2)
    value = rows[0][0] if len(rows) == 1 and len(rows[0]) == 1 else None
    if not isinstance(value, int | float | Decimal) or value != value:
        gave = "no row" if not rows else "several values" if len(rows) > 1 or len(rows[0]) > 1 else prose.quoted(value)
        return RuleFinding(Outcome.ERRORED, f"{rule.id} must give one number, and gave {gave}", str(rule.threshold))
    measured = Decimal(repr(value) if isinstance(value, float) else value)
    if rule.threshold.allows(measured):
        return RuleFinding(Outcome.PASSED, expected=str(rule.threshold), actual=number(measured))
    message = f"{rule.id} gave {number(measured)}, where it must be {rule.threshold}"
    failing = None
    if _COUNTS_ROWS.match(rule.test.statement) and rule.threshold.allows(Decimal(0)):
        # The rows behind a grouped count cannot be listed this way. The rule's outcome stands without them.
        with suppress(EngineError):
            counted = evaluation.query(
                _COUNTS_ROWS.sub("select * from", rule.test.statement, 1), tables, with_lines=True
            )
            failing = counted if space.count(counted) == measured else None
    failed_rows = int(measured) if failing else 0
    return RuleFinding(Outcome.FAILED, message, str(rule.threshold), number(measured), failed_rows, failing)
