"""Finding the differences. Every value is compared as itself, unless the caller lets hashes narrow large sides.

The result is a relation with one row for each difference: its `kind`; `k0`, `k1`, ... that name it; the number of
rows on each side, `nl` and `nr`; whether the sides are `unequal` there; and for a changed key, each value column's
`l0`, `r0` and whether they differ, `d0`.

Slices and narrowing are for one machine, whose memory has to hold a join. The rest is standard SQL.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil

from tidegate import sql
from tidegate.engines.compare import hash_filter
from tidegate.engines.compare.column_pairs import HANDS, ColumnPair, SideName
from tidegate.engines.compare.plan import ComparePlan
from tidegate.engines.errors import OutOfMemory
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.readers.values.conversions import short_name
from tidegate.engines.session import SqlSession

# A join holds one side in memory. It stays near this size when the keys are taken in slices.
_SLICE_BYTES = 600 * 10**6
_CELL_BYTES = 16
# Each slice reads both sides again. Beyond a few, spilling to disk is quicker.
_FEW_SLICES = 3
_MOST_SLICES = 256


@dataclass(frozen=True)
class _Work:
    session: SqlSession
    plan: ComparePlan
    # With the keys' identities as k0, k1, ... and the other values as v0, v1, ...
    sides: Mapping[SideName, str]
    rows: Mapping[SideName, int]
    slices: int
    tables: list[str]
    may_narrow: bool
    # Ascending values of k0, at which slices begin. Without any, a hash of the key decides.
    cuts: tuple[str, ...] = ()

    @property
    def keys(self) -> list[str]:
        return [f"k{index}" for index in range(len(self.plan.naming))]

    @property
    def values(self) -> Sequence[ColumnPair]:
        return self.plan.values if self.plan.keys else ()

    def identities(self, hand: SideName) -> list[str]:
        values = enumerate(self.values)
        return [*self.keys, *(f"{pair.identity(hand, f'v{index}')} as i{index}" for index, pair in values)]

    def sliced(self, sides: Mapping[SideName, str]) -> list[tuple[str, str]]:
        if self.slices == 1:
            return [(sides["left"], sides["right"])]
        tests = [f"hash({', '.join(self.keys)}) % {self.slices} = {index}" for index in range(self.slices)]
        if self.cuts:
            between = (f"k0 >= {low} and k0 < {high}" for low, high in pairwise(self.cuts))
            tests = [f"k0 < {self.cuts[0]} or k0 is null", *between, f"k0 >= {self.cuts[-1]}"]
        return [(f"(from {sides['left']} where {test})", f"(from {sides['right']} where {test})") for test in tests]

    def kept(self, queries: Sequence[str]) -> str:
        """Run the queries one after the other, and give all their rows."""
        for query in queries:
            self.tables.append(self.session.kept(query))
        return _union(self.tables[-len(queries) :])

    def drop_tables(self) -> None:
        while self.tables:
            self.session.discard(self.tables.pop())

    @property
    def same_key(self) -> str:
        return " and ".join(f"l.{key} is not distinct from r.{key}" for key in self.keys)


@contextmanager
def differences(
    session: SqlSession,
    plan: ComparePlan,
    relations: Mapping[SideName, str],
    rows: Mapping[SideName, int],
    *,
    may_narrow: bool,
) -> Iterator[str]:
    sides = {hand: _prepared(plan, hand, relations[hand]) for hand in HANDS}
    slices = ceil(max(1, *rows.values()) * (len(plan.pairs) + 2) * _CELL_BYTES / _SLICE_BYTES)
    work = _Work(session, plan, sides, rows, 1, [], may_narrow)
    try:
        if isinstance(session, LocalWorkspace):
            yield _within_memory(replace(work, slices=slices if slices <= _FEW_SLICES else 1))
        else:
            yield _found(work)
    finally:
        work.drop_tables()


def _within_memory(work: _Work) -> str:
    while True:
        try:
            return _found(work)
        except OutOfMemory:
            # Even a join that spills needs room for its share of the rows.
            work.drop_tables()
            work = replace(work, slices=work.slices * 4)
            if work.slices > _MOST_SLICES:
                raise


def _found(work: _Work) -> str:
    return _by_key(work) if work.plan.keys else _as_multisets(_narrowed(work) or work)


def _union(relations: Sequence[str]) -> str:
    return f"({' union all '.join(f'select * from {rows}' for rows in relations)})"


def _prepared(plan: ComparePlan, hand: SideName, relation: str) -> str:
    columns = [f"{pair.identity(hand, _source(pair.name))} as k{index}" for index, pair in enumerate(plan.naming)]
    if plan.keys:
        columns += [f"{_source(pair.name)} as v{index}" for index, pair in enumerate(plan.values)]
    return f"(select {', '.join(columns)}, 1 as n from (select * from {relation}) as source)"


def _source(column: str) -> str:
    # Qualified, so that a user's column is never taken for one of the names used here.
    return f"source.{sql.name(column)}"


def _narrowed(work: _Work) -> _Work | None:
    """Leave out what is alike on both sides. That would include a key that both repeat."""
    session = work.session
    if not (work.may_narrow and isinstance(session, LocalWorkspace)) or min(work.rows.values()) < hash_filter.FROM_ROWS:
        return None
    sides = {hand: f"(select {', '.join(work.identities(hand))} from {work.sides[hand]})" for hand in HANDS}
    left, right = ({name: short_name(type) for name, type in session.columns(sides[hand]).items()} for hand in HANDS)
    if left != right or not (query := hash_filter.unlike_buckets(sides, left, work.keys)):
        return None
    session.run(hash_filter.SETTING)
    unlike = work.kept([query])
    counts = session.row(f"select coalesce(sum(nl), 0), coalesce(sum(nr), 0) from {unlike}")
    share = sum(counts) / sum(work.rows.values())
    if share > hash_filter.MOST_SHARE:
        return None
    test = f"{hash_filter.bucket(work.keys)} in (select bucket from {unlike})" if share else "false"
    return replace(
        work,
        sides={hand: f"(from {side} where {test})" for hand, side in work.sides.items()},
        rows=dict(zip(HANDS, counts, strict=True)),
        slices=max(1, ceil(work.slices * share)),
    )


def _by_key(work: _Work) -> str:
    # Joining duplicates to duplicates would multiply them. One side without any is enough to rule that out.
    in_order = work.session.ascends(work.sides["left"], ", ".join(work.keys))
    if in_order or _surely_unique(work, work.sides["left"]):
        work = _narrowed(work) or (_cut_by_range(work) if in_order else work)
        found = _joined(work, work.sides)
        missing, extra = work.session.row(f"select {_count('nr = 0')}, {_count('nl = 0')} from {found}")
        # Each right row met at most one left row. If as many met on both sides, none met two.
        met_once = work.rows["left"] - missing == work.rows["right"] - extra
        if met_once and (extra < 2 or _surely_unique(work, f"(select * from {found} where nl = 0)")):
            return found

    counted = (_counted(left, right, work.keys, work.keys) for left, right in work.sliced(work.sides))
    repeated = work.kept([f"select * from {rows} where nl > 1 or nr > 1" for rows in counted])

    def where_repeated(join: str) -> dict[SideName, str]:
        return {
            hand: f"(select l.* from {side} l {join} join {repeated} r on {work.same_key})"
            for hand, side in work.sides.items()
        }

    return _union([_joined(work, where_repeated("anti")), _duplicates(work, where_repeated("semi"))])


def _cut_by_range(work: _Work) -> _Work:
    """Then a slice reads only its own part of a side that is in order."""
    if work.slices == 1 or work.plan.keys[0].column.type not in ("VARCHAR", "INTEGER", "BIGINT"):
        return work
    places = (work.rows["left"] * index // work.slices for index in range(1, work.slices))
    firsts = (f"select k0 from {work.sides['left']} limit 1 offset {at}" for at in places)
    found = [row for query in firsts for row in work.session.rows(query)]
    return replace(work, cuts=tuple(sql.text(str(cut)) for cut in sorted({cut for (cut,) in found} - {None})))


def _surely_unique(work: _Work, relation: str) -> bool:
    """Equal keys have equal hashes. A collision only leads to the slower way."""
    hashed = work.session.dialect.hash(work.keys)
    return bool(work.session.value(f"select count(distinct {hashed}) = count(*) from {relation}"))


def _joined(work: _Work, sides: Mapping[SideName, str]) -> str:
    tests = [pair.differs(f"l.v{index}", f"r.v{index}") for index, pair in enumerate(work.plan.values)]
    columns = [
        "case when r.n is null then 'missing' when l.n is null then 'extra' else 'changed' end as kind",
        *(f"case when l.n is null then r.{key} else l.{key} end as {key}" for key in work.keys),
        "coalesce(l.n, 0) as nl, coalesce(r.n, 0) as nr, true as unequal",
        *(
            f"l.v{index} as l{index}, r.v{index} as r{index}, l.n = r.n and {test} as d{index}"
            for index, test in enumerate(tests)
        ),
    ]
    differs = " or ".join(["l.n is null", "r.n is null", *tests])
    joins = (f"{left} l full join {right} r on {work.same_key}" for left, right in work.sliced(sides))
    return work.kept([f"select {', '.join(columns)} from {join} where {differs}" for join in joins])


def _counted(left: str, right: str, left_columns: Sequence[str], right_columns: Sequence[str]) -> str:
    """Give each distinct row once, with how often each side holds it."""
    names = ", ".join(column.rpartition(" as ")[2] for column in left_columns)
    return (
        f"(select {names}, {_count('is_left')} as nl, {_count('not is_left')} as nr from ("
        f"select {', '.join(left_columns)}, true as is_left from {left} "
        f"union all select {', '.join(right_columns)}, false from {right}) group by {names})"
    )


def _count(test: str) -> str:
    return f"count(case when {test} then 1 end)"


def _duplicates(work: _Work, sides: Mapping[SideName, str]) -> str:
    columns = [work.identities(hand) for hand in HANDS]
    keys = ", ".join(work.keys)
    totals = "cast(sum(nl) as BIGINT) as nl, cast(sum(nr) as BIGINT) as nr, bool_or(nl <> nr) as unequal"
    counted = (_counted(left, right, *columns) for left, right in work.sliced(sides))
    found = work.kept([f"select {keys}, {totals} from {rows} group by {keys}" for rows in counted])
    unpaired = "".join(f", null as l{n}, null as r{n}, false as d{n}" for n in range(len(work.values)))
    rows = f"*{unpaired} from {found}"
    return (
        f"(select 'duplicate' as kind, {rows} union all "
        f"select case when nr = 0 then 'missing' else 'extra' end as kind, {rows} where nl = 0 or nr = 0)"
    )


def _as_multisets(work: _Work) -> str:
    kind = "case when nl > nr then 'missing' else 'extra' end"
    counted = (_counted(left, right, work.keys, work.keys) for left, right in work.sliced(work.sides))
    return work.kept([f"select {kind} as kind, *, true as unequal from {rows} where nl <> nr" for rows in counted])
