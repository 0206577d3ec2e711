"""A table's service levels and rules, each beside how it has fared. Pure."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from tidegate import prose
from tidegate.frontends.web.measures import dimensions
from tidegate.frontends.web.measures.table_quality import TableQuality
from tidegate.project.contracts import rules
from tidegate.project.contracts.rules import Rule, Severity
from tidegate.project.contracts.service_levels import Deadline
from tidegate.project.project import Project
from tidegate.project.settings.site import Dimension
from tidegate.storage.ledger.types import Outcome, Result

_HISTORY = 14
_WORST_FIRST = (Outcome.FAILED, Outcome.ERRORED, Outcome.SKIPPED, Outcome.PASSED)
_OF_EVERY_COLUMN: dict[type, str] = {
    rules.Present: "The column is there",
    rules.NoNewColumns: "No column is outside the contract",
    rules.SameTypes: "The file's types are the contract's",
    rules.Typed: "Every value has the column's type",
    rules.InPartition: "Every row belongs to its partition",
    rules.Missing: "Values are filled in",
}


class ServiceTarget(NamedTuple):
    name: str
    target: str
    actual: str
    # None until there is something to measure.
    met: bool | None


@dataclass(frozen=True)
class RuleRecord:
    id: str
    says: str
    dimension: Dimension
    severity: Severity
    # By partition, the worst result. No message is among what is shown, since one can quote data.
    history: dict[str, Result]

    @property
    def is_routine(self) -> bool:
        """Every column has such rules, so they are of interest only when they fail."""
        has_passed = all(result.outcome is Outcome.PASSED for result in self.history.values())
        return has_passed and self.says in _OF_EVERY_COLUMN.values()


def targets_of(measures: TableQuality) -> Iterator[ServiceTarget]:
    record, levels = measures.record, measures.table.service
    if levels.freshness:
        target, age = f"at most {prose.duration(levels.freshness)} old", f"{prose.duration(record.age)} old"
        missed = [miss for miss in measures.misses if miss.kind == "old"]
        actual = missed[0].message if missed and record.age <= levels.freshness else age
        yield ServiceTarget("Freshness", target, actual, not missed)
    if limit := levels.freshness_warning:
        target, age = f"at most {prose.duration(limit)} old", f"{prose.duration(record.age)} old"
        yield ServiceTarget("Freshness warning", target, age, record.age <= limit)
    if levels.deadlines:
        late = f"{prose.count(len(record.overdue), 'partition')} overdue" if record.overdue else "nothing overdue"
        yield ServiceTarget("Deadline", " and ".join(map(_deadline, levels.deadlines)), late, not record.overdue)
    for percentile, limit in sorted(levels.latency.items()):
        took = record.latency(percentile)
        actual, met = ("", None) if took is None else (prose.duration(took), took <= limit)
        yield ServiceTarget(f"Latency p{percentile}", f"at most {prose.duration(limit)}", actual, met)
    shares = (
        ("On time", levels.availability, record.availability),
        ("Right first time", levels.quality, record.quality),
    )
    for name, least, share in shares:
        if least:
            actual, met = ("", None) if share is None else (f"{share:.1f}%", share >= least)
            yield ServiceTarget(name, f"{least:g}% of up to {levels.window} partitions", actual, met)


def _deadline(deadline: Deadline) -> str:
    if deadline.at is None:
        return f"{prose.duration(deadline.delay)} after its end"
    return f"by {deadline.at:%H:%M}" + (f", {prose.count(deadline.days, 'day')} later" if deadline.days else "")


def rule_records(project: Project, measures: TableQuality) -> list[RuleRecord]:
    """Those that are failing come first."""
    name = measures.table.name
    about = {rule.id: (_says(rule), rule.severity) for rule in measures.table.rules}
    if measures.is_product:
        product = project.products[name]
        recent = {result.rule for judged in measures.judged[-_HISTORY:] for result in judged.results}
        repeated = {each.node for each in product.repeated_tests if project.nodes[each.node].rule not in recent}
        tests = (*product.nodes, *(test.node for test in product.whole_table_tests))
        for node in (project.nodes[each] for each in tests if each not in repeated):
            if node.is_test or node.id == product.node:
                about[node.rule] = ("A dbt test" if node.is_test else "The dbt model builds", node.severity)
    else:
        about[rules.READABLE] = ("The file can be read", Severity.ERROR)
    history: dict[str, dict[str, Result]] = {rule: {} for rule in about}
    for judged in measures.judged[-_HISTORY:]:
        for result in sorted(judged.results, key=lambda result: _WORST_FIRST.index(result.outcome)):
            history.get(result.rule, {}).setdefault(judged.key, result)
    of = dimensions.of_table(project, name)
    found = [RuleRecord(rule, says, of[rule], severity, history[rule]) for rule, (says, severity) in about.items()]
    return sorted(found, key=lambda each: all(r.outcome not in _WORST_FIRST[:2] for r in each.history.values()))


def _says(rule: Rule) -> str:
    match test := rule.test:
        case rules.Allowed():
            return "Values match a pattern" if test.values is None else "Values are among the listed codes"
        case rules.Bound():
            return f"{'Lengths' if test.of_length else 'Values'} are {test.comparison} {test.limit}"
        case rules.MultipleOf():
            return f"Values are multiples of {test.step}"
        case rules.RowCount():
            return f"The row count is {rule.threshold}"
        case rules.Unique():
            return f"{' + '.join(test.columns)} does not repeat"
        case rules.Reference():
            return f"{' + '.join(test.columns)} is found in {test.table}"
        case rules.Query():
            return f"The contract's SQL gives {rule.threshold}"
        case rules.Drift():
            return f"{drifting(rule)} stays near the median of {prose.count(test.baseline, 'earlier partition')}"
        case rules.Reconcile():
            return "Counts and sums equal the source's own"
        case rules.Nested():
            return f"{test.name} is as the contract describes it"
        case rules.Unsupported() | rules.Unrunnable():
            return f"Not run: {test.reason}"
    return _OF_EVERY_COLUMN.get(type(test), "")


def drifting(rule: Rule) -> str:
    assert isinstance(rule.test, rules.Drift)
    what = {
        "shares": "The mix of {}",
        "nulls": "The empty share of {}",
        "rows": "The row count",
        "mean": "The mean of {}",
    }
    return what[rule.test.statistic].format(rule.column)
