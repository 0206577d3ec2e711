"""Masks what `explain` found."""

from dataclasses import replace

from tidegate.quality.classification.masking import Masker
from tidegate.quality.classification.table_masks import masker_for
from tidegate.quality.lineage.explain.results import (
    Explanation,
    Movement,
    Segment,
    SourceChange,
    SourceLoad,
    SourceRows,
)
from tidegate.storage.context import Context


def masked_explanation(context: Context, found: Explanation) -> Explanation:
    return replace(
        found,
        value=masker_for(context, found.cell.product).value(found.cell.column, found.value),
        sources=tuple(_rows(masker_for(context, source.feed), source) for source in found.sources),
        shifts=tuple(shift for shift in found.shifts if not masker_for(context, shift.feed).hides(shift.column)),
    )


def masked_movement(context: Context, moved: Movement) -> Movement:
    return replace(
        moved,
        before=moved.before and masked_explanation(context, moved.before),
        after=moved.after and masked_explanation(context, moved.after),
        sources=tuple(_change(masker_for(context, change.feed), change) for change in moved.sources),
    )


def masked_segment(masker: Masker, segment: Segment) -> Segment:
    value, usual = (masker.value(segment.column, each) for each in (segment.value, segment.usual))
    return replace(segment, value=value, usual=usual)


def masked_load(masker: Masker, load: SourceLoad) -> SourceLoad:
    return replace(load, sums=tuple(shift for shift in load.sums if not masker.hides(shift.column)))


def _rows(masker: Masker, source: SourceRows) -> SourceRows:
    rows = (
        row | {"values": {name: masker.value(name, value) for name, value in row["values"].items()}}
        for row in source.rows
    )
    return replace(source, rows=tuple(rows))


def _change(masker: Masker, change: SourceChange) -> SourceChange:
    """The sum behind one figure can be one person's."""
    return replace(
        change,
        sums=tuple(shift for shift in change.sums if not masker.hides(shift.column)),
        codes=tuple(shift for shift in change.codes if not masker.hides(shift.column)),
    )
