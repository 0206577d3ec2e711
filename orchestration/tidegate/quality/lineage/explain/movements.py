"""`explain_move`: what differs behind one cell in two releases. It lists the causes without weighing them."""

from collections.abc import Iterator
from difflib import unified_diff

from tidegate import sql
from tidegate.engines.local.workspace import LocalWorkspace, open_workspace
from tidegate.engines.relations import no_rows
from tidegate.project.contracts.tables import Load, Table
from tidegate.quality.lineage.explain.figures import all_rows, no_such_row, traced
from tidegate.quality.lineage.explain.repeats import find_repeats
from tidegate.quality.lineage.explain.results import CodeEdit, Figure, Movement, Shift, SourceBatch, SourceChange
from tidegate.quality.lineage.explain.tracing import HOLDER, PLACE, Ran, Reached, Trace
from tidegate.quality.lineage.totals.kinds import summed_columns
from tidegate.storage.context import Context
from tidegate.storage.records import releases

_IS_WANTED = "_tidegate_is_wanted"


def explain_move(context: Context, cell: Figure, since: int, release: int | None = None, limit: int = 20) -> Movement:
    with open_workspace(context.home.settings.memory_limit) as space:
        (before, old), (after, new) = (traced(context, space, cell, number, limit) for number in (since, release))
        if before is None and after is None:
            raise no_such_row(cell)
        # A release that lacks the row still has the inputs and code that failed to give it.
        for found, trace, other, number in ((before, old, after, since), (after, new, before, release)):
            if found is None and other:
                _survey(trace, cell, other.partition, number)
        feeds = sorted({name for trace in (old, new) for name, each in trace.reached.items() if each.batches})
        sources = tuple(filter(None, (_source_change(space, old, new, feed) for feed in feeds)))
        return Movement(cell, before, after, sources, tuple(code_edits(old, new)), tuple(contract_edits(old, new)))


def _survey(trace: Trace, cell: Figure, partition: str, release: int | None) -> None:
    with trace.context.ledger.read() as tx:
        by_product = releases.published_at(tx, release or releases.latest_number(tx))
    if entry := by_product.get(cell.product, {}).get(partition):
        trace.follow(entry.version, None, cell.column)


def _source_change(space: LocalWorkspace, old: Trace, new: Trace, name: str) -> SourceChange | None:
    feeds = [trace.reached.get(name) for trace in (old, new)]
    table = next(feed.table for feed in reversed(feeds) if feed)
    bearing = {column for feed in feeds if feed for column in feed.columns}
    columns = [column for column in table.columns if column.name in bearing]
    key = table.key or table.column_names
    one, other = (_side(trace, feed, table) for trace, feed in zip((old, new), feeds, strict=True))
    same = " and ".join(f"a.{sql.name(column)} is not distinct from b.{sql.name(column)}" for column in key)
    # A row that is behind the figure on one side only is compared with what its key held on the other.
    pairs = space.new_name("pairs")
    space.run(
        f"create table {pairs} as select a, b from {one} a full join {other} b on {same} and a._tidegate_n = "
        f"b._tidegate_n where a.{_IS_WANTED} or b.{_IS_WANTED}"
    )
    # The side that an outer join leaves empty is a struct of nulls, which is itself not null.
    gone, added = space.row(
        f"select count(*) filter (b._tidegate_n is null), count(*) filter (a._tidegate_n is null) from {pairs}"
    )
    differs = {c.name: f"a.{sql.name(c.name)} is distinct from b.{sql.name(c.name)}" for c in columns}
    both = f"select count(*) from {pairs} where a._tidegate_n is not null and b._tidegate_n is not null"
    changed = {column: count for column, test in differs.items() if (count := space.value(f"{both} and {test}"))}
    moved = f"(from {pairs} where {' or '.join(['a._tidegate_n is null', 'b._tidegate_n is null', *differs.values()])})"
    values = {column for feed in feeds if feed for column, is_value in feed.columns.items() if is_value}
    adding = values.intersection(summed_columns(new.context, name) if name in new.context.project.tables else ())
    sums = [_sum(space, pairs, column.name) for column in columns if column.name in adding]
    codes = [shift for column in columns if column.codes for shift in _code_counts(space, pairs, column.name)]
    if not (gone or added or changed):
        return None
    had, read = (feed.batches if feed else {} for feed in feeds)
    came = _only_in(space, moved, "b", feeds[1], feeds[0])
    replaced = [batch for batch in had.values() if batch.id not in read]
    return SourceChange(
        name,
        _only_in(space, moved, "a", feeds[0], feeds[1]),
        came,
        gone,
        added,
        changed,
        tuple(shift for shift in sums if shift.before != shift.after),
        tuple(shift for shift in codes if shift.before != shift.after),
        find_repeats(new.context, space, table, [read[each.id] for each in came], replaced, list(read.values())),
    )


def _side(trace: Trace, feed: Reached | None, table: Table) -> str:
    """Return a feed's rows with the columns of `table`: repeats numbered, or under `upsert` the last of each key."""
    rows = f"select *, 0 as {HOLDER}, false as {_IS_WANTED} from ({no_rows(table)})"
    if feed:
        wanted = f"({HOLDER}, {PLACE}) in (select ({HOLDER}::bigint, {PLACE}) from {feed.wanted})"
        rows += f" union all by name select *, {wanted} as {_IS_WANTED} from {all_rows(trace, feed)}"
    key = sql.names(table.key or table.column_names)
    number = f"row_number() over (partition by {key} order by {_IS_WANTED} desc, {HOLDER} desc) as _tidegate_n"
    return f"(from (select *, {number} from ({rows})){' where _tidegate_n = 1' if table.load is Load.UPSERT else ''})"


def _sum(space: LocalWorkspace, pairs: str, column: str) -> Shift:
    sums = (f"coalesce(sum({side}.{sql.name(column)}) filter ({side}.{_IS_WANTED}), 0)" for side in "ab")
    return Shift(column, None, *space.row(f"select {', '.join(sums)} from {pairs}"))


def _code_counts(space: LocalWorkspace, pairs: str, column: str) -> list[Shift]:
    before, after = (
        dict(
            space.rows(f"select {side}.{sql.name(column)}::varchar, count({side}._tidegate_n) from {pairs} group by 1")
        )
        for side in "ab"
    )
    codes = sorted(before.keys() | after.keys(), key=str)
    return [Shift(column, code, before.get(code, 0), after.get(code, 0)) for code in codes]


def _only_in(
    space: LocalWorkspace, moved: str, side: str, feed: Reached | None, other: Reached | None
) -> tuple[SourceBatch, ...]:
    """Return the batches that one release lacks, and that hold a row that moved or replaced one that did."""
    if feed is None:
        return ()
    theirs, across = other.batches if other else {}, "b" if side == "a" else "a"
    counts = dict(space.rows(f"select {side}.{HOLDER}, count(*) from {moved} group by 1"))
    holders = space.rows(f"select distinct {across}.{HOLDER} from {moved}")
    replaced = {theirs[number].name for (number,) in holders if number in theirs}
    return tuple(
        SourceBatch(number, batch.partition, batch.name, counts.get(number, 0))
        for number, batch in sorted(feed.batches.items())
        if number not in theirs and (number in counts or batch.name in replaced)
    )


def code_edits(old: Trace, new: Trace) -> Iterator[CodeEdit]:
    if not old.ran or not new.ran:
        return
    for name in dict.fromkeys(key[0] for key in (*new.ran, *old.ran)):
        before, after = (_latest_only_in(one, other, name) for one, other in ((old, new), (new, old)))
        if before and after and (before.step.sql, before.step.code) == (after.step.sql, after.step.code):
            continue
        texts = [(ran.step.sql or "").splitlines() if ran else [] for ran in (before, after)]
        lines = tuple(unified_diff(texts[0], texts[1], lineterm="", n=1))[2:]
        is_seed = any(ran and ran.step.rows for ran in (before, after))
        yield CodeEdit(name, before.step.code if before else "", after.step.code if after else "", lines, is_seed)


def _latest_only_in(trace: Trace, other: Trace, name: str) -> Ran | None:
    """Versions behind one figure can have been built with different code."""
    keys = sorted((key for key in trace.ran if key[0] == name), key=lambda key: key in other.ran)
    return trace.ran[keys[0]] if keys else None


def contract_edits(old: Trace, new: Trace) -> Iterator[CodeEdit]:
    for name in sorted(old.reached.keys() & new.reached.keys()):
        before, after = old.reached[name].table, new.reached[name].table
        was, now = _terms(before), _terms(after)
        lines = [f"-{term}" for term in was if term not in now] + [f"+{term}" for term in now if term not in was]
        if lines or before.digest != after.digest:
            yield CodeEdit(name, before.contract_version, after.contract_version, tuple(lines))


def _terms(table: Table) -> list[str]:
    return [
        f"key {', '.join(table.key)}",
        f"load {table.load}",
        *([f"inputWindow {table.window.before} before, {table.window.after} after"] if table.window else []),
        *(f"column {c.name} {c.type}{' required' if c.required else ''}" for c in table.columns),
        *(f"code {c.name} {code.value} {code.meaning}".strip() for c in table.columns for code in c.codes),
        *(f"rule {rule.id} {rule.severity}" for rule in table.rules),
    ]
