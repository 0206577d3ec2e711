"""The batches, code and contracts that differ behind some partitions of a product."""

from collections.abc import Sequence
from decimal import Decimal

from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.quality.lineage.explain.movements import code_edits, contract_edits
from tidegate.quality.lineage.explain.moves import Pair
from tidegate.quality.lineage.explain.repeats import find_repeats
from tidegate.quality.lineage.explain.results import CodeEdit, Shift, SourceBatch, SourceLoad
from tidegate.quality.lineage.explain.tracing import Trace
from tidegate.quality.lineage.totals.kinds import summed_columns
from tidegate.quality.lineage.totals.sums import Sum, sums_of
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.types import Batch, Version
from tidegate.storage.records import versions

Traced = tuple[Pair, Trace, Trace]


def causes_of(
    context: Context, space: LocalWorkspace, column: str, pairs: Sequence[Pair]
) -> tuple[tuple[SourceLoad, ...], tuple[CodeEdit, ...], tuple[CodeEdit, ...]]:
    """Return the feeds, the likeliest first, and the edits of code and of contracts."""
    traced = [
        (pair, _traced(context, space, column, _last_build(context, pair)), _traced(context, space, column, pair.new))
        for pair in pairs
    ]
    feeds = {name for _, *both in traced for trace in both for name, each in trace.reached.items() if each.batches}
    loads = filter(None, (_load(context, space, name, traced) for name in sorted(feeds & context.project.feeds.keys())))
    # The compiled SQL of two partitions can differ under the same code.
    edited = [(old, new) for _, old, new in traced if _projects(old) != _projects(new)]
    code = {edit.name: edit for old, new in edited for edit in code_edits(old, new)}
    contracts = {edit.name: edit for old, new in edited for edit in contract_edits(old, new)}
    return tuple(sorted(loads, key=_likelihood, reverse=True)), tuple(code.values()), tuple(contracts.values())


def _last_build(context: Context, pair: Pair) -> Version | None:
    """What a later build read without changing the rows is no cause."""
    if not (pair.old and pair.new):
        return pair.old
    own = schema.versions.c
    same = own.product == pair.old.product, own.partition == pair.old.partition, own.digest == pair.old.digest
    with context.ledger.read() as tx:
        return [pair.old, *versions.find(tx, *same, own.id < pair.new.id, own.passed_at.is_not(None))][-1]


def _traced(context: Context, space: LocalWorkspace, column: str, version: Version | None) -> Trace:
    trace = Trace(context, space)
    if version:
        trace.follow(version, None, column)
    return trace


def _projects(trace: Trace) -> set[str]:
    return {ran.project for ran in trace.ran.values()}


def _load(context: Context, space: LocalWorkspace, name: str, traced: Sequence[Traced]) -> SourceLoad | None:
    new, gone, read, values = dict[int, Batch](), list[Batch](), dict[int, Batch](), set[str]()
    for pair, *both in traced:
        before, after = (trace.reached[name].batches if name in trace.reached else {} for trace in both)
        new |= {each.id: each for each in _only_in(after, before, pair.partition if pair.usual else None)}
        gone += [each for each in _only_in(before, after, pair.usual) if pair.usual or each not in gone]
        read |= after
        values |= {c for t in both if name in t.reached for c, is_value in t.reached[name].columns.items() if is_value}
    if not (new or gone):
        return None
    table, sides = context.project.tables[name], (gone, list(new.values()))
    sums = []
    for column in [each for each in summed_columns(context, name) if each in values][:2]:
        by_batch = sums_of(context, space, table, column, [*gone, *new.values()])
        sums.append(Shift(column, None, *(sum((by_batch[b.id] for b in side), Sum()).total for side in sides)))
    before_listed, listed = (
        tuple(dict.fromkeys(SourceBatch(b.id, b.partition, b.name, b.row_count or 0) for b in side)) for side in sides
    )
    rows_before, rows_after = (sum(batch.row_count or 0 for batch in side) for side in sides)
    repeats = find_repeats(context, space, table, sides[1], list(dict.fromkeys(gone)), list(read.values()))
    return SourceLoad(name, listed, before_listed, rows_before, rows_after, tuple(sums), repeats)


def _only_in(one: dict[int, Batch], other: dict[int, Batch], partition: str | None) -> list[Batch]:
    """Two days read different batches all over their windows, so there each is taken by its own day's."""
    found = [batch for number, batch in one.items() if number not in other]
    return [batch for batch in one.values() if partition and batch.partition == partition] or found


def _likelihood(load: SourceLoad) -> tuple[bool, bool, Decimal]:
    moves = [(Decimal(load.rows_before), Decimal(load.rows_after)), *((s.before, s.after) for s in load.sums)]
    return bool(load.repeats), bool(load.sums), max(abs(b - a) / (max(abs(a), abs(b)) or 1) for a, b in moves)
