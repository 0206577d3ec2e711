"""The faults, and how each would alter a feed. Pure, given a profile of its rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import combinations

from tidegate import prose, sql
from tidegate.errors import TidegateError, suggest
from tidegate.project.contracts import rules
from tidegate.project.contracts.tables import Column, Table
from tidegate.project.data_classes import level_of
from tidegate.quality.classification.patterns import REDACTED

# The clean rows, which an alteration reads, and their numbers from 0.
ROWS, NUMBER = "_tidegate_clean", "_tidegate_number"
# It can belong to nobody: both the domain and the range of numbers are reserved.
PERSONAL_DETAILS = "Call back on +44 7700 900123 or write to caller@example.com"
_EVERY_TENTH = f"{NUMBER} % 10 = 0"
# Text counts as a code if it has so few values, each on so many rows.
_MOST_CODES, _ROWS_PER_CODE = 12, 5


class Fault(StrEnum):
    CODE = "code"
    REPLAY = "replay"
    MISSING = "missing"
    LATE = "late"
    SWAP = "swap"
    UNIT = "unit"
    TYPE = "type"
    PERSONAL = "personal-data"


def fault_named(name: str) -> Fault:
    if name not in list(Fault):
        raise TidegateError(f"{name} is not a fault that a drill can make. {suggest(name, Fault)}")
    return Fault(name)


@dataclass(frozen=True)
class Values:
    """What one column holds in the clean rows."""

    column: Column
    filled: int
    distinct: int
    # The two most frequent, as text.
    commonest: tuple[str, ...] = ()
    # The largest absolute value of a number.
    largest: float = 0
    has_fractions: bool = False
    has_spaces: bool = False

    @property
    def name(self) -> str:
        return self.column.name


@dataclass(frozen=True)
class FeedProfile:
    table: Table
    rows: int
    # Those that the models make most use of come first.
    columns: tuple[Values, ...]


@dataclass(frozen=True)
class Alteration:
    fault: Fault
    words: str
    # The altered rows. Without a query, nothing lands.
    query: str | None = None
    columns: tuple[str, ...] = ()
    # The code that vanishes.
    code: str | None = None

    @property
    def arises_at_the_source(self) -> bool:
        """If so, the source's own totals are as wrong as its rows."""
        return self.fault is not Fault.REPLAY


@dataclass(frozen=True)
class Inapplicable:
    reason: str


FaultPlan = Alteration | Inapplicable


def alteration(fault: Fault, profile: FeedProfile) -> FaultPlan:
    return _PLANS[fault](profile)


def _replacing(expressions: dict[str, str]) -> str:
    listed = ", ".join(f"{expression} as {sql.name(name)}" for name, expression in expressions.items())
    return f"select * replace ({listed}) from {ROWS}"


def _identifying(table: Table) -> set[str]:
    tests = (rule.test for rule in table.rules)
    linked = {name for test in tests if isinstance(test, rules.Reference | rules.Unique) for name in test.columns}
    return {*table.key, *linked, table.partition_column or ""}


def _ordinary(profile: FeedProfile) -> list[Values]:
    return [each for each in profile.columns if each.filled and each.name not in _identifying(profile.table)]


def _numbers(profile: FeedProfile) -> list[Values]:
    return [each for each in _ordinary(profile) if each.largest and not each.column.codes]


def _is_declared_a_code(table: Table, column: Column) -> bool:
    tests = [rule.test for rule in table.rules if rule.column == column.name]
    return bool(column.codes) or any(
        (isinstance(test, rules.Allowed) and test.values)
        or (isinstance(test, rules.Drift) and test.statistic == "shares")
        for test in tests
    )


def _coded(profile: FeedProfile) -> list[Values]:
    declared = [each for each in profile.columns if _is_declared_a_code(profile.table, each.column)]
    texts = (each for each in _ordinary(profile) if each.column.type in ("VARCHAR", "BOOLEAN"))
    seeming = [each for each in texts if each.distinct <= min(_MOST_CODES, each.filled / _ROWS_PER_CODE)]
    return [each for each in (*declared, *seeming) if each.distinct > 1]


def _literal(values: Values, text: str) -> str:
    return f"{sql.text(text)}::{values.column.type}"


def _quoted(values: Values, text: str) -> str:
    level = level_of(values.column.classification)
    return prose.quoted(REDACTED if level and level.is_classified else text)


def _code(profile: FeedProfile) -> FaultPlan:
    for each in _coded(profile):
        (wide, lost), column = each.commonest, sql.name(each.name)
        merged = f"if({column} = {_literal(each, lost)}, {_literal(each, wide)}, {column})"
        words = f"{_quoted(each, wide)} in {each.name} also stands for {_quoted(each, lost)}"
        return Alteration(Fault.CODE, words, _replacing({each.name: merged}), (each.name,), lost)
    return Inapplicable("no coded column holds two values")


def _replay(profile: FeedProfile) -> FaultPlan:
    fresh = _fresh_key(profile)
    again = _replacing(fresh) if fresh else f"from {ROWS}"
    words = f"every tenth row comes twice, {f'with a new {next(iter(fresh))}' if fresh else 'unchanged'}"
    return Alteration(Fault.REPLAY, words, f"from {ROWS} union all {again} where {_EVERY_TENTH}")


def _fresh_key(profile: FeedProfile) -> dict[str, str]:
    """A feed of events gives a replay a new key, which is what gets it past the key's own rule."""
    table = profile.table
    key = [each for each in profile.columns if each.name in table.key and each.name != table.partition_column]
    if len(key) != 1 or not table.grain:
        return {}
    name, tests = key[0].name, [rule.test for rule in table.rules]
    bound = any(rule.column == name and isinstance(rule.test, rules.Allowed | rules.Bound) for rule in table.rules)
    if bound or any(isinstance(test, rules.Reference) and name in test.columns for test in tests):
        return {}
    if key[0].column.type == "VARCHAR":
        return {name: f"{sql.name(name)} || '-2'"}
    return {name: f"{sql.name(name)}::hugeint + {int(key[0].largest) * 10 + 1}"} if "INT" in key[0].column.type else {}


def _absence(fault: Fault, words: str) -> Callable[[FeedProfile], FaultPlan]:
    return lambda profile: Alteration(fault, words) if profile.table.grain else Inapplicable("it has no partitions")


def _pairs(columns: Sequence[Values]) -> list[tuple[Values, Values]]:
    return [
        (one, other)
        for one, other in combinations(columns, 2)
        if one.column.type == other.column.type
        and (one.commonest, one.distinct, one.largest) != (other.commonest, other.distinct, other.largest)
    ]


def _swap(profile: FeedProfile) -> FaultPlan:
    times = [each for each in _ordinary(profile) if each.column.is_temporal]
    for one, other in _pairs(_numbers(profile)) + _pairs(times):
        crossed = _replacing({one.name: sql.name(other.name), other.name: sql.name(one.name)})
        return Alteration(Fault.SWAP, f"{one.name} and {other.name} are swapped", crossed, (one.name, other.name))
    for each in _coded(profile):
        (first, second), column = (_literal(each, text) for text in each.commonest), sql.name(each.name)
        turned = f"case {column} when {first} then {second} when {second} then {first} else {column} end"
        words = f"{' and '.join(_quoted(each, code) for code in each.commonest)} are swapped in {each.name}"
        return Alteration(Fault.SWAP, words, _replacing({each.name: turned}), (each.name,))
    return Inapplicable("it has neither two columns of one kind nor two codes")


def _unit(profile: FeedProfile) -> FaultPlan:
    for each in _numbers(profile):
        # Widened first: a value that no longer fits its type is for the rules to find.
        scale = each.column.type.partition(",")[2].rstrip(")") or 0
        wide = "DOUBLE" if each.column.type == "DOUBLE" else "HUGEINT" if "INT" in each.column.type else None
        times = f"{sql.name(each.name)}::{wide or f'DECIMAL(38,{scale})'} * 100"
        words = f"{each.name} is 100 times as large"
        return Alteration(Fault.UNIT, words, _replacing({each.name: times}), (each.name,))
    return Inapplicable("it has no quantity")


def _type(profile: FeedProfile) -> FaultPlan:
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
        return Alteration(Fault.TYPE, f"{each.name} comes as {words}", _replacing({each.name: retyped}), (each.name,))
    return Inapplicable("it has no quantity or time outside its key and partition")


def _personal(profile: FeedProfile) -> FaultPlan:
    for each in _ordinary(profile):
        if each.column.type == "VARCHAR" and each.has_spaces and not _is_declared_a_code(profile.table, each.column):
            column = sql.name(each.name)
            noted = f"if({_EVERY_TENTH}, concat_ws(' ', {column}, {sql.text(PERSONAL_DETAILS)}), {column})"
            words = f"every tenth {each.name} holds a phone number and an email address"
            return Alteration(Fault.PERSONAL, words, _replacing({each.name: noted}), (each.name,))
    return Inapplicable("it has no free text")


_PLANS: dict[Fault, Callable[[FeedProfile], FaultPlan]] = {
    Fault.CODE: _code,
    Fault.REPLAY: _replay,
    Fault.MISSING: _absence(Fault.MISSING, "the partition never comes"),
    Fault.LATE: _absence(Fault.LATE, "the partition comes late"),
    Fault.SWAP: _swap,
    Fault.UNIT: _unit,
    Fault.TYPE: _type,
    Fault.PERSONAL: _personal,
}
