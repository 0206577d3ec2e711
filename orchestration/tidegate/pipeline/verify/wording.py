"""A verification in words."""

import unicodedata
from collections.abc import Iterator
from itertools import groupby, islice

from tidegate import prose
from tidegate.engines.compare.results import Comparison
from tidegate.pipeline.verify.findings import Verification, VerificationFinding, VerificationOutcome
from tidegate.quality.lineage.totals.names import adds_up

_MOST_SAMPLES, _MOST_FINDINGS = 2, 10


def verification_lines(verification: Verification) -> Iterator[str]:
    for boundary, group in groupby(verification.findings, lambda finding: finding.boundary):
        yield f"{boundary.capitalize()}:"
        for subject, own in groupby(group, lambda finding: finding.subject):
            findings = list(own)
            # Thousands of partitions can fail alike.
            more = [each for each in findings if each.fails][_MOST_FINDINGS:]
            for finding in findings[: findings.index(more[0])] if more else findings:
                yield from finding_lines(finding)
            if more:
                yield f"  {subject} has {len(more):,} more findings. --json lists them all."
        yield ""
    yield summary(verification)


def finding_lines(finding: VerificationFinding) -> Iterator[str]:
    outcome = VerificationOutcome.UNVERIFIED if finding.outcome is VerificationOutcome.UNDECLARED else finding.outcome
    yield f"  {outcome.upper() if finding.fails else outcome:<10}  {finding.subject}: {finding.message}"
    details = [f"{each.kind}, {prose.count(each.rows, 'row')}: {each.reason}" for each in finding.explained]
    for detail in (*details, *(_examples(finding.comparison) if finding.comparison else ())):
        yield f"{'':16}{detail}"


def _examples(comparison: Comparison) -> Iterator[str]:
    for column in (column for column in comparison.columns if adds_up(column.name)):
        if column.left_sum is not None and column.right_sum is not None and column.left_sum != column.right_sum:
            yield f"{column.name} adds up to {column.right_sum:f}, and should to {column.left_sum:f}"
    # Some of each kind: a key that is spelled otherwise shows only as one missing beside one extra.
    kinds = groupby(comparison.samples, lambda sample: sample.kind)
    for sample in (sample for _, alike in kinds for sample in islice(alike, _MOST_SAMPLES)):
        key = ", ".join(f"{name} {_shown(value)}" for name, value in sample.key.items())
        changes = (f": {c.column} is {_shown(c.right)}, not {_shown(c.left)}" for c in sample.changes[:1])
        yield f"{sample.kind} {key}{''.join(changes)}"


def _shown(value: str | None) -> str:
    """An accent that is stored apart from its letter would look just like the value that it differs from."""
    shown = prose.quoted(value)
    return shown if unicodedata.is_normalized("NFC", shown) else shown.encode("ascii", "backslashreplace").decode()


def summary(verification: Verification) -> str:
    outcomes = [finding.outcome for finding in verification.findings]
    if not outcomes:
        return "Nothing is accepted or published there, so nothing was verified."
    gaps, unknown = outcomes.count(VerificationOutcome.GAP), outcomes.count(VerificationOutcome.UNVERIFIED)
    if gaps or unknown:
        found = f"{prose.count(gaps, 'gap')}, {unknown:,} unverified"
        return f"Release {verification.release} did not pass verification: {found}."
    undeclared = prose.count(outcomes.count(VerificationOutcome.UNDECLARED), "product has", "products have")
    but = f" {undeclared} no `reconcile`." if VerificationOutcome.UNDECLARED in outcomes else ""
    return f"No gap in release {verification.release}.{but}"
