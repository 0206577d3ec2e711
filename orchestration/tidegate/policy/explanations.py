"""Masks what `explain` found."""

from dataclasses import replace

from tidegate.ledger.context import Context
from tidegate.lineage.explain.results import Explanation, Movement, SourceChange, SourceRows
from tidegate.policy.masking import Screen
from tidegate.policy.screens import screen_for


def masked_explanation(context: Context, found: Explanation) -> Explanation:
    return replace(
        found,
        value=screen_for(context, found.cell.product).value(found.cell.column, found.value),
        sources=tuple(_rows(screen_for(context, source.feed), source) for source in found.sources),
        shifts=tuple(shift for shift in found.shifts if not screen_for(context, shift.feed).hides(shift.column)),
    )


def masked_movement(context: Context, moved: Movement) -> Movement:
    return replace(
        moved,
        before=moved.before and masked_explanation(context, moved.before),
        after=moved.after and masked_explanation(context, moved.after),
        sources=tuple(_change(screen_for(context, change.feed), change) for change in moved.sources),
    )


def _rows(screen: Screen, source: SourceRows) -> SourceRows:
    rows = (
        row | {"values": {name: screen.value(name, value) for name, value in row["values"].items()}}
        for row in source.rows
    )
    return replace(source, rows=tuple(rows))


def _change(screen: Screen, change: SourceChange) -> SourceChange:
    """The sum behind one figure can be one person's."""
    return replace(
        change,
        sums=tuple(shift for shift in change.sums if not screen.hides(shift.column)),
        codes=tuple(shift for shift in change.codes if not screen.hides(shift.column)),
    )
