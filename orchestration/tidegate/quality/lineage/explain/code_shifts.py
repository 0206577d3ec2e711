"""Finds the batch in which a code behind a figure began to take another share of its feed's rows.

A code that changes its meaning leaves no other trace: the figure has no earlier release to be compared with.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from math import sqrt
from statistics import median

from tidegate import sql
from tidegate.quality.lineage.explain.results import CodeShift, Share, SourceRows
from tidegate.quality.lineage.explain.tracing import HOLDER, Trace, numbered_rows
from tidegate.quality.rules.drift_rules import WARM_AFTER
from tidegate.storage.ledger.types import Batch
from tidegate.storage.records import batches

# How many partitions are searched, and how many give the usual share.
_SEARCHED, _BASELINE = 90, 7
# A share has to move by this much, and by so many standard errors that chance in a small batch does not explain it.
_LEAST_CHANGE, _STANDARD_ERRORS = 0.1, 4

Counts = Mapping[str, int]


def first_shift(history: Sequence[Counts]) -> tuple[int, tuple[Share, ...]] | None:
    """Return the first partition whose mix leaves that of those before it, if the last one's is still as far off."""
    for position in range(WARM_AFTER, len(history)):
        before = history[max(position - _BASELINE, 0) : position]
        lasting = {(share.code, share.after > share.before) for share in _moved(before, history[-1])}
        moved = _moved(before, history[position])
        if any((share.code, share.after > share.before) in lasting for share in moved):
            return position, moved
    return None


def _moved(before: Sequence[Counts], now: Counts) -> tuple[Share, ...]:
    rows, usual_rows, found = sum(now.values()), median(sum(each.values()) for each in before), []
    for code in sorted(set(now).union(*before)):
        usual, share = median(each.get(code, 0) / sum(each.values()) for each in before), now.get(code, 0) / rows
        middle = (usual + share) / 2
        error = sqrt(middle * (1 - middle) * (1 / rows + 1 / usual_rows))
        if abs(share - usual) >= max(_LEAST_CHANGE, _STANDARD_ERRORS * error):
            found.append(Share(code, usual, share))
    return tuple(sorted(found, key=lambda share: share.before - share.after))


def code_shifts(trace: Trace, sources: Sequence[SourceRows]) -> Iterator[CodeShift]:
    for source in sources:
        feed = trace.reached[source.feed]
        coded = [column.name for column in feed.table.columns if column.codes and column.name in feed.columns]
        if not (coded and feed.table.grain and source.batches):
            continue
        held = _up_to(trace, source)
        rows = numbered_rows(trace.context, feed.table, list(held.values()), replaced_too=True)
        for column in coded:
            counts: dict[str, Counter[str]] = {}
            listing = f"select {HOLDER}, {sql.name(column)}::varchar as code, count(*) from {rows} group by 1, 2"
            for batch, code, count in trace.space.rows(f"from ({listing}) where code is not null"):
                counts.setdefault(held[batch].partition, Counter())[code] += count
            keys = sorted(counts)
            if found := first_shift([counts[key] for key in keys]):
                first = min((b for b in held.values() if b.partition == keys[found[0]]), key=lambda b: b.name)
                yield CodeShift(source.feed, column, first.id, first.partition, first.name, found[1])


def _up_to(trace: Trace, source: SourceRows) -> dict[int, Batch]:
    """Return the batches that the figure's builds read, and today's for the partitions that they did not read."""
    read, last = trace.reached[source.feed].batches.values(), max(batch.partition for batch in source.batches)
    covered = {batch.partition for batch in read}
    with trace.context.ledger.read() as tx:
        others = [batch for batch in batches.accepted(tx, source.feed) if batch.partition not in covered]
    searched = set(sorted({batch.partition for batch in (*read, *others) if batch.partition <= last})[-_SEARCHED:])
    return {batch.id: batch for batch in (*read, *others) if batch.partition in searched}
