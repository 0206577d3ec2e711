"""Tells whether a batch brought rows that were loaded before, more often than that feed's rows repeat anyway."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import gcd, log
from statistics import median

from tidegate import prose, sql
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.profiles.profiling import Profiled
from tidegate.project.contracts.tables import Load, Table
from tidegate.quality.lineage.explain.results import Repeat, SourceBatch
from tidegate.quality.lineage.explain.tracing import HOLDER, numbered_rows
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Batch
from tidegate.storage.records import batches

# How many earlier batches are searched, and how many new ones.
_MOST_EARLIER, _MOST_NEW = 30, 5
# Chance must be this unlikely a cause.
_CHANCE = 0.01
# Many copies of a few rows are a default value, and no load that came again.
_MOST_COPIES = 5
# So many different rows, each there equally often, are no accident.
_FEWEST_ALIKE = 3


@dataclass(frozen=True)
class Counts:
    """Of the rows that a batch added."""

    added: int
    # Those that repeat an earlier row, and how many different rows they are. Then those that repeat one another.
    old: int
    old_distinct: int
    own: int
    own_distinct: int
    # The earlier batches: how many rows one has, and the share of them that repeats in either way.
    usual_rows: float
    usual_old: float
    usual_own: float
    # They are just the rows of an earlier batch, and no two earlier batches are alike.
    is_whole: bool = False

    @property
    def repeated(self) -> int:
        # By the rule of succession. The more rows a batch has, the likelier it is that two of them agree.
        old, own = ((usual * self.usual_rows + 1) / (self.usual_rows + 2) for usual in (self.usual_old, self.usual_own))
        own *= max(1, self.added / max(self.usual_rows, 1))
        tests = (self.old, self.old_distinct, old), (self.own, self.own_distinct, own)
        return self.added if self.is_whole else sum(test[0] for test in tests if self._is_beyond_chance(*test))

    def _is_beyond_chance(self, rows: int, distinct: int, chance: float) -> bool:
        """By Chernoff's bound."""
        share = rows / max(self.added, 1)
        if share < 2 * chance or rows > _MOST_COPIES * distinct:
            return False
        rest = (1 - share) * log((1 - share) / (1 - chance)) if share < 1 else 0
        return self.added * (share * log(share / chance) + rest) > -log(_CHANCE)


def find_repeats(
    context: Context,
    space: LocalWorkspace,
    table: Table,
    new: Sequence[Batch],
    gone: Sequence[Batch],
    read: Sequence[Batch],
) -> tuple[Repeat, ...]:
    """`read` are all that a build read. Of them, the `new` ones were not read before, and the `gone` ones were."""
    with context.ledger.read() as tx:
        others = [
            each for each in batches.accepted(tx, table.name) if each.partition not in {b.partition for b in read}
        ]
    beside = [] if table.load is Load.SNAPSHOT else [*read, *others]
    found = []
    for batch in [each for each in sorted(new, key=lambda each: each.id) if each.row_count][-_MOST_NEW:]:
        same = [each for each in gone if each.partition == batch.partition or table.load is Load.SNAPSHOT]
        replaced = [each for each in same if each.name == batch.name] or same
        earlier = [each for each in beside if each.id < batch.id and not each.expired]
        earlier.sort(key=lambda b: (b.sha256 == batch.sha256, b.partition <= batch.partition, b.partition, b.id))
        if not any(each.expired for each in (batch, *replaced)):
            found.append(repeat_in(context, space, table, batch, replaced, earlier[-_MOST_EARLIER:]))
    return tuple(filter(None, found))


def _left_out(table: Table) -> list[tuple[str, ...]]:
    """A load that comes again can have new dates, new keys, or both."""
    columns = Profiled(table).columns
    dated = {table.partition_column}
    times = dated | {column.name for column in columns if column.is_temporal}
    keys = Profiled(table).identifying | {column.name for column in columns if column.name.startswith("_dlt_")}
    # Under `upsert`, a row that comes again with its key takes its own place.
    ways = [times | keys] if table.load is Load.UPSERT else [set(), dated, times, dated | keys, times | keys]
    named = dict.fromkeys(tuple(column.name for column in columns if column.name in way) for way in ways)
    return [each for each in named if len(each) < len(columns)]


def repeat_in(
    context: Context, space: LocalWorkspace, table: Table, batch: Batch, replaced: list[Batch], earlier: list[Batch]
) -> Repeat | None:
    known = {each.id: each for each in sorted((*earlier, *replaced), key=lambda each: (each.partition, each.name))}
    now = sorted((*earlier, batch), key=lambda each: (each.partition, each.name))
    before, after = numbered_rows(context, table, list(known.values())), numbered_rows(context, table, now)
    for left_out in _left_out(table):
        row = f"row({sql.names(name for name in table.column_names if name not in left_out)})"
        with space.tidied():
            counts, holders = _count(space, row, before, after)
        if counts.repeated:
            of = tuple(SourceBatch(n, known[n].partition, known[n].name, rows) for n, rows in holders)
            is_same_file = len(of) == 1 and known[of[0].id].sha256 == batch.sha256
            return Repeat(batch.id, batch.name, counts.repeated, counts.added, of, left_out, is_same_file)
    return _multiplied(context, space, table, batch)


def _multiplied(context: Context, space: LocalWorkspace, table: Table, batch: Batch) -> Repeat | None:
    """A batch that has all of its rows twice shows it by itself, whatever came before."""
    copies = (
        f"select count(*) as n from {numbered_rows(context, table, [batch])} group by {sql.names(table.column_names)}"
    )
    by_copies = dict(space.rows(f"select n, count(*) from ({copies}) group by n"))
    times, rows = gcd(*by_copies), batch.row_count or 0
    # Each different row is one more number that chance would have to make a multiple.
    if times < 2 or sum(by_copies.values()) < (_FEWEST_ALIKE if len(by_copies) == 1 else -log(_CHANCE, times)):
        return None
    return Repeat(batch.id, batch.name, rows - rows // times, rows, (), ())


def _count(space: LocalWorkspace, row: str, before: str, after: str) -> tuple[Counts, list[tuple[int, int]]]:
    """Also return the earlier batches whose rows came again, each with how many."""
    held, added = space.new_name("held"), space.new_name("added")
    space.run(
        f"create temp table {held} as select {row} as r, {HOLDER} as b, count(*) as n from {before} group by 1, 2"
    )
    now, had = f"select {row} as r, count(*) as n from {after}", f"select r, sum(n) as n, max(b) as b from {held}"
    space.run(
        f"create temp table {added} as select a.r, a.n - coalesce(h.n, 0) as n, h.b from ({now} group by 1) a "
        f"left join ({had} group by 1) h on a.r is not distinct from h.r where a.n > coalesce(h.n, 0)"
    )
    *counted, fingerprint = space.row(
        "select coalesce(sum(n), 0), coalesce(sum(n) filter (b is not null), 0), count(b), "
        "coalesce(sum(n - 1) filter (b is null), 0), count(*) filter (b is null and n > 1), "
        f"sum(hash(r, n::bigint)) from {added}"
    )
    usual = space.rows(
        "select b, sum(n), coalesce(sum(n) filter (everywhere > 1), 0) / sum(n), sum(n - 1) / sum(n), "
        f"sum(hash(r, n::bigint)) from (select *, sum(n) over (partition by r) as everywhere from {held}) group by b"
    )
    rows, old, own = (float(median(each[place] for each in usual)) if usual else 0.0 for place in (1, 2, 3))
    alike = [(each[0], each[1]) for each in usual if each[4] == fingerprint]
    is_whole = bool(alike) and counted[1] == counted[0] and counted[2] > 1 and len({e[4] for e in usual}) == len(usual)
    added_rows, old_rows, old_distinct, own_rows, own_distinct = counted
    counts = Counts(added_rows, old_rows, old_distinct, own_rows, own_distinct, rows, old, own, is_whole)
    holders = space.rows(f"select b, sum(n) from {added} where b is not null group by 1 order by 2 desc, 1")
    return counts, alike if is_whole else holders if counts.repeated > own_rows or old_rows > own_rows else []


def worded(repeat: Repeat) -> str:
    """Rows that agree only apart from some columns may be new all the same."""
    named = f"Batch {repeat.batch} ({repeat.name})"
    of = prose.some((f"batch {each.id} ({each.name})" for each in repeat.of), 2)
    if repeat.is_same_file:
        return f"{named} is a repeated load: it is the same file as {of}."
    apart = f", apart from {prose.some(repeat.apart_from, 4)}" if repeat.apart_from else ""
    share = "all" if repeat.rows == repeat.added else f"{repeat.rows:,}"
    return (
        f"{named} {'looks like' if apart else 'is'} a repeated load: {share} of the "
        f"{prose.count(repeat.added, 'row')} that it added repeat {f'rows of {of}' if of else 'others in it'}{apart}."
    )
