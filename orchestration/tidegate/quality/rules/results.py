"""The rows under judgement, and what one rule found in them."""

import re
from dataclasses import dataclass, field
from decimal import Decimal

from tidegate import prose, sql
from tidegate.engines.readers.results import TypedRelation
from tidegate.engines.workspace import Workspace
from tidegate.project.contracts.rules import Rule
from tidegate.project.contracts.tables import Table
from tidegate.storage.ledger.types import Outcome

# How a rule's message names a database row. Only plain keys are named, so that masking finds them for certain.
ROW_KEY = re.compile(r'row with (?:\w+ "[\w.:-]+"(?: and )?)+ in the table')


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

    def where(self, workspace: Workspace, line: int) -> str:
        if not self.extracted:
            return f" (line {line:,} of {self.file})" if self.file else ""
        table, key = self.table, self.table.key
        values = workspace.row(f"select {sql.names(key)} from {self.relation} where {sql.LINE} = {line}") if key else ()
        pairs = " and ".join(f"{name} {prose.quoted(value)}" for name, value in zip(key, values, strict=True))
        by_key = f"row with {pairs} in the table"
        return f" ({by_key if ROW_KEY.fullmatch(by_key) else f'row {line:,} read from the table'} {table.name})"


@dataclass(frozen=True)
class RuleFinding:
    outcome: Outcome
    message: str = ""
    expected: str = ""
    actual: str = ""
    failed_rows: int = 0
    # A query for every failing row.
    failing: str | None = field(default=None, repr=False)
    # A query for the rows without which the rule would pass, where that is not all the failing ones.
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


def first_example(workspace: Workspace, subject: RowsUnderTest, failing: str, values: list[str]) -> str:
    """Quote the first failing row's `values`, and say where it is."""
    shown = "".join(f", ({value})::varchar" for value in values)
    found = workspace.rows(f"select {sql.LINE}{shown} from ({failing}) order by 1 limit 2")
    if not found:
        return ""
    line, *texts = found[0]
    lead = ", such as " if len(found) > 1 else ", "
    return (lead + " / ".join(map(prose.quoted, texts)) if texts else "") + subject.where(workspace, line)
