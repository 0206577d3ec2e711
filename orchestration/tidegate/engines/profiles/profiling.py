"""Takes a profile of some rows, in SQL whose size does not grow with what is measured of each column."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import ceil, sqrt
from typing import Any, NamedTuple

from tidegate import sql
from tidegate.engines.compare.hash_filter import is_hashable, row_hash
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.profiles.profile import SKETCH, Change, ColumnProfile, Kind, Profile
from tidegate.engines.readers.values.conversions import short_name
from tidegate.engines.session import SqlSession
from tidegate.grouping import grouped
from tidegate.project.contracts.rules import Unique
from tidegate.project.contracts.tables import Column, Table

# More rows would make no share or mean surer in a way that matters. Repeats are counted over all rows.
_MOST_SAMPLED_ROWS, _MOST_SAMPLED_CELLS, _FEWEST_SAMPLED_ROWS = 6_000, 150_000, 500
_MOST_CODES, _FEW_CODES, _ROWS_PER_CODE, _LONGEST_CODE = 200, 60, 5, 80
# So many columns, evenly spread, tell the rows of a wide table apart.
_MOST_HASHED = 50
_LONGEST_LENGTH, _LONGEST_SHAPE = 24, 12
_OF_HASHES = f"coalesce(sum(n), 0), count(*), min(hashed, {SKETCH})"
_NINES = ", ".join("9" * digits for digits in range(3, 11))
# All beyond ASCII counts as a letter. Unicode's own class of letters takes longer to compile than a day takes to read.
_LETTER = r"[A-Za-z\x{80}-\x{10FFFF}]"


@dataclass(frozen=True)
class Profiled:
    """What decides a profile, besides the rows."""

    table: Table
    # Classified columns. Their values are not kept, not even in a hash.
    hidden: frozenset[str] = frozenset()
    # Each load holds the whole table, and not only new rows.
    whole: bool = False

    @property
    def columns(self) -> list[Column]:
        return [column for column in self.table.columns if not column.dropped]

    @property
    def identifying(self) -> set[str]:
        tests = (rule.test for rule in self.table.rules)
        unique = {test.columns[0] for test in tests if isinstance(test, Unique) and len(test.columns) == 1}
        return {*self.table.key, *unique}

    @property
    def basis(self) -> object:
        dropped = [column.name for column in self.table.columns if column.dropped]
        return (
            self.table.key,
            sorted(self.identifying),
            self.table.partition_column,
            dropped,
            sorted(self.hidden),
            self.whole,
        )

    @property
    def content(self) -> dict[str, str]:
        """Return SQL and types for what a row says apart from its key. A file that is sent again may get new dates."""
        left_out, found = {*self.identifying, *self.hidden, self.table.partition_column}, []
        for column in self.columns:
            is_time = column.type.startswith("TIMESTAMP") and column.name not in self.hidden
            if is_time and not (self.whole and column.name not in left_out):
                found.append((f"{sql.name(column.name)}::timestamp::time", "TIME"))
            elif column.name not in left_out and (self.whole or column.type != "DATE"):
                found.append((sql.name(column.name), short_name(column.type)))
        return dict(found[:: ceil(len(found) / _MOST_HASHED) or 1])

    @property
    def undated(self) -> "Profiled":
        """The partition column of a daily snapshot differs in every row, and says nothing about what is new."""
        columns = tuple(column for column in self.table.columns if column.name != self.table.partition_column)
        return replace(self, table=replace(self.table, columns=columns))

    @property
    def most_sampled(self) -> int:
        return max(min(_MOST_SAMPLED_ROWS, _MOST_SAMPLED_CELLS // max(len(self.columns), 1)), _FEWEST_SAMPLED_ROWS)


class RowHashes(NamedTuple):
    rows: int
    distinct: int
    sketch: list[int] | None


def kind_of(column: Column) -> Kind:
    is_date = column.type.startswith(("DATE", "TIMESTAMP"))
    return Kind.NUMBER if column.is_numeric else Kind.TIME if is_date else Kind.TEXT


def shape_of(text: str) -> str:
    """Return SQL that turns `AB-1234 north side` into `a-9 a`."""
    digits = f"regexp_replace({text}, '\\d+', '9', 'g')"
    return f"left(regexp_replace({digits}, '{_LETTER}+( {_LETTER}+)*', 'a', 'g'), {_LONGEST_SHAPE})"


class _Measures(NamedTuple):
    """SQL over a value `v`."""

    type: str
    filled: str
    averaged: str
    size: str
    shape: str
    traits: dict[str, str]


MEASURES = {
    Kind.NUMBER: _Measures(
        "double",
        "isfinite(v)",
        "ln(nullif(abs(v), 0))",
        "floor(log2(nullif(abs(v), 0)))::int",
        "null",
        {"zero": "v = 0", "negative": "v < 0", "nines": f"abs(v) in ({_NINES})", "fraction": "v != trunc(v)"},
    ),
    Kind.TEXT: _Measures(
        "varchar",
        "trim(v) != ''",
        "ln(length(v))",
        f"least(length(v), {_LONGEST_LENGTH})",
        shape_of("v"),
        {"lower": "v != upper(v)", "upper": "v != lower(v)", "cased": "lower(v) != upper(v)", "padded": "v != trim(v)"},
    ),
    Kind.TIME: _Measures(
        "timestamp", "isfinite(v)", "epoch(v::time) / 3600", "null", "null", {"midnight": "v::time = time '00:00'"}
    ),
}


class _Class(NamedTuple):
    """A column's values of one size and shape."""

    position: int
    size: int | None
    shape: str | None
    rows: int
    distinct: int
    commonest: int
    averaged: int | None
    total: float | None
    squares: float | None
    traits: list[int]
    # Each value with its rows, or for times the days that they span and the latest hour.
    values: Any


def take_profile(space: LocalWorkspace, profiled: Profiled, rows: str, previous: str | None = None) -> Profile:
    """With the rows of a whole table's `previous` load, it also says what changed."""
    profile = _profile(space, profiled, rows)
    if not previous:
        return profile
    new = space.kept(f"from {new_rows(profiled, rows, previous)}")
    found = change(space, profiled, profile.rows, new, _profile(space, profiled.undated, new), previous)
    space.discard(new)
    return replace(profile, change=found)


def new_rows(profiled: Profiled, rows: str, previous: str) -> str:
    names = sql.names(column.name for column in profiled.undated.columns) or "1 as one"
    return f"(select {names} from {rows} except all select {names} from {previous})"


def change(session: SqlSession, profiled: Profiled, count: int, new: str, of_new: Profile, previous: str) -> Change:
    """`count` is the number of all rows, of which some are `new`."""
    key = sql.names(name for name in profiled.table.key if name != profiled.table.partition_column)
    changed = session.value(f"select count(*) from {new} own semi join {previous} other using ({key})") if key else 0
    gone = session.value(f"select count(*) from {previous}") - (count - of_new.rows)
    return Change(of_new.rows - changed, changed, max(gone - changed, 0), of_new)


def counted_hashes(profiled: Profiled, rows: str, *by: str) -> str:
    """The hashes are DuckDB's own, and comparable only among profiles that one version of it took."""
    shape: dict[str, str] = {}
    for value, type in profiled.content.items():
        # A whole number keeps its hash when a contract widens it.
        type = "BIGINT" if type in ("TINYINT", "SMALLINT", "INTEGER") else type if is_hashable(type) else "VARCHAR"
        shape[f"{value}::{type}"] = type
    hashed = ", ".join([*by, f"({row_hash(shape, salt=0)} >> 11)::bigint as hashed"])
    return f"select {hashed}, count(*) as n from {rows} group by all"


def sample_of(profiled: Profiled, rows: str, count: int, rows_before: int = 0) -> str:
    """They are chosen by their place among all `count` rows, so that the same rows always give the same profile."""
    return f"from {rows} qualify hash(row_number() over () + {rows_before}) % {count} < {profiled.most_sampled}"


def _profile(space: LocalWorkspace, profiled: Profiled, rows: str) -> Profile:
    hashes = RowHashes(*space.row(f"select {_OF_HASHES} from ({counted_hashes(profiled, rows)})"))
    if hashes.rows <= profiled.most_sampled:
        return measured(space, profiled, hashes, rows)
    profile = measured(space, profiled, hashes, sample := space.kept(sample_of(profiled, rows, hashes.rows)))
    space.discard(sample)
    return profile


def of_short_files(space: LocalWorkspace, profiled: Profiled, rows: str) -> dict[int, Profile]:
    """Return the profile of each of some numbered files that has rows, and too few to be sampled."""
    counted = counted_hashes(profiled, rows, sql.FILE)
    figures = space.rows(f"select {sql.FILE}, {_OF_HASHES} from ({counted}) group by 1")
    if not (short := {file: RowHashes(*own) for file, *own in figures if own[0] <= profiled.most_sampled}):
        return {}
    chosen = f"(from {rows} where {sql.FILE} in ({', '.join(map(str, short))}))"
    columns = _columns(space, profiled, chosen, f"{sql.FILE}::bigint", short)
    return {file: _assembled(profiled, hashes, hashes.rows, columns[file]) for file, hashes in short.items()}


def measured(space: LocalWorkspace, profiled: Profiled, hashes: RowHashes, sample: str) -> Profile:
    sampled = space.value(f"select count(*) from {sample}") if hashes.rows > profiled.most_sampled else hashes.rows
    return _assembled(profiled, hashes, sampled, _columns(space, profiled, sample, "0", [0])[0])


def _columns(
    space: LocalWorkspace, profiled: Profiled, rows: str, file: str, files: Collection[int]
) -> dict[int, dict[str, ColumnProfile]]:
    """`file` gives the number of a row's file, which is one of `files`."""
    columns: dict[int, dict[str, ColumnProfile]] = {number: {} for number in files}
    for kind, own in grouped(profiled.columns, kind_of).items():
        found = grouped(map(_Class._make, space.rows(_classes(kind, own, rows, file))), lambda each: each.position)
        for number, (position, column) in product(files, enumerate(own)):
            classes = found.get(number * len(own) + position, [])
            columns[number][column.name] = _column(kind, classes, column.name in profiled.hidden)
    return columns


def _assembled(profiled: Profiled, hashes: RowHashes, sampled: int, columns: dict[str, ColumnProfile]) -> Profile:
    in_order = {column.name: columns[column.name] for column in profiled.columns}
    if not profiled.content:
        return Profile(hashes.rows, sampled, in_order)
    return Profile(hashes.rows, sampled, in_order, hashes.rows - hashes.distinct, hashes.sketch or [])


def _classes(kind: Kind, columns: Sequence[Column], rows: str, file: str) -> str:
    measures = MEASURES[kind]
    listed = ", ".join(f"{sql.name(column.name)}::{measures.type}" for column in columns)
    place = f"{file} * {len(columns)} + unnest(range({len(columns)}))"
    cells = f"select {place} as place, unnest([{listed}]) as v from {rows}"
    counted = f"select place, v, count(*) as n from ({cells}) where {measures.filled} group by all"
    traits = ", ".join(f"sum(n * ({condition})::int)" for condition in measures.traits.values())
    values = f"if(count(*) <= {_MOST_CODES}, min(row(v, n), {_MOST_CODES}), null)"
    values = "[(epoch(max(v)) - epoch(min(v))) / 86400, max(x)]" if kind is Kind.TIME else values
    return (
        f"select place, {measures.size}, {measures.shape}, sum(n), count(*), max(n), sum(n * (x is not null)::int), "
        f"sum(n * x), sum(n * x * x), [{traits}], {values} "
        f"from (select *, {measures.averaged} as x from ({counted})) group by 1, 2, 3"
    )


def _column(kind: Kind, classes: Collection[_Class], is_hidden: bool) -> ColumnProfile:
    if not classes:
        return ColumnProfile(kind, codes=None if is_hidden or kind is Kind.TIME else {})
    traits, sizes, shapes = Counter[str](), Counter[str](), Counter[str]()
    for each in classes:
        traits.update(dict(zip(MEASURES[kind].traits, each.traits, strict=True)))
        sizes.update({} if each.size is None else {str(each.size): each.rows})
        shapes.update({} if each.shape is None else {each.shape: each.rows})
    averaged = sum(each.averaged or 0 for each in classes)
    mean = sum(each.total or 0 for each in classes) / (averaged or 1)
    variance = sum(each.squares or 0 for each in classes) / (averaged or 1) - mean**2
    profile = ColumnProfile(
        kind,
        filled=sum(each.rows for each in classes),
        distinct=sum(each.distinct for each in classes),
        commonest=max(each.commonest for each in classes),
        mean=round(mean, 8) if averaged else None,
        deviation=round(sqrt(max(variance, 0)), 5),
        traits=dict(+traits),
        sizes=dict(sorted(sizes.items())),
        shapes=dict(sorted(shapes.items(), key=lambda item: (-item[1], item[0]))[:_FEW_CODES]),
    )
    if kind is Kind.TIME:
        span, last_hour = next(iter(classes)).values
        return replace(profile, span=span, last_hour=round(last_hour, 3))
    return profile if is_hidden else replace(profile, codes=_codes(profile, classes))


def _codes(column: ColumnProfile, classes: Collection[_Class]) -> dict[str, int] | None:
    recur = column.filled >= _ROWS_PER_CODE * column.distinct
    if column.distinct > _MOST_CODES:
        return None
    pairs = sorted(pair for each in classes for pair in each.values)
    if column.kind == Kind.NUMBER:
        is_code = recur and column.distinct <= _FEW_CODES and not column.traits.get("fraction")
        return {f"{value:.0f}": rows for value, rows in pairs} if is_code else None
    is_code = (recur or column.distinct <= _FEW_CODES) and all(len(value) <= _LONGEST_CODE for value, _ in pairs)
    return dict(pairs) if is_code else None
