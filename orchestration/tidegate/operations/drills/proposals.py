"""The rule that would have stopped a fault. Each is read as a contract would be, and tried before it is proposed."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from ruamel.yaml import YAML

from tidegate import sql
from tidegate.engines.factory import in_process
from tidegate.engines.queries.row_rules import RowsUnderTest
from tidegate.engines.readers.conform import conform
from tidegate.engines.relations import stored_rows
from tidegate.operations.drills.faults import Alteration, Fault, FeedProfile, Values
from tidegate.operations.drills.samples import CleanRows
from tidegate.pipeline.intake.batch_context import parts_of
from tidegate.project import documents
from tidegate.project.contracts.tables import Load, Table
from tidegate.project.data_classes import level_of
from tidegate.project.odcs.quality_rules import quality_rule
from tidegate.project.partitions import Grain
from tidegate.quality.rules.parts import Files
from tidegate.quality.rules.rule_context import rule_context_for
from tidegate.quality.rules.runner import RuleRunner
from tidegate.storage.ledger.types import Batch, Outcome
from tidegate.storage.records.state import LedgerState

# The loosest that works is proposed: it will raise the fewest false alarms.
_TOLERANCES = (0.5, 0.2, 0.1, 0.05, 0.02, 0.01)
_BASELINE = 7
_DEADLINES = {Grain.HOUR: (30, "min"), Grain.DAY: (6, "h"), Grain.MONTH: (7, "d"), Grain.QUARTER: (21, "d")}
_EMAIL_OR_PHONE = r"[\w.]+@\w+\.\w+|\+\d[\d ]{8,}"
# By fault, what no clean value may be like.
_NEVER = {
    Fault.PERSONAL: f"regexp_matches({{property}}, {sql.text(_EMAIL_OR_PHONE)})",
    Fault.EMPTY: "{property} is null",
    Fault.LOST_CODE: "{property} is null",
    Fault.ZERO: "{property} = 0",
    Fault.SIGN: "{property} < 0",
    Fault.SHAPE: "starts_with({property}, '\"')",
}
_OF_CODES = (Fault.CODE, Fault.SWAP, Fault.SEGMENT, Fault.NEW_CODE, Fault.LOST_CODE)

# The column that a rule goes under, if any, and the rule.
Candidate = tuple[str | None, dict[str, Any]]


@dataclass(frozen=True)
class ProposedRule:
    file: str
    # Where in that file the YAML goes.
    under: str
    yaml: str
    # It stopped the altered batch, and passed the clean one.
    checked: bool = True
    # How many earlier partitions it was tried on too, and how many of them it would have stopped.
    earlier: int = 0
    false_alarms: int = 0


def as_yaml(value: object) -> str:
    writer, text = YAML(), io.StringIO()
    writer.width = 1000
    writer.dump(value, text)
    return text.getvalue().rstrip()


def stricter(table: Table, rule: str) -> ProposedRule:
    """For a rule that found the fault, and only warned."""
    return ProposedRule(table.file, f"the rule {rule} of {table.name}", "severity: error")


def deadline(table: Table) -> ProposedRule:
    value, unit = _DEADLINES[table.grain or Grain.DAY]
    promise = {"property": "deadline", "value": value, "unit": unit}
    return ProposedRule(table.file, "slaProperties", as_yaml([promise]), checked=False)


def propose(rows: CleanRows, profile: FeedProfile, change: Alteration, state: LedgerState) -> ProposedRule | None:
    """Prefer the first rule that raises no false alarm on the partitions before."""
    table, space = rows.table, rows.space
    before = [batch for batch in state.accepted.get(table.name, []) if batch.partition < rows.partition]
    trying = _Trying(rows, RuleRunner(in_process(space), rows.context.store), before, state)
    clean, altered = (trying.subject(rows.rows(each), rows.partition) for each in (None, change))
    history: list[RowsUnderTest] = []
    working = []
    for column, entry in _candidates(profile, change):
        text = as_yaml([{"id": f"{column or table.name}-{change.fault}", **entry}])
        if trying.passes(text, column, altered) is False and trying.passes(text, column, clean):
            history = history or trying.history()
            alarms = sum(not trying.passes(text, column, subject) for subject in history)
            under = f"quality of {table.name}{f'.{column}' if column else ''}"
            working.append(ProposedRule(table.file, under, text, earlier=len(history), false_alarms=alarms))
            if not alarms:
                break
    return min(working, key=lambda proposal: proposal.false_alarms, default=None)


@dataclass(frozen=True)
class _Trying:
    rows: CleanRows
    runner: RuleRunner
    before: list[Batch]
    state: LedgerState

    def subject(self, relation: str, partition: str) -> RowsUnderTest:
        table, timezone = self.rows.table, self.rows.context.project.calendar.timezone
        return RowsUnderTest(table, conform(self.rows.space, relation, table), None, partition, timezone)

    def history(self) -> list[RowsUnderTest]:
        files: dict[str, list[str]] = {}
        for part in parts_of(self.before):
            files.setdefault(part.partition, []).append(part.rows)
        table, store = replace(self.rows.table, load=Load.APPEND), self.rows.context.store
        return [self.subject(stored_rows(table, store.paths(files[key])), key) for key in list(files)[-_BASELINE:]]

    def passes(self, text: str, column: str | None, subject: RowsUnderTest) -> bool | None:
        """Return None if the rule could not be run."""
        table = subject.table
        node = documents.parse(text.encode(), table.file)[0]
        rule = quality_rule(node, table, table.column(column) if column else None)
        partition, alone = subject.partition or "", replace(table, rules=(rule,))
        earlier = parts_of(self.before).before(partition)
        around = rule_context_for(alone, partition, earlier, lambda name: (table, Files()), self.state.allowances)
        (result,) = self.runner.results(subject, [rule], around)
        return {Outcome.PASSED: True, Outcome.FAILED: False}.get(result.outcome)


def _candidates(profile: FeedProfile, change: Alteration) -> Iterator[Candidate]:
    if change.fault in (Fault.REPLAY, Fault.DOUBLED):
        yield from _against_repeats(profile)
    for values in (each for each in profile.columns if each.name in change.columns):
        yield from ((values.name, entry) for entry in _against_symptoms(values, change.fault))
        if change.fault in (Fault.UNIT, Fault.UNIT_PART, Fault.SWAP, Fault.ZERO) and values.column.is_numeric:
            yield from _drifts(profile.table, values.name, "mean")
            yield values.name, _count(f"abs({{property}}) > {10 ** len(str(int(values.largest * 2)))}", mustBe=0)
        elif change.fault in _OF_CODES and not values.column.is_temporal:
            yield from _against_shifted_codes(profile.table, values, change.code)
    if len(change.columns) == 2:
        for one, other in (change.columns, reversed(change.columns)):
            yield None, _count(f"{sql.name(one)} > {sql.name(other)}", mustBe=0)
    if change.fault in (Fault.REPLAY, Fault.DOUBLED, Fault.ROWS_LOST, Fault.SEGMENT):
        yield from _drifts(profile.table, None, "rows")
    if change.fault is Fault.ROWS_LOST:
        yield None, {"metric": "rowCount", "mustBeGreaterThan": profile.rows * 4 // 5}


def _against_symptoms(values: Values, fault: Fault) -> Iterator[dict[str, Any]]:
    if fault in _NEVER:
        yield _count(_NEVER[fault], mustBe=0)
    if fault is Fault.TYPE:
        yield _count("{property} <> trunc({property})", mustBeGreaterThan=0)
    if fault is Fault.CASE:
        yield _count(
            f"{{property}} <> {'upper' if values.has_lower_case else 'lower'}({{property}})", mustBeGreaterThan=0
        )
    if fault is Fault.LENGTH:
        yield _count(f"length({{property}}) > {values.median_length // 2}", mustBeGreaterThan=0)
    if fault is Fault.CONSTANT:
        yield {"type": "sql", "query": "select count(distinct {property}) from {object}", "mustBeGreaterThan": 1}


def _against_shifted_codes(table: Table, values: Values, lost: str | None) -> Iterator[Candidate]:
    yield from _drifts(table, values.name, "shares")
    # The others would spell out its values.
    if len(values.commonest) < 2 or ((level := level_of(values.column.classification)) and level.is_classified):
        return
    usual, other = (f"count(*) filter ({{property}} = {sql.text(text)})" for text in values.commonest)
    if lost is not None:
        yield values.name, _count(f"{{property}} = {sql.text(lost)}", mustBeGreaterThan=0)
    yield values.name, {"type": "sql", "query": f"select {usual} - {other} from {{object}}", "mustBeGreaterThan": 0}


def _against_repeats(profile: FeedProfile) -> Iterator[Candidate]:
    table, unique = profile.table, {"metric": "duplicateValues", "mustBe": 0}
    ordinary = [name for name in table.column_names if name not in table.key]
    for each in profile.columns:
        # Amounts and times are all different only by chance.
        if each.name in ordinary and each.distinct == profile.rows and each.column.type == "VARCHAR":
            yield each.name, unique
    if ordinary:
        yield None, {"metric": "duplicateValues", "arguments": {"properties": ordinary}, "mustBe": 0}


def _count(condition: str, **threshold: int) -> dict[str, Any]:
    return {"type": "sql", "query": f"select count(*) from {{object}} where {condition}", **threshold}


def _drifts(table: Table, column: str | None, statistic: str) -> Iterator[Candidate]:
    for tolerance in _TOLERANCES if table.grain else ():
        drift = {"drift": statistic, "tolerance": tolerance, "baseline": _BASELINE}
        yield column, {"type": "custom", "engine": "tidegate", "implementation": drift}
