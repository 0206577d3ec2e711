"""Uniqueness and relationships."""

from collections.abc import Sequence
from dataclasses import replace

from tidegate import prose
from tidegate.engines.queries.evaluation import Evaluation
from tidegate.project.contracts.rules import Reference, Rule, Unique
from tidegate.quality.rules.parts import Part
from tidegate.quality.rules.results import RuleFinding, against_threshold, evaluate_count, first_example
from tidegate.storage.ledger.types import Outcome
from tidegate.storage.store.files import Store


def evaluate_unique(
    evaluation: Evaluation, rule: Rule, total: int, peers: Sequence[Part], store: Store | None
) -> RuleFinding:
    assert isinstance(rule.test, Unique)
    found = evaluation.repeated_keys(rule.test, store.paths(part.rows for part in peers) if store else ())
    finding = evaluate_count(rule, found.count, total)
    if finding.outcome is Outcome.PASSED:
        return finding
    example = first_example(evaluation, found.failing)
    elsewhere = "" if found.holder is None else f", already held by {peers[found.holder].name}"
    duplicates = prose.count(found.count, "duplicate")
    message = f"{' + '.join(rule.test.columns)} has {duplicates}{example}{elsewhere}{against_threshold(finding)}"
    failing = found.failing.rows if found.count else None
    return replace(finding, message=message, failing=failing, at_fault=found.failing.at_fault)


def evaluate_reference(evaluation: Evaluation, rule: Rule, total: int, target: str) -> RuleFinding:
    test = rule.test
    assert isinstance(test, Reference)
    count, failing = evaluation.missing_references(test, target)
    finding = evaluate_count(rule, count, total)
    if finding.outcome is Outcome.PASSED:
        return finding
    example = first_example(evaluation, failing)
    message = f"{' + '.join(test.columns)} has {prose.count(count, 'value')} not found in {test.table}{example}"
    return replace(finding, message=message, failing=failing.rows)
