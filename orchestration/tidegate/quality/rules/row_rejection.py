"""Leaves a few failing rows out of a batch, so that the rest can go on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tidegate import prose, sql
from tidegate.engines.queries.row_rules import RowsUnderTest
from tidegate.project.contracts.rules import Rejection, Rule, Severity
from tidegate.quality.rules.rule_context import RuleContext
from tidegate.quality.rules.runner import RuleRunner
from tidegate.storage.ledger.types import Outcome, Result


@dataclass(frozen=True)
class KeptAndRejected:
    results: list[Result]
    # The rows that go on, and those that do not.
    kept: RowsUnderTest
    rejected: str | None = None
    rejected_count: int = 0


def reject_failing_rows(
    runner: RuleRunner, subject: RowsUnderTest, chosen: Sequence[Rule], around: RuleContext, *, reject_all: bool
) -> KeptAndRejected:
    """Judge the rows. If a rule may reject its failing ones, judge what is left by every rule again."""
    space, results = runner.workspace, runner.results(subject, chosen, around)
    caps = {rule.id: rule.rejection for rule in chosen}
    rejecting = [
        result
        for result in results
        if result.blocks
        and result.outcome is Outcome.FAILED
        and (reject_all or caps[result.rule])
        and result.rule in runner.at_fault
        and sql.LINE in space.columns(runner.at_fault[result.rule])
    ]
    if not rejecting:
        return KeptAndRejected(results, subject)
    remaining, rejected, count = space.evaluate(subject).split([runner.at_fault[result.rule] for result in rejecting])
    total = space.count(subject.relation)
    # The caps hold for all rejected rows together: many small leaks are a large one.
    over = {r.rule: cap for r in rejecting if not reject_all and (cap := caps[r.rule]) and _exceeds(cap, count, total)}
    if over:
        return KeptAndRejected([_with_cap(result, over.get(result.rule), count, total) for result in results], subject)
    kept = replace(subject, typed=remaining)
    noted = {
        result.rule: replace(result, severity=Severity.INFO, message=f"{result.message}; those rows were rejected")
        for result in rejecting
    }
    again = [each if each.blocks else noted.get(each.rule, each) for each in runner.results(kept, chosen, around)]
    if any(result.blocks and result.outcome is not Outcome.SKIPPED for result in again):
        # Nothing is left out of a batch that is stopped anyway.
        worst = [new if new.blocks and not old.blocks else old for old, new in zip(results, again, strict=True)]
        return KeptAndRejected(worst, subject)
    return KeptAndRejected(again, kept, rejected, count)


def _exceeds(cap: Rejection, count: int, total: int) -> bool:
    return count > cap.rows or count * 100 > cap.percent * total


def _with_cap(result: Result, cap: Rejection | None, count: int, total: int) -> Result:
    if cap is None:
        return result
    limit = f"{prose.count(cap.rows, 'row')} and {cap.percent:g}%"
    message = f"{result.message}; rejecting {count:,} of {total:,} rows would pass the cap of {limit}"
    return replace(result, message=message)
