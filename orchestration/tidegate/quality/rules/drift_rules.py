"""Drift: one partition's statistic against the median of earlier partitions."""

from collections.abc import Sequence
from math import inf
from statistics import median

from tidegate import prose
from tidegate.engines.queries.statistics import Measure
from tidegate.project.contracts.rules import Drift, Rule
from tidegate.quality.rules.results import RuleFinding, number
from tidegate.storage.ledger.types import Outcome

WARM_AFTER = 3


def evaluate_drift(rule: Rule, now: Measure, recent: Sequence[Measure], pinned: Sequence[Measure] = ()) -> RuleFinding:
    drift = rule.test
    assert isinstance(drift, Drift)
    lately = _against(rule, drift, now, recent, drift.tolerance, "earlier partition")
    tolerance = drift.tolerance if drift.pinned_tolerance is None else drift.pinned_tolerance
    creep = _against(rule, drift, now, pinned, tolerance, "pinned partition")
    return creep if lately.outcome is Outcome.PASSED and creep.outcome is Outcome.FAILED else lately


def _against(
    rule: Rule, drift: Drift, now: Measure, earlier: Sequence[Measure], tolerance: float, noun: str
) -> RuleFinding:
    baseline = [measured for measured in earlier if measured]
    expected = f"a change of at most {number(tolerance)}"
    if len(baseline) < WARM_AFTER:
        return RuleFinding(Outcome.PASSED, f"warming up: {len(baseline)} of {WARM_AFTER} earlier partitions", expected)
    if not now:
        return RuleFinding(Outcome.PASSED, "there are no values to measure", expected)
    usual = {value: median(each.get(value, 0) for each in baseline) for value in sorted(set(now).union(*baseline))}
    changes = {value: _change(drift, now.get(value, 0), usual[value]) for value in usual}
    moved = sorted(changes, key=lambda value: -changes[value])
    # Rounded, so that a change of exactly the tolerance is not lost to binary fractions.
    beyond = [value for value in moved if not round(changes[value], 9) <= tolerance]
    # Shares always move both ways at once, so they have no direction.
    sign = "" if drift.statistic == "shares" else "-" if now[""] < usual[""] else "+"
    actual = sign + ("unbounded" if changes[moved[0]] == inf else number(changes[moved[0]]))
    if not beyond:
        return RuleFinding(Outcome.PASSED, expected=expected, actual=actual)
    moves = " and ".join(_move(rule, drift, value, now.get(value, 0), usual[value]) for value in beyond[:3])
    basis = f"the median of {prose.count(len(baseline), noun)}"
    message = f"{moves}, against {basis} and a tolerance of {number(tolerance)}"
    return RuleFinding(Outcome.FAILED, message, expected, actual)


def _change(drift: Drift, value: float, usual: float) -> float:
    if drift.statistic in ("shares", "nulls") or value == usual:
        return abs(value - usual)
    return abs(value - usual) / abs(usual) if usual else inf


def _move(rule: Rule, drift: Drift, value: str, now: float, usual: float) -> str:
    if drift.statistic in ("shares", "nulls"):
        what = prose.quoted(value) if drift.statistic == "shares" else "empty values"
        return f"the share of {what} in {rule.column} went from {usual:.1%} to {now:.1%}"
    what = "the row count" if drift.statistic == "rows" else f"the mean of {rule.column}"
    return f"{what} went from {number(round(usual, 4))} to {number(round(now, 4))}"
