"""Leaves a few failing rows out of a batch, so that the rest can go on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tidegate import prose, sql
from tidegate.ledger.records import Outcome, Result
from tidegate.project.rules import Rejection, Rule, Severity
from tidegate.rules.findings import Subject
from tidegate.rules.judge import Judge
from tidegate.rules.surroundings import Surroundings


@dataclass(frozen=True)
class Sifted:
    results: list[Result]
    # The rows that go on, and a query for those that do not.
    kept: Subject
    rejected: str | None = None
    rejected_count: int = 0


def sift(judge: Judge, subject: Subject, chosen: Sequence[Rule], around: Surroundings, *, reject_all: bool) -> Sifted:
    """Judge the rows. If a rule may reject its failing ones, judge what is left by every rule again."""
    space, results = judge.scratch, judge.results(subject, chosen, around)
    caps = {rule.id: rule.rejection for rule in chosen}
    rejecting = [
        result
        for result in results
        if result.blocks
        and result.outcome is Outcome.FAILED
        and (reject_all or caps[result.rule])
        and result.rule in judge.at_fault
        and sql.LINE in space.columns(f"({judge.at_fault[result.rule]})")
    ]
    if not rejecting:
        return Sifted(results, subject)
    lines = space.new_name("rejected")
    at_fault = " union ".join(f"select {sql.LINE} from ({judge.at_fault[result.rule]})" for result in rejecting)
    space.run(f"create temp table {lines} as select distinct * from ({at_fault})")
    count, total = (space.value(f"select count(*) from {rows}") for rows in (lines, subject.relation))
    # The caps hold for all rejected rows together: many small leaks are a large one.
    over = {r.rule: cap for r in rejecting if not reject_all and (cap := caps[r.rule]) and _exceeds(cap, count, total)}
    if over:
        return Sifted([_with_cap(result, over.get(result.rule), count, total) for result in results], subject)
    kept = replace(
        subject,
        reading=replace(subject.reading, relation=f"(from {subject.relation} anti join {lines} using ({sql.LINE}))"),
    )
    noted = {
        result.rule: replace(result, severity=Severity.INFO, message=f"{result.message}; those rows were rejected")
        for result in rejecting
    }
    again = [
        result if result.blocks else noted.get(result.rule, result) for result in judge.results(kept, chosen, around)
    ]
    if any(result.blocks and result.outcome is not Outcome.SKIPPED for result in again):
        # Nothing is left out of a batch that is stopped anyway.
        return Sifted(
            [new if new.blocks and not old.blocks else old for old, new in zip(results, again, strict=True)], subject
        )
    return Sifted(again, kept, f"from {subject.relation} semi join {lines} using ({sql.LINE})", count)


def _exceeds(cap: Rejection, count: int, total: int) -> bool:
    return count > cap.rows or count * 100 > cap.percent * total


def _with_cap(result: Result, cap: Rejection | None, count: int, total: int) -> Result:
    if cap is None:
        return result
    limit = f"{prose.count(cap.rows, 'row')} and {cap.percent:g}%"
    return replace(
        result, message=f"{result.message}; rejecting {count:,} of {total:,} rows would pass the cap of {limit}"
    )
