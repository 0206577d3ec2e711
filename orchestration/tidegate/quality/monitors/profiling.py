"""Takes a profile of some rows, in SQL whose size does not grow with what is measured of each column."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from math import ceil, sqrt
from typing import Any, NamedTuple

from tidegate import sql
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.grouping import grouped
from tidegate.project.contracts.rules import Unique
from tidegate.project.contracts.tables import Column, Table
from tidegate.quality.monitors.profile import SKETCH, Change, ColumnProfile, Kind, Profile

# More rows would make no share or mean surer in a way that matters. Repeats are counted over all rows.
_MOST_SAMPLED_ROWS, _MOST_SAMPLED_CELLS, _FEWEST_SAMPLED_ROWS = 6_000, 150_000, 500
_MOST_CODES, _FEW_CODES, _ROWS_PER_CODE, _LONGEST_CODE = 200, 60, 5, 80
# So many columns, evenly spread, tell the rows of a wide table apart.
_MOST_HASHED = 50
_LONGEST_LENGTH, _LONGEST_SHAPE = 24, 12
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
    def content(self) -> list[str]:
        """Return SQL for what a row says apart from its key. A file that is sent again may get new dates too."""
        left_out, found = {*self.identifying, *self.hidden, self.table.partition_column}, []
        for column in self.columns:
            is_time = column.type.startswith("TIMESTAMP") and column.name not in self.hidden
            if is_time and not (self.whole and column.name not in left_out):
                found.append(f"{sql.name(column.name)}::timestamp::time")
            elif column.name not in left_out and (self.whole or column.type != "DATE"):
                found.append(sql.name(column.name))
        return found[:: ceil(len(found) / _MOST_HASHED) or 1]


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
    return replace(profile, change=_change(space, profiled, rows, previous, profile.rows)) if previous else profile


def new_rows(profiled: Profiled, rows: str, previous: str) -> str:
    """The partition column of a daily snapshot differs in every row, and says nothing."""
    names = sql.names(c.name for c in profiled.columns if c.name != profiled.table.partition_column) or "1"
    return f"(select {names} from {rows} except all select {names} from {previous})"


def _change(space: LocalWorkspace, profiled: Profiled, rows: str, previous: str, count: int) -> Change:
    table, new = profiled.table, space.new_name("new_rows")
    space.run(f"create temp table {new} as from {new_rows(profiled, rows, previous)}")
    own = replace(table, columns=tuple(c for c in table.columns if c.name != table.partition_column))
    profile = _profile(space, replace(profiled, table=own), new)
    key = [name for name in table.key if name != table.partition_column]
    changed = space.value(f"select count(*) from {new} semi join {previous} using ({sql.names(key)})") if key else 0
    space.run(f"drop table {new}")
    gone = space.value(f"select count(*) from {previous}") - (count - profile.rows)
    return Change(profile.rows - changed, changed, max(gone - changed, 0), profile)


def _profile(space: LocalWorkspace, profiled: Profiled, rows: str) -> Profile:
    content = f"md5_number_lower(to_json(row({', '.join(profiled.content or ['1'])}))::varchar) >> 11"
    hashes = f"select {content} as hash, count(*) as n from {rows} group by 1"
    count, distinct, sketch = space.row(f"select coalesce(sum(n), 0), count(*), min(hash, {SKETCH}) from ({hashes})")
    most = max(min(_MOST_SAMPLED_ROWS, _MOST_SAMPLED_CELLS // max(len(profiled.columns), 1)), _FEWEST_SAMPLED_ROWS)
    sample = rows
    if count > most:
        # Chosen by place, so that the same file always gives the same profile.
        sample, chosen = space.new_name("sample"), f"hash(row_number() over ()) % {count} < {most}"
        space.run(f"create temp table {sample} as from {rows} qualify {chosen}")
    sampled, columns = space.value(f"select count(*) from {sample}") if count > most else count, {}
    for kind, own in grouped(profiled.columns, kind_of).items():
        found = grouped(map(_Class._make, space.rows(_classes(kind, own, sample))), lambda each: each.position)
        for position, column in enumerate(own):
            columns[column.name] = _column(kind, found.get(position, []), column.name in profiled.hidden)
    if count > most:
        space.run(f"drop table {sample}")
    in_order = {column.name: columns[column.name] for column in profiled.columns}
    if not profiled.content:
        return Profile(count, sampled, in_order)
    return Profile(count, sampled, in_order, count - distinct, sketch or [])


def _classes(kind: Kind, columns: Sequence[Column], rows: str) -> str:
    measures = MEASURES[kind]
    listed = ", ".join(f"{sql.name(column.name)}::{measures.type}" for column in columns)
    cells = f"select unnest(range({len(columns)})) as place, unnest([{listed}]) as v from {rows}"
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
