"""The values of a product's other columns that account for a move of one of its figures."""

from collections.abc import Callable, Sequence
from decimal import Decimal

from tidegate import sql
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.relations import stored_rows
from tidegate.project.contracts.tables import Table
from tidegate.quality.lineage.explain.moves import Pair, largest
from tidegate.quality.lineage.explain.results import Segment
from tidegate.quality.lineage.totals.kinds import figures_of
from tidegate.quality.lineage.totals.names import Measure
from tidegate.quality.lineage.totals.sums import Sum, summing
from tidegate.storage.context import Context

_MOST_SEARCHED, _MOST_SHOWN, _MOST_VALUES = 20, 2, 5


def segments_of(
    context: Context,
    space: LocalWorkspace,
    table: Table,
    column: str,
    pairs: Sequence[Pair],
    hides: Callable[[str], bool],
) -> list[Segment]:
    """Return the partitions, and then the values of the columns in which the move is most concentrated."""
    figures, dated = figures_of(context, table.name), table.partition_column
    sides = [
        f"select *, {side} as _tidegate_side from {stored_rows(table, context.store.paths([version.rows]))}"
        for pair in pairs
        for side, version in enumerate((pair.old, pair.new))
        if version and version.rows
    ]
    # A new partition's dates are all new, which says nothing.
    is_new = any(pair.usual for pair in pairs)
    others = [c.name for c in table.columns if c.type != "JSON" and not (is_new and c.is_temporal)]
    searched = [name for name in others if name not in figures and name != dated and not hides(name)]
    rows = f"({' union all by name '.join(sides)})"
    found = [_by(space, rows, table, name, column, figures[column]) for name in searched[:_MOST_SEARCHED] if sides]
    ranked = sorted((each for each in found if each[1]), key=lambda each: -each[0])[:_MOST_SHOWN]
    partitions = [Segment(dated, p.partition, p.before, p.after, p.usual) for p in pairs if dated]
    return [*partitions, *(segment for _, own in ranked for segment in own)]


def _by(
    space: LocalWorkspace, rows: str, table: Table, name: str, column: str, measure: Measure
) -> tuple[Decimal, list[Segment]]:
    """Return how much more of the move its first value has than of the figure, and the values that make up most."""
    summed = (
        f"select {sql.name(name)}::varchar, _tidegate_side, {summing(table.column(column))} from {rows} group by 1, 2"
    )
    parts = ", ".join(
        f"coalesce(sum({part}) filter (side = {side}), 0) as {part}{side}" for side in (0, 1) for part in "sn"
    )
    moved = "abs(s1 - s0)" if measure is Measure.SUM else "abs(s1 / nullif(n1, 0) - s0 / nullif(n0, 0)) * n1"
    by_value = f"select v, {parts}, coalesce({moved}, 0)::double as moved from ({summed}) t(v, side, s, n) group by v"
    listed = space.rows(
        "select v, s0, n0, s1, n1, moved / sum(moved) over (), abs(s0) / nullif(sum(abs(s0)) over (), 0) "
        f"from ({by_value}) qualify moved > 0 and count(*) over () > 1 order by moved desc, v limit {_MOST_VALUES}"
    )
    shares = {place: Decimal(row[5]) for place, row in enumerate(listed)}
    if sum(shares.values()) * 2 < 1:
        return Decimal(), []
    found = [
        Segment(name, value, Sum(Decimal(s0), n0).figure(measure), Sum(Decimal(s1), n1).figure(measure))
        for value, s0, n0, s1, n1, *_ in (listed[place] for place in largest(shares))
    ]
    return shares[0] - Decimal(listed[0][6] or 0), found
