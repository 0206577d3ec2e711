"""Runs a table's rules. Every rule gets a result: one that crashes is errored, and stops no other."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from tidegate import prose, sql
from tidegate.engines.errors import EngineError
from tidegate.engines.queries.evaluation import Evaluation
from tidegate.engines.queries.row_rules import RowsUnderTest
from tidegate.engines.queries.statistics import Measure
from tidegate.engines.readers.results import TypedRelation
from tidegate.engines.workspace import Workspace
from tidegate.project.contracts import rules
from tidegate.project.contracts.rules import PARTITION_VARIABLE, Rule, Severity
from tidegate.project.contracts.tables import Load, Table
from tidegate.quality.rules import drift_rules
from tidegate.quality.rules.key_rules import evaluate_reference, evaluate_unique
from tidegate.quality.rules.parts import Part
from tidegate.quality.rules.query_rules import evaluate_query
from tidegate.quality.rules.results import RuleFinding, evaluate_count, skipped
from tidegate.quality.rules.row_rules import evaluate_rows
from tidegate.quality.rules.rule_context import RuleContext
from tidegate.storage.ledger.types import Outcome, Result
from tidegate.storage.store.files import Store

if TYPE_CHECKING:
    from tidegate.quality.rules.key_index import KeyIndex


@dataclass(frozen=True)
class Counted:
    """What is known of some rows already, so that no query need ask."""

    total: int
    # For some rules, the number of rows that fail.
    failing: Mapping[str, int] = field(default_factory=dict)
    # The stored file that has just these rows.
    file: str | None = None


@dataclass(frozen=True)
class RuleRunner:
    """Without a store it keeps no failing rows, and can be given no rule context."""

    workspace: Workspace
    store: Store | None = None
    # By rule, after each call of `results`: the rows without which it would pass.
    at_fault: dict[str, str] = field(default_factory=dict)
    _measures: dict[object, Measure] = field(default_factory=dict)

    def results(
        self,
        subject: RowsUnderTest,
        chosen: Sequence[Rule] | None = None,
        around: RuleContext | None = None,
        counted: Counted | None = None,
    ) -> list[Result]:
        chosen = subject.table.rules if chosen is None else chosen
        around = around or RuleContext()
        self.at_fault.clear()
        excused = {rule.id: reason for rule in chosen if (reason := _excuse(rule, subject, around))}
        scanned = [rule for rule in chosen if isinstance(rule.test, rules.RowTest) and rule.id not in excused]
        evaluation = self.workspace.evaluate(subject)
        known = counted or Counted(*_count(evaluation, scanned))
        total, counts = known.total, known.failing

        def find(rule: Rule) -> RuleFinding:
            if rule.id in excused:
                return skipped(excused[rule.id])
            if counts.get(rule.id) == 0 and (clear := evaluate_count(rule, 0, total)).outcome is Outcome.PASSED:
                return clear
            if isinstance(rule.test, rules.Drift):
                return self._drift(subject, rule, around, known.file)
            if not isinstance(rule.test, rules.RowTest):
                return self._find(subject, rule, total, around)
            count = (counts if rule.id in counts else evaluation.count_failing([rule])[1])[rule.id]
            return evaluate_rows(evaluation, rule, count, total)

        return [self.result(rule, find) for rule in chosen]

    def result(self, rule: Rule, find: Callable[[Rule], RuleFinding]) -> Result:
        failing = None
        try:
            finding = find(rule)
            if finding.failing:
                self.at_fault[rule.id] = finding.at_fault or finding.failing
            if finding.failing and self.store:
                failing = self.keep(finding.failing)
        except EngineError as error:
            finding = RuleFinding(Outcome.ERRORED, f"{rule.id} could not be run: {error}")
        return Result(
            rule=rule.id,
            group=rule.group,
            severity=rule.severity,
            outcome=finding.outcome,
            column=rule.column,
            failed_rows=finding.failed_rows,
            expected=finding.expected,
            actual=finding.actual,
            dimension=rule.dimension,
            message=f"{rule.id} was {finding.message}" if finding.outcome is Outcome.SKIPPED else finding.message,
            failing=failing,
        )

    def keep(self, failing: str) -> str:
        assert self.store
        order = [sql.LINE] if sql.LINE in self.workspace.columns(failing) else []
        return self.workspace.freeze(failing, self.store, "evidence", order=order).key

    def files_at_fault(self, table: Table, rule: Rule, files: Sequence[str], around: RuleContext) -> set[str]:
        """Return the stored files that fail a reference, or share a key with each other or with the peers."""
        assert self.store
        space, paths = self.workspace, self.store.paths(files)
        subject = RowsUnderTest(table, TypedRelation(space.relation(replace(table, load=Load.APPEND), paths)))
        if isinstance(test := rule.test, rules.Reference):
            target = self._whole(test.table, around, subject, list(zip(test.columns, test.to_columns, strict=True)))
            return {files[place] for place in space.files_with_missing_references(table, test, paths, target)}
        assert isinstance(test, rules.Unique)
        others = self.store.paths(part.rows for part in self._peers(subject, rule, around) if part.rows not in files)
        return {files[place] for place in space.files_with_repeats(table, test, paths, others)}

    def measured(self, table: Table, rule: Rule, files: tuple[str, ...]) -> Measure:
        """Return a drift rule's statistic of stored files. It is taken once."""
        assert self.store and isinstance(rule.test, rules.Drift)
        if (key := (files, rule.test.statistic, rule.column)) not in self._measures:
            rows = self.workspace.relation(replace(table, load=Load.APPEND), self.store.paths(files))
            self._measures[key] = self.workspace.statistic(rows, rule.test.statistic, rule.column)
        return self._measures[key]

    def _find(self, subject: RowsUnderTest, rule: Rule, total: int, around: RuleContext) -> RuleFinding:
        space = self.workspace
        match rule.test:
            case rules.Present():
                if rule.column in subject.typed.absent:
                    return RuleFinding(Outcome.FAILED, f"the column {rule.column} is absent")
                return RuleFinding(Outcome.PASSED)
            case rules.NoNewColumns():
                new = subject.typed.unexpected
                listed = ", ".join(map(prose.quoted, new[:10]))
                message = f"{prose.count(len(new), 'column')} outside the contract, left out: {listed}"
                return RuleFinding(Outcome.FAILED, message) if new else RuleFinding(Outcome.PASSED)
            case rules.SameTypes():
                changes = [
                    f"{name} is {found.lower()}, where the contract says {subject.table.column(name).type.lower()}"
                    for name, found in subject.typed.retyped
                ]
                return RuleFinding(Outcome.FAILED, " and ".join(changes)) if changes else RuleFinding(Outcome.PASSED)
            case rules.RowCount():
                finding = replace(evaluate_count(rule, total, total), failed_rows=0)
                message = f"it has {prose.count(total, 'row')}, where the rule asks for {finding.expected}"
                return finding if finding.outcome is Outcome.PASSED else replace(finding, message=message)
            case rules.Unique():
                peers = self._peers(subject, rule, around)
                return evaluate_unique(space.evaluate(subject), rule, total, peers, self.store)
            case rules.Reference(columns, name, to_columns):
                target = self._whole(name, around, subject, list(zip(columns, to_columns, strict=True)))
                if name == subject.table.name:
                    target = space.union(subject.table, *filter(None, (subject.relation, target)))
                return evaluate_reference(space.evaluate(subject), rule, total, target)
            case rules.Query(statement, names):
                other = around.tables.get(names[0]) if len(names) == 1 else None
                equal = []
                if other:
                    from tidegate.quality.rules.joins import joined_on

                    equal = joined_on(statement, subject.table, other[0])
                tables = {name: self._whole(name, around, subject, equal) for name in names}
                return evaluate_query(space, subject, rule, tables)
            case rules.Unrunnable(reason, remedy):
                return RuleFinding(Outcome.ERRORED, f"{rule.id} could not be run: {reason}. {remedy.rstrip('.')}")
        raise AssertionError(rule)

    @cached_property
    def _index(self) -> "KeyIndex":
        from tidegate.quality.rules.key_index import KeyIndex

        assert self.store
        return KeyIndex(self.workspace.local, self.store)

    def _narrowed(self, files: Sequence[str], columns: Sequence[str], rows: str, own: Sequence[str]) -> Sequence[str]:
        return self._index.narrowed(files, columns, rows, own) if self.workspace.capabilities.rows_are_local else files

    def _peers(self, subject: RowsUnderTest, rule: Rule, around: RuleContext) -> Sequence[Part]:
        assert isinstance(rule.test, rules.Unique)
        if not (peers := around.peers.get(rule.id)) or not self.store:
            return ()
        filled = [name for name in rule.test.columns if name not in rule.test.nullable]
        near = set(self._narrowed([part.rows for part in peers], filled, subject.relation, filled))
        return [part for part in peers if part.rows in near]

    def _whole(self, name: str, around: RuleContext, subject: RowsUnderTest, equal: Sequence[tuple[str, str]]) -> str:
        """Give another table, or as much of it as can have partners by the `equal` columns: ours, and its own."""
        if name not in around.tables or not self.store:
            return ""
        table, whole = around.tables[name]
        files: Sequence[str] = whole
        # Without a later file, a row that it replaces would stand again.
        if equal and table.load is not Load.UPSERT:
            own, theirs = zip(*equal, strict=True)
            files = self._narrowed(files, theirs, subject.relation, own)
        return self.workspace.relation(table, self.store.paths(files))

    def _drift(self, subject: RowsUnderTest, rule: Rule, around: RuleContext, file: str | None) -> RuleFinding:
        assert self.store and isinstance(rule.test, rules.Drift)
        space, store, table = self.workspace, self.store, replace(subject.table, load=Load.APPEND)
        baseline, statistic = around.baselines[rule.id], rule.test.statistic
        if baseline.excused:
            return RuleFinding(Outcome.PASSED, "the partition is skipped, or off the calendar")
        periods = (baseline.recent, baseline.pinned)
        earlier = [[self.measured(table, rule, files) for files in period.values()] for period in periods]
        if file and not around.siblings:
            return drift_rules.evaluate_drift(rule, self.measured(table, rule, (file,)), *earlier)
        siblings = space.relation(table, store.paths(part.rows for part in around.siblings))
        now = space.statistic(space.union(table, subject.relation, siblings), statistic, rule.column)
        return drift_rules.evaluate_drift(rule, now, *earlier)


def _count(evaluation: Evaluation, row_rules: Sequence[Rule]) -> tuple[int, dict[str, int]]:
    try:
        return evaluation.count_failing(row_rules)
    except EngineError:
        # One rule broke the shared scan. Each now runs alone, so that only that one is errored.
        return evaluation.count_failing([])


def _excuse(rule: Rule, subject: RowsUnderTest, around: RuleContext) -> str | None:
    """Return why a rule cannot be run on these rows, if it cannot."""
    if isinstance(rule.test, rules.Unsupported):
        return rule.test.reason
    if isinstance(rule.test, rules.Present):
        return None
    needed = rule.test.columns if isinstance(rule.test, rules.Unique | rules.Reference) else (rule.column,)
    for other in subject.table.rules:
        blocking_absence = isinstance(other.test, rules.Present) and other.severity is Severity.ERROR
        if blocking_absence and other.column in needed and other.column in subject.typed.absent:
            return f"the column {other.column} is absent"
    if isinstance(rule.test, rules.InPartition) and subject.partition is None:
        return "the file's partition is not known"
    if isinstance(rule.test, rules.Query) and subject.partition is None and PARTITION_VARIABLE in rule.test.statement:
        return "the file's partition is not known"
    if isinstance(rule.test, rules.Drift) and rule.id not in around.baselines:
        return "it needs earlier partitions"
    if isinstance(rule.test, rules.Reconcile):
        return "it needs the source system"
    if others := [name for name in rule.other_tables if name != subject.table.name and name not in around.tables]:
        return f"it needs the table {', '.join(others)}"
    return None
