"""SQL rules."""

import re
from collections.abc import Mapping
from decimal import Decimal

import duckdb

from tidegate import prose, sql
from tidegate.engines.workspace import Workspace
from tidegate.project.contracts.rules import PARTITION_VARIABLE, Query, Rule
from tidegate.project.partitions import Grain
from tidegate.quality.rules.results import RowsUnderTest, RuleFinding, number
from tidegate.storage.ledger.types import Outcome

_COUNTS_ROWS = re.compile(r"\s*select\s+count\(\s*(\*|1)\s*\)(\s+(as\s+)?\w+)??\s+from\b", re.IGNORECASE)


def with_tables(statement: str, relations: Mapping[str, str]) -> str:
    names = ", ".join(f"{sql.name(name)} as not materialized {relation}" for name, relation in relations.items())
    return f"with {names} select * from (\n{statement}\n)"


def evaluate_query(workspace: Workspace, subject: RowsUnderTest, rule: Rule, tables: Mapping[str, str]) -> RuleFinding:
    """The table's own name stands for the rows under judgement, and each other name for that whole table."""
    assert isinstance(rule.test, Query)
    own = sql.names(subject.table.column_names)

    def bound(statement: str, columns: str) -> str:
        named = {**tables, subject.table.name: f"(select {columns} from {subject.relation})"}
        return with_tables(workspace.as_written(statement), named)

    workspace.run(f"set variable {PARTITION_VARIABLE} = {_partition_value(subject)}")
    rows = workspace.rows(bound(rule.test.statement, own) + " limit 2")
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
        counted = bound(_COUNTS_ROWS.sub("select * from", rule.test.statement, count=1), f"{own}, {sql.LINE}")
        failing = counted if _counts(workspace, counted) == measured else None
    failed_rows = int(measured) if failing else 0
    return RuleFinding(Outcome.FAILED, message, str(rule.threshold), number(measured), failed_rows, failing)


def _partition_value(subject: RowsUnderTest) -> str:
    """`{partition}` is the partition's first day, or its hour."""
    grain = subject.table.grain
    if not grain or not subject.partition:
        return "null"
    return f"timestamp {sql.text(str(grain.start(subject.partition)))}" + ("" if grain is Grain.HOUR else "::date")


def _counts(workspace: Workspace, query: str) -> int | None:
    try:
        return int(workspace.value(f"select count(*) from ({query})"))
    except duckdb.Error:
        # The rows behind a grouped count cannot be listed this way. The rule's outcome stands without them.
        return None
