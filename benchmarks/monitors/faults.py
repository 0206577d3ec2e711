"""The faults that are put into real days, each at several strengths. They know nothing of how monitors work."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations

import duckdb

from tidegate import sql

# The tables that a fault's query reads. Each has a column DRAW, evenly spread from 0 to 1, and a column PLACE.
TODAY, YESTERDAY, DRAW, PLACE = "today", "yesterday", "_draw", "_place"
DAY = "day"


@dataclass(frozen=True)
class Injected:
    kind: str
    strength: str
    columns: tuple[str, ...]
    query: str


@dataclass(frozen=True)
class Day:
    """The columns that a fault can be put into: those that are filled in at least half of the day's rows."""

    db: duckdb.DuckDBPyConnection
    types: dict[str, str]
    # Numbers with at least five values, of which at least half are not zero.
    numbers: list[str]
    decimals: list[str]
    texts: list[str]
    # Texts with 2 to 50 values.
    codes: list[str]
    times: list[str]

    def common_codes(self, column: str) -> list[str]:
        """Return the values that have at least 2% of the rows, the most frequent first."""
        shares = f"select {sql.name(column)} as v, count(*) / sum(count(*)) over () as part from {TODAY} group by 1"
        return [v for v, _ in self.db.execute(f"from ({shares}) where part >= 0.02 order by 2 desc, 1").fetchall() if v]


def survey(db: duckdb.DuckDBPyConnection) -> Day:
    types = {
        row[0]: row[1] for row in db.execute(f"describe select * exclude ({DRAW}, {PLACE}) from {TODAY}").fetchall()
    }
    day = Day(db, types, [], [], [], [], [])
    for name, type in types.items():
        c = sql.name(name)
        is_number = type in ("BIGINT", "INTEGER", "DOUBLE")
        more = f"avg(({c} != 0)::int), avg(({c} != trunc({c}))::int)" if is_number else "0, 0"
        figures = f"avg(({c} is not null and {c}::varchar != '')::int), count(distinct {c}), {more}"
        filled, distinct, not_zero, fractions = db.execute(f"select {figures} from {TODAY}").fetchall()[0]
        if name == DAY or filled < 0.5:
            continue
        if is_number and distinct >= 5 and not_zero >= 0.5:
            day.numbers.append(name)
            day.decimals.extend([name] if fractions >= 0.5 else [])
        elif type == "VARCHAR":
            day.texts.append(name)
            day.codes.extend([name] if 2 <= distinct <= 50 else [])
        elif type == "TIMESTAMP":
            day.times.append(name)
    return day


def _changed(column: str, value: str, part: float | str = 1) -> str:
    where = f"{DRAW} < {part}" if not isinstance(part, str) else part
    return f"select * replace (if({where}, {value}, {sql.name(column)}) as {sql.name(column)}) from {TODAY}"


def every_fault(day: Day, chance: random.Random) -> Iterator[Injected]:
    """Yield each kind at each strength, in a column that is drawn from all that can have it."""

    def in_column(kind: str, strength: str, among: list[str], query: Callable[[str, str], str]) -> Iterator[Injected]:
        if among:
            name = chance.choice(among)
            yield Injected(kind, strength, (name,), query(name, sql.name(name)))

    def altered(kind: str, strength: str, among: list[str], value: str, part: float = 1) -> Iterator[Injected]:
        label = strength if part == 1 and strength else f"{strength} in {part:.0%} of rows".strip()
        return in_column(kind, label, among, lambda name, c: _changed(name, value.format(c=c), part))

    for part in (0.33, 0.6, 0.9):
        yield Injected("rows lost", f"{part:.0%}", (), f"from {TODAY} where {DRAW} >= {part}")
    for part in (0.5, 0.8):
        yield Injected("file cut short", f"by {part:.0%}", (), f"from {TODAY} where {PLACE} <= {1 - part}")
    for part in (0.1, 0.5, 1):
        again = f"from {TODAY} union all from {TODAY} where {DRAW} < {part}"
        yield Injected("rows repeated", f"{part:.0%}", (), again)
    moved = ", ".join(f"{sql.name(n)} + to_days((_today - {DAY})::int) as {sql.name(n)}" for n in day.times)
    dated = f"select * exclude (_today) replace ({', '.join(filter(None, [moved, f'_today as {DAY}']))})"
    earlier = f"{dated} from {YESTERDAY}, (select max({DAY}) as _today from {TODAY})"
    yield Injected("yesterday's file", "in place of today's", (), earlier)
    yield Injected("yesterday's file", "added to today's", (), f"from {TODAY} union all {earlier}")
    for part in (0.1, 0.5, 1):
        yield from altered("empty values", "", day.numbers + day.texts, "null", part)
    for part in (0.2, 0.5, 1):
        yield from altered("zeros", "", day.numbers, "0", part)
    for part in (0.3, 1):
        yield from altered("sign turned", "", day.numbers, "-{c}", part)
    for factor in (10, 100, 1000):
        yield from altered("unit", f"times {factor}", day.numbers, f"{{c}}::double * {factor}")
    yield from altered("unit", "divided by 100", day.numbers, "{c} / 100")
    yield from altered("unit", "times 1.609", day.numbers, "{c} * 1.609")
    for part in (0.1, 0.3, 0.6):
        yield from altered("unit in part", "times 100", day.numbers, "{c}::double * 100", part)
    for part in (0.2, 1):
        yield from altered("stand-in value", "9999", day.numbers, "9999", part)
    for part in (0.5, 1):
        yield from altered("decimals lost", "", day.decimals, "trunc({c})", part)
    varied = day.numbers + day.codes
    yield from altered("constant", "its first value", varied, f"(select arg_min({{c}}, {PLACE}) from {TODAY})")
    for among, strength in ((day.numbers, "numbers"), (day.texts, "texts")):
        if pairs := list(combinations(among, 2)):
            one, other = map(sql.name, names := chance.choice(pairs))
            swapped = f"select * replace ({one} as {other}, {other} as {one}) from {TODAY}"
            yield Injected("columns swapped", strength, names, swapped)
    for part in (0.3, 1):
        yield from altered("case", "", day.texts, "if({c} = upper({c}), lower({c}), upper({c}))", part)
    yield from altered("text cut", "to half", day.texts, "left({c}, (length({c}) + 1) // 2)")
    yield from altered("text shape", "a prefix", day.texts, "'X-' || {c}")
    yield from altered("text shape", "a suffix", day.texts, "{c} || '.0'", 0.3)
    for name in [chance.choice(day.codes)] if day.codes else []:
        c, codes = sql.name(name), [sql.text(code) for code in day.common_codes(name)]
        for strength, code in (("the largest", codes[0]), ("any", chance.choice(codes))) if codes else ():
            yield Injected("segment missing", strength, (name,), f"from {TODAY} where {c} is distinct from {code}")
            yield Injected("code renamed", strength, (name,), _changed(name, "'Other'", f"{c} = {code}"))
            if others := [each for each in codes if each != code]:
                yield Injected("codes merged", strength, (name,), _changed(name, others[0], f"{c} = {code}"))
    yield from altered("time of day", "lost", day.times, "date_trunc('day', {c})")
