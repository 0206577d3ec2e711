"""Rules that today's rows suggest, each with its evidence."""

import re
from collections.abc import Sequence
from typing import Literal

from tidegate import prose, sql
from tidegate.engines.workspace import Workspace
from tidegate.operations.adoption.drafts import DraftColumn, DraftContract, Guess
from tidegate.operations.adoption.samples import PARTITION, TableSample, partition_of
from tidegate.project.contracts.rules import Drift, Rule
from tidegate.project.partitions import Grain
from tidegate.quality.classification.scanning import scan
from tidegate.quality.rules.drift_rules import Measure, evaluate_drift, measure
from tidegate.storage.ledger.types import Outcome

# Fewer rows or partitions than these are no evidence.
_ROWS_FOR_A_KEY, _ROWS_FOR_A_HABIT, _PARTITIONS = 3, 20, 10
_MOST_CODES, _ROWS_FOR_A_CODE = 12, 5
_BASELINE, _WEEKS, _LATEST = 7, 4, 120
_TOLERANCES = (0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.75)
# The history has to stay this far inside a tolerance, so that an ordinary day does not warn.
_HEADROOM = 1.5
_IDENTIFIER = re.compile(r"(?i:(^|[\W_])(id|key|uuid|sku|no|number))$|[a-z]I[dD]$")
# A draft is committed and read widely, so it never lists what may be about a person.
_PERSONAL = re.compile(r"name|mail|phone|mobile|address|street|birth|user|login|passw|token|secret|iban|ssn|_by$", re.I)


def guess_personal(space: Workspace, draft: DraftContract, sample: TableSample) -> None:
    """Unmarked, these columns would open an incident on the first run."""
    for name, kinds in scan(space, sample.rows).items():
        if drafted := draft.column(name):
            drafted.is_personal = True
            drafted.note = f"Guess: it is personal, since some values look like: {', '.join(kinds)}."


def guess_key(space: Workspace, draft: DraftContract, sample: TableSample) -> None:
    named = [each for each in draft.columns if _IDENTIFIER.search(each.column.name) and each.column.type != "JSON"]
    # A later identifier is most often a reference, which is unique only by chance.
    if draft.key or not named or any(each.unique for each in draft.columns):
        return
    rows, distinct = space.row(f"select count(*), count(distinct {sql.name(named[0].column.name)}) from {sample.rows}")
    if rows == distinct >= _ROWS_FOR_A_KEY:
        named[0].guesses.append(Guess({"metric": "duplicateValues", "mustBe": 0}, f"{rows:,} rows, all different"))


def guess_from_history(space: Workspace, draft: DraftContract, sample: TableSample) -> None:
    """Guess what a feed's batches will keep to."""
    guess_key(space, draft, sample)
    names = [sql.name(each.column.name) for each in draft.columns]
    rows, *filled = space.row(f"select count(*), {', '.join(f'count({name})' for name in names)} from {sample.rows}")
    if rows and not sample.grain:
        evidence = f"it has {prose.count(rows, 'row')}"
        draft.guesses.append(Guess({"metric": "rowCount", "mustBeGreaterThan": 0}, evidence))
    if rows < _ROWS_FOR_A_HABIT:
        return
    draft.guesses += _drift(space, sample, "rows", None)
    for drafted, count in zip(draft.columns, filled, strict=True):
        column = drafted.column
        if count == rows and not drafted.required:
            drafted.guesses.append(Guess({"metric": "nullValues", "mustBe": 0}, f"{rows:,} rows, none empty"))
        elif count < rows:
            drafted.guesses += _drift(space, sample, "nulls", column.name)
        if codes := () if drafted.codes else _codes(space, drafted, sample, count):
            listed = {"metric": "invalidValues", "arguments": {"validValues": codes}, "mustBe": 0}
            drafted.guesses.append(Guess(listed, f"{rows:,} rows hold no other value"))
        if len(codes or drafted.codes) > 1:
            drafted.guesses += _drift(space, sample, "shares", column.name)
        elif column.is_numeric and not (drafted.unique or drafted.refers_to or _IDENTIFIER.search(column.name)):
            drafted.guesses += _drift(space, sample, "mean", column.name)
    draft.guesses += _own_dates(space, draft, sample)[:1]


def _codes(space: Workspace, drafted: DraftColumn, sample: TableSample, filled: int) -> tuple[str, ...]:
    column = drafted.column
    is_personal = drafted.is_personal or _PERSONAL.search(column.name)
    if column.type != "VARCHAR" or column.native or is_personal or _IDENTIFIER.search(column.name):
        return ()
    name = sql.name(column.name)
    counted = f"select {name}, count(*) from {sample.rows} where {name} is not null group by 1"
    found = space.rows(f"{counted} order by 1 limit {_MOST_CODES + 1}")
    # A value that was seen once means that more are to come.
    coded = all(count > 1 and re.fullmatch(r"\w[\w /+-]{0,29}", value) for value, count in found)
    are_few = len(found) <= min(_MOST_CODES, filled // _ROWS_FOR_A_CODE)
    return tuple(value for value, _ in found) if coded and are_few else ()


def _own_dates(space: Workspace, draft: DraftContract, sample: TableSample) -> list[Guess]:
    """Input windows rest on a file holding only its own partition's rows."""
    if sample.grain is None or draft.partition_column:
        return []
    found = []
    for column in (each.column for each in draft.columns if each.column.type in ("DATE", "TIMESTAMP")):
        strays = f"from {sample.rows} where {partition_of(column, sample.grain)} is distinct from {PARTITION}"
        if not space.rows(f"{strays} limit 1"):
            own = f"date_trunc('{sample.grain}', {sql.name(column.name)})"
            query = f"select count(*) from {{object}} where {own} <> {{partition}}"
            rule = {"id": f"own-{sample.grain}", "type": "sql", "query": query, "mustBe": 0}
            found.append(Guess(rule, f"{column.name} has always been in the {sample.grain} that its file is named for"))
    return found


def _drift(
    space: Workspace, sample: TableSample, statistic: Literal["shares", "nulls", "rows", "mean"], column: str | None
) -> list[Guess]:
    """Find the tightest tolerance that the history keeps with room to spare, by the rule's own judgement."""
    keys, rule = sample.partitions[-_LATEST:], Rule("", Drift(statistic, 0, _BASELINE), column)
    if len(keys) < _PARTITIONS:
        return []
    measured = {key: measure(space, rule, f"(from {sample.rows} where {PARTITION} = {sql.text(key)})") for key in keys}
    ways: list[tuple[dict[str, object], list[list[Measure]]]] = [({"baseline": _BASELINE}, [list(measured.values())])]
    if sample.grain is Grain.DAY and len(measured) > 7 * _WEEKS:
        weekdays = [[m for key, m in measured.items() if Grain.DAY.start(key).weekday() == day] for day in range(7)]
        ways.append(({"baseline": _WEEKS, "by": "weekday"}, weekdays))
    # A share cannot move by much more, so a wider tolerance would never warn.
    widest = 0.3 if statistic in ("shares", "nulls") else _TOLERANCES[-1]
    for tolerance in (each for each in _TOLERANCES if each <= widest):
        for way, series in ways:
            tight = Rule("", Drift(statistic, tolerance / _HEADROOM, _WEEKS if "by" in way else _BASELINE), column)
            if all(_holds(tight, each) for each in series):
                test = {"drift": statistic, "tolerance": tolerance, **way}
                evidence = f"{len(measured)} {sample.grain}s stayed within two thirds of this tolerance"
                return [Guess({"type": "custom", "engine": "tidegate", "implementation": test}, evidence)]
    return []


def _holds(rule: Rule, series: Sequence[Measure]) -> bool:
    assert isinstance(rule.test, Drift)
    return all(
        evaluate_drift(rule, now, series[max(position - rule.test.baseline, 0) : position]).outcome is Outcome.PASSED
        for position, now in enumerate(series)
    )
