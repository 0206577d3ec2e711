"""Rules that today's rows suggest, each with its evidence. Levels, volumes and shares are left to monitors."""

import re

from tidegate import prose, sql
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.operations.adoption.drafts import DraftColumn, DraftContract, Guess
from tidegate.operations.adoption.row_keys import is_identifier, key_in_rows
from tidegate.operations.adoption.samples import PARTITION, TableSample, partition_of
from tidegate.project.partitions import Grain
from tidegate.quality.classification.scanning import scan

# Fewer rows than these are no evidence.
_ROWS_FOR_A_HABIT = 20
# A guess that has held this long may block. Four weeks of days have seen each weekday four times.
_ROWS_TO_BLOCK, _PARTITIONS_TO_BLOCK = 1000, 28
# With this many, monitors know how often a column is empty, and they follow a change where a rule would not.
_PARTITIONS_FOR_MONITORS = 7
_MOST_CODES, _ROWS_FOR_A_CODE = 12, 5
# A draft is committed and read widely, so it never lists what may be about a person.
_PERSONAL = re.compile(r"name|mail|phone|mobile|address|street|birth|user|login|passw|token|secret|iban|ssn|_by$", re.I)


def guess_personal(space: LocalWorkspace, draft: DraftContract, sample: TableSample) -> None:
    """Unmarked, these columns would open an incident on the first run."""
    for name, kinds in scan(space, sample.rows).items():
        if drafted := draft.column(name):
            drafted.is_personal = True
            drafted.note = f"Guess: it is personal, since some values look like: {', '.join(kinds)}."


def has_long_history(sample: TableSample) -> bool:
    return not sample.grain or len(sample.partitions) >= _PARTITIONS_TO_BLOCK


def _seen(rows: int, sample: TableSample) -> str:
    return f"{rows:,} rows" + (f" of {prose.count(len(sample.partitions), sample.grain)}" if sample.grain else "")


def guess_key(space: LocalWorkspace, draft: DraftContract, sample: TableSample, *, may_block: bool) -> None:
    if draft.key or any(each.unique for each in draft.columns) or not (key := key_in_rows(space, draft, sample)):
        return
    rows = space.value(f"select count(*) from {sample.rows}")
    blocks, evidence = may_block and rows >= _ROWS_TO_BLOCK, f"{_seen(rows, sample)}, all different"
    days = (each.column.name for each in _own_dates(space, draft, sample) if each.column.type == "DATE")
    if PARTITION in key and sample.grain is Grain.DAY and (day := next(days, None)):
        key = (day, *key[1:])
    parts = [each for each in draft.columns if each.column.name in key]
    names = tuple(each.column.name for each in parts)
    if blocks and PARTITION not in key:
        draft.key, draft.key_is_guessed = names, True
        draft.notes.append(f"Guess: the key is {' + '.join(names)}, from {evidence}. A repeated key blocks.")
        for part in parts:
            part.required |= space.value(f"select count({sql.name(part.column.name)}) from {sample.rows}") == rows
    elif len(parts) == 1 and PARTITION not in key:
        parts[0].guesses.append(Guess({"metric": "duplicateValues", "mustBe": 0}, evidence))
    elif parts:
        # A metric counts within one batch, which is as far as a key without its partition holds.
        rule = {"id": "key", "metric": "duplicateValues", "arguments": {"properties": names}, "mustBe": 0}
        draft.guesses.append(Guess(rule, evidence + f" within a {sample.grain}" * (PARTITION in key), blocks))


def guess_from_history(space: LocalWorkspace, draft: DraftContract, sample: TableSample) -> None:
    """Guess what a feed's batches will keep to. Only what identifies or dates a row can block."""
    guess_key(space, draft, sample, may_block=has_long_history(sample))
    names = [sql.name(each.column.name) for each in draft.columns]
    rows, *filled = space.row(f"select count(*), {', '.join(f'count({name})' for name in names)} from {sample.rows}")
    # Where dlt's loads add up, a refresh empties the earlier batches for good. Their warnings would never end.
    if rows and not sample.grain and not {"extract", "load"} <= {extra.name for extra in draft.extras}:
        evidence = f"it has {prose.count(rows, 'row')}"
        draft.guesses.append(Guess({"metric": "rowCount", "mustBeGreaterThan": 0}, evidence))
    if rows < _ROWS_FOR_A_HABIT:
        return
    blocks, seen = has_long_history(sample) and rows >= _ROWS_TO_BLOCK, _seen(rows, sample)
    dated = None if draft.partition_column else next(iter(_own_dates(space, draft, sample)), None)
    for drafted, count in zip(draft.columns, filled, strict=True):
        column = drafted.column
        is_monitored = len(sample.partitions) >= _PARTITIONS_FOR_MONITORS
        if count == rows and not drafted.required and (not is_monitored or is_identifier(column) or drafted is dated):
            never_empty = {"metric": "nullValues", "mustBe": 0}
            drafted.guesses.append(Guess(never_empty, f"{seen}, none empty", blocks and drafted is dated))
        if codes := () if drafted.codes else _codes(space, drafted, sample, count):
            listed = {"metric": "invalidValues", "arguments": {"validValues": codes}, "mustBe": 0}
            drafted.guesses.append(Guess(listed, f"{seen} hold no other value"))
    if dated:
        # Input windows rest on a file holding only its own partition's rows.
        own = f"date_trunc('{sample.grain}', {sql.name(dated.column.name)})"
        query = f"select count(*) from {{object}} where {own} <> {{partition}}"
        rule = {"id": f"own-{sample.grain}", "type": "sql", "query": query, "mustBe": 0}
        evidence = f"in {seen}, {dated.column.name} was in the {sample.grain} that its file is named for"
        draft.guesses.append(Guess(rule, evidence, blocks))


def _codes(space: LocalWorkspace, drafted: DraftColumn, sample: TableSample, filled: int) -> tuple[str, ...]:
    column = drafted.column
    is_personal = drafted.is_personal or _PERSONAL.search(column.name)
    if column.type != "VARCHAR" or column.native or is_personal or is_identifier(column):
        return ()
    name, spread = sql.name(column.name), f"count(distinct {PARTITION})" if sample.grain else "0"
    counted = f"select {name}, count(*), {spread} from {sample.rows} where {name} is not null group by 1"
    found = space.rows(f"{counted} order by 1 limit {_MOST_CODES + 1}")
    # A value that is seldom seen means that more are to come.
    coded = all(
        count > 1 and 2 * partitions >= len(sample.partitions) and re.fullmatch(r"\w[\w /+-]{0,29}", value)
        for value, count, partitions in found
    )
    are_few = len(found) <= min(_MOST_CODES, filled // _ROWS_FOR_A_CODE)
    return tuple(value for value, *_ in found) if coded and are_few else ()


def _own_dates(space: LocalWorkspace, draft: DraftContract, sample: TableSample) -> list[DraftColumn]:
    """Return the columns that have always been in their row's partition, dates before timestamps."""
    if (grain := sample.grain) is None:
        return []
    dates = (each for kind in ("DATE", "TIMESTAMP") for each in draft.columns if each.column.type == kind)
    strays = f"from {sample.rows} where {PARTITION} is distinct from"
    return [each for each in dates if not space.rows(f"{strays} {partition_of(each.column, grain)} limit 1")]
