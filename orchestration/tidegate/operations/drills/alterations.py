"""How each fault would alter a feed, in each column that it fits. Pure, given a profile of the rows."""

from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import pairwise

from tidegate import prose, sql
from tidegate.grouping import grouped
from tidegate.operations.drills.faults import (
    NUMBER,
    ROWS,
    Alteration,
    Fault,
    FaultPlan,
    FeedProfile,
    Inapplicable,
    Values,
)
from tidegate.project.contracts import rules
from tidegate.project.contracts.tables import Column, Table
from tidegate.project.data_classes import level_of
from tidegate.quality.classification.patterns import REDACTED

# It can belong to nobody: both the domain and the range of numbers are reserved.
PERSONAL_DETAILS = "Call back on +44 7700 900123 or write to caller@example.com"
_EVERY_SECOND, _EVERY_FIFTH, _EVERY_TENTH = (f"{NUMBER} % {step} = 0" for step in (2, 5, 10))
# A column counts as coded if it has so few values, each on so many rows.
_MOST_CODES, _ROWS_PER_CODE = 50, 5

Alterations = Iterator[Alteration]


def alterations(fault: Fault, profile: FeedProfile, columns: Collection[str] = ()) -> list[FaultPlan]:
    """Return them for all columns or only some. If there are none, return why."""
    plan, reason = _PLANS[fault]
    every = list(plan(profile))
    chosen = [each for each in every if not columns or any(name in columns for name in each.columns)]
    if every and not chosen:
        reason = f"it does not fit {' or '.join(columns)}" if every[0].columns else "it alters whole rows"
    return [*chosen] or [Inapplicable(fault, reason)]


def _replacing(expressions: dict[str, str], rows: str = ROWS) -> str:
    listed = ", ".join(f"{expression} as {sql.name(name)}" for name, expression in expressions.items())
    return f"select * replace ({listed}) from {rows}" if listed else f"from {rows}"


def _altering(
    fault: Fault, values: Values, words: str, new: str, where: str | None = None, code: str | None = None
) -> Alteration:
    expression = f"if({where}, {new}, {sql.name(values.name)})" if where else new
    return Alteration(fault, words, _replacing({values.name: expression}), (values.name,), code)


def _references(table: Table) -> set[str]:
    return {name for rule in table.rules if isinstance(rule.test, rules.Reference) for name in rule.test.columns}


def _filled(profile: FeedProfile) -> list[Values]:
    return [each for each in profile.columns if each.filled]


def _ordinary(profile: FeedProfile) -> list[Values]:
    table = profile.table
    unique = (name for rule in table.rules if isinstance(rule.test, rules.Unique) for name in rule.test.columns)
    identifying = {*table.key, *unique, *_references(table), table.partition_column}
    return [each for each in _filled(profile) if each.name not in identifying]


def _numbers(profile: FeedProfile) -> list[Values]:
    return [each for each in _ordinary(profile) if each.largest and not each.column.codes]


def _texts(columns: Iterable[Values]) -> list[Values]:
    return [each for each in columns if each.column.type == "VARCHAR"]


def _is_declared_a_code(table: Table, column: Column) -> bool:
    tests = [rule.test for rule in table.rules if rule.column == column.name]
    return bool(column.codes) or any(
        (isinstance(test, rules.Allowed) and test.values)
        or (isinstance(test, rules.Drift) and test.statistic == "shares")
        for test in tests
    )


def _coded(profile: FeedProfile) -> list[Values]:
    table, references = profile.table, _references(profile.table)
    declared = [each for each in profile.columns if _is_declared_a_code(table, each.column)]
    seeming = [
        each
        for each in profile.columns
        if each not in declared
        and (each.column.type in ("VARCHAR", "BOOLEAN") or each.name in references)
        and each.distinct <= min(_MOST_CODES, each.filled / _ROWS_PER_CODE)
    ]
    return [each for each in (*declared, *seeming) if each.distinct > 1]


def _literal(values: Values, text: str) -> str:
    return f"{sql.text(text)}::{values.column.type}"


def _holds(values: Values, text: str) -> str:
    return f"{sql.name(values.name)} = {_literal(values, text)}"


def _quoted(values: Values, text: str) -> str:
    level = level_of(values.column.classification)
    return prose.quoted(REDACTED if level and level.is_classified else text)


def _absence(fault: Fault, words: str) -> Callable[[FeedProfile], Iterable[Alteration]]:
    return lambda profile: [Alteration(fault, words)] if profile.table.grain else []


def _rows_lost(profile: FeedProfile) -> Alterations:
    if profile.rows > 1:
        kept = f"from {ROWS} where {NUMBER} < {round(profile.rows * 2 / 3)}"
        yield Alteration(Fault.ROWS_LOST, "the last third of the rows is lost", kept)


def _repeat(fault: Fault, which: str, where: str) -> Callable[[FeedProfile], Alterations]:
    def plan(profile: FeedProfile) -> Alterations:
        fresh = _fresh_key(profile)
        words = f"{which} comes twice, {f'with a new {next(iter(fresh))}' if fresh else 'unchanged'}"
        yield Alteration(fault, words, f"from {ROWS} union all {_replacing(fresh)} where {where}")

    return plan


def _old_batch(profile: FeedProfile) -> Alterations:
    if earlier := profile.earlier:
        fresh = _fresh_key(profile)
        words = f"the rows of {earlier.partition} come under this partition's date"
        words += f", with a new {next(iter(fresh))}" if fresh else ""
        yield Alteration(Fault.OLD_BATCH, words, _replacing(fresh, f"({earlier.query})"))


def _fresh_key(profile: FeedProfile) -> dict[str, str]:
    """A feed of events gives a replay a new key, which is what gets it past the key's own rule."""
    table = profile.table
    key = [each for each in profile.columns if each.name in table.key and each.name != table.partition_column]
    if len(key) != 1 or not table.grain:
        return {}
    name = key[0].name
    bound = any(rule.column == name and isinstance(rule.test, rules.Allowed | rules.Bound) for rule in table.rules)
    if bound or name in _references(table):
        return {}
    if key[0].column.type == "VARCHAR":
        return {name: f"{sql.name(name)} || '-2'"}
    return {name: f"{sql.name(name)}::hugeint + {int(key[0].largest) * 10 + 1}"} if "INT" in key[0].column.type else {}


def _segment(profile: FeedProfile) -> Alterations:
    for each in _coded(profile):
        lost = each.commonest[1]
        words = f"the rows with {_quoted(each, lost)} in {each.name} are missing"
        yield Alteration(
            Fault.SEGMENT, words, f"from {ROWS} where ({_holds(each, lost)}) is not true", (each.name,), lost
        )


def _empty(profile: FeedProfile) -> Alterations:
    for each in _filled(profile):
        yield _altering(Fault.EMPTY, each, f"every second {each.name} is empty", "null", _EVERY_SECOND)


def _constant(profile: FeedProfile) -> Alterations:
    coded = _coded(profile)
    for each in profile.columns:
        # Of two codes, `code` leaves one already.
        if each.distinct > (2 if each in coded else 1):
            words, filled = f"{each.name} has one value throughout", f"{sql.name(each.name)} is not null"
            yield _altering(Fault.CONSTANT, each, words, _literal(each, each.commonest[0]), filled)


def _pairs(columns: Iterable[Values]) -> Iterator[tuple[Values, Values]]:
    """Each column is in a pair, but not with every other: their number would grow with the square."""
    for alike in grouped(columns, lambda each: each.column.type).values():
        yield from (pair for place, pair in enumerate(pairwise(alike)) if place % 2 == 0 or place == len(alike) - 2)


def _swap(profile: FeedProfile) -> Alterations:
    times = [each for each in _ordinary(profile) if each.column.is_temporal]
    for one, other in _pairs([*_numbers(profile), *times, *_texts(_ordinary(profile))]):
        crossed = _replacing({one.name: sql.name(other.name), other.name: sql.name(one.name)})
        yield Alteration(Fault.SWAP, f"{one.name} and {other.name} are swapped", crossed, (one.name, other.name))
    for each in _coded(profile):
        (first, second), column = (_literal(each, text) for text in each.commonest), sql.name(each.name)
        turned = f"case {column} when {first} then {second} when {second} then {first} else {column} end"
        words = f"{' and '.join(_quoted(each, code) for code in each.commonest)} are swapped in {each.name}"
        yield _altering(Fault.SWAP, each, words, turned)


def _type(profile: FeedProfile) -> Alterations:
    times = [each for each in _ordinary(profile) if each.column.type.startswith(("DATE", "TIMESTAMP"))]
    for each in sorted(_numbers(profile), key=lambda each: not each.has_fractions) + times:
        column = sql.name(each.name)
        if each.has_fractions:
            words, retyped = "whole numbers", f"try_cast(trunc({column}) as bigint)"
        elif each.column.is_numeric:
            words = 'bands of text, such as "10-19"'
            retyped = f"({column} // 10 * 10) || '-' || ({column} // 10 * 10 + 9)"
        else:
            words, retyped = "seconds since 1970", f"epoch({column})::bigint"
        yield _altering(Fault.TYPE, each, f"{each.name} comes as {words}", retyped)


def _times(fault: Fault, factor: int, words: str, where: str | None = None) -> Callable[[FeedProfile], Alterations]:
    def plan(profile: FeedProfile) -> Alterations:
        for each in _numbers(profile):
            # Widened first: a value that no longer fits its type is for the rules to find.
            scale = each.column.type.partition(",")[2].rstrip(")") or 0
            wide = "DOUBLE" if each.column.type == "DOUBLE" else "HUGEINT" if "INT" in each.column.type else None
            times = f"{sql.name(each.name)}::{wide or f'DECIMAL(38,{scale})'} * {factor}"
            yield _altering(fault, each, words.format(each.name), times, where)

    return plan


def _case(profile: FeedProfile) -> Alterations:
    for each in _texts(profile.columns):
        if each.has_lower_case or each.has_upper_case:
            case = "upper" if each.has_lower_case else "lower"
            yield _altering(Fault.CASE, each, f"{each.name} comes in {case} case", f"{case}({sql.name(each.name)})")


def _shape(profile: FeedProfile) -> Alterations:
    for each in _texts(_filled(profile)):
        quoted = f"""'"' || {sql.name(each.name)} || '"'"""
        yield _altering(Fault.SHAPE, each, f"{each.name} comes in quotation marks", quoted)


def _length(profile: FeedProfile) -> Alterations:
    for each in _texts(profile.columns):
        if kept := each.median_length // 2:
            words = f"{each.name} is cut off after {prose.count(kept, 'character')}"
            yield _altering(Fault.LENGTH, each, words, f"left({sql.name(each.name)}, {kept})")


def _personal(profile: FeedProfile) -> Alterations:
    for each in _texts(_ordinary(profile)):
        if each.has_spaces and not _is_declared_a_code(profile.table, each.column):
            noted = f"concat_ws(' ', {sql.name(each.name)}, {sql.text(PERSONAL_DETAILS)})"
            words = f"every tenth {each.name} holds a phone number and an email address"
            yield _altering(Fault.PERSONAL, each, words, noted, _EVERY_TENTH)


def _code(profile: FeedProfile) -> Alterations:
    for each in _coded(profile):
        wide, lost = each.commonest
        words = f"{_quoted(each, wide)} in {each.name} also stands for {_quoted(each, lost)}"
        yield _altering(Fault.CODE, each, words, _literal(each, wide), _holds(each, lost), lost)


def _new_code(profile: FeedProfile) -> Alterations:
    for each in _coded(profile):
        if each.column.is_numeric or each.column.type == "VARCHAR":
            new = str(int(each.largest) + 1) if each.column.is_numeric else sql.text(f"{each.commonest[0]}_2")
            yield _altering(Fault.NEW_CODE, each, f"every tenth {each.name} is a new code", new, _EVERY_TENTH)


def _lost_code(profile: FeedProfile) -> Alterations:
    for each in _coded(profile):
        lost = each.commonest[1]
        words = f"{each.name} is empty where it was {_quoted(each, lost)}"
        yield _altering(Fault.LOST_CODE, each, words, "null", _holds(each, lost), lost)


_NO_CODES, _NO_QUANTITY, _NO_PARTITIONS = (
    "no coded column holds two values",
    "it has no quantity",
    "it has no partitions",
)
# By fault: its alterations, and why a feed would have none.
_PLANS: dict[Fault, tuple[Callable[[FeedProfile], Iterable[Alteration]], str]] = {
    Fault.MISSING: (_absence(Fault.MISSING, "the partition never comes"), _NO_PARTITIONS),
    Fault.LATE: (_absence(Fault.LATE, "the partition comes late"), _NO_PARTITIONS),
    Fault.ROWS_LOST: (_rows_lost, "it has only one row"),
    Fault.REPLAY: (_repeat(Fault.REPLAY, "every tenth row", _EVERY_TENTH), ""),
    Fault.DOUBLED: (_repeat(Fault.DOUBLED, "every row", "true"), ""),
    Fault.OLD_BATCH: (_old_batch, "it has no earlier partition"),
    Fault.SEGMENT: (_segment, _NO_CODES),
    Fault.EMPTY: (_empty, "its columns are empty already"),
    Fault.CONSTANT: (_constant, "no column holds more than one value or two codes"),
    Fault.SWAP: (_swap, "it has neither two columns of one kind nor two codes"),
    Fault.TYPE: (_type, "it has no quantity or time outside its key and partition"),
    Fault.UNIT: (_times(Fault.UNIT, 100, "{} is 100 times as large"), _NO_QUANTITY),
    Fault.UNIT_PART: (_times(Fault.UNIT_PART, 100, "every fifth {} is 100 times as large", _EVERY_FIFTH), _NO_QUANTITY),
    Fault.ZERO: (_times(Fault.ZERO, 0, "every second {} is 0", _EVERY_SECOND), _NO_QUANTITY),
    Fault.SIGN: (_times(Fault.SIGN, -1, "{} has the other sign"), _NO_QUANTITY),
    Fault.CASE: (_case, "it has no text with letters"),
    Fault.SHAPE: (_shape, "it has no text"),
    Fault.LENGTH: (_length, "it has no text of two characters or more"),
    Fault.PERSONAL: (_personal, "it has no free text"),
    Fault.CODE: (_code, _NO_CODES),
    Fault.NEW_CODE: (_new_code, "no coded text or number holds two values"),
    Fault.LOST_CODE: (_lost_code, _NO_CODES),
}
