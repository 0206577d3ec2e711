"""`explain`."""

from collections.abc import Iterator
from dataclasses import asdict

from tidegate import prose
from tidegate.errors import TidegateError
from tidegate.next_action import NextAction
from tidegate.operations.definitions.tracing import Explain
from tidegate.operations.execution import Call
from tidegate.operations.formatting import jsonable, table
from tidegate.operations.result import OperationResult
from tidegate.quality.classification import table_masks
from tidegate.quality.classification.explanations import masked_explanation, masked_movement
from tidegate.quality.classification.patterns import REDACTED
from tidegate.quality.lineage.explain.figures import explain_figure
from tidegate.quality.lineage.explain.movements import explain_move
from tidegate.quality.lineage.explain.results import (
    Explanation,
    Figure,
    Movement,
    SourceBatch,
    SourceChange,
    SourceRows,
)


def explain(call: Call, given: Explain) -> OperationResult:
    if unclear := [each for each in given.where if "=" not in each]:
        raise TidegateError(f"--where {prose.quoted(unclear[0])} names no value. Write it like --where day=2026-03-01.")
    if given.export and given.since is not None:
        raise TidegateError("--export writes the rows of one release. Use it with --release, and without --since.")
    cell = Figure(
        given.product,
        given.column,
        tuple((each.partition("=")[0].strip(), each.partition("=")[2]) for each in given.where),
    )
    context = call.context
    if given.unmasked:
        context = table_masks.unmasked(context, [given.product, *context.project.ancestors(given.product)])

    def mask(feed: str, name: str) -> str | None:
        return REDACTED if table_masks.masker_for(context, feed).hides(name) else None

    if given.since is None:
        found = masked_explanation(
            context, explain_figure(context, cell, given.release, given.limit, given.export, mask)
        )
        return OperationResult(asdict(found), _explanation_lines(found))
    moved = masked_movement(context, explain_move(context, cell, given.since, given.release, given.limit))
    return OperationResult(asdict(moved), _movement_lines(moved))


def _figure(found: Explanation | None) -> str:
    if found is None:
        return "absent"
    value = "empty" if found.value is None else jsonable(found.value)
    return f"{value} in release {found.release} (version {found.version})"


def _explanation_lines(found: Explanation) -> Iterator[str]:
    yield f"{found.cell.product}.{found.cell.column} is {_figure(found)}."
    for step in found.steps:
        yield from ("", f"{step.name} ({step.file}, code {step.code[:8]}): {', '.join(step.columns)}")
        yield from (f"  {line}" for line in (step.sql or "").strip().splitlines())
        if step.unknown:
            yield f"  Its columns cannot be traced, because {step.unknown}."
    for source in found.sources:
        yield from _source_lines(source)
    yield ""
    yield (
        "Run again on these rows alone, the SQL gives the published row."
        if found.recomputed
        else ("The published row could not be recomputed from these rows alone.")
    )
    for shift in found.shifts:
        moves = " and ".join(f"{prose.quoted(s.code)} went from {s.before:.1%} to {s.after:.1%}" for s in shift.shares)
        yield from (
            "",
            f"The mix of {shift.feed}.{shift.column} changed in batch {shift.batch} ({shift.name}), and has stayed so.",
            f"  As a share of the rows, {moves}.",
            f"  Ask the feed's owner if a code has changed its meaning. See: {NextAction('impact', batch=shift.batch)}",
        )


def _batches(batches: tuple[SourceBatch, ...]) -> str:
    return ", ".join(f"batch {batch.id} ({batch.name})" for batch in batches)


def _source_lines(source: SourceRows) -> Iterator[str]:
    held = f" of {_batches(source.batches)}" if source.batches else ""
    yield from ("", f"{source.feed}: {prose.count(source.count, 'row')}{held}")
    yield from (f"  This is a wider set than the figure may need, because {why}." for why in source.wider_because)
    if source.value_columns:
        yield f"  In the value: {', '.join(source.value_columns)}."
    if source.other_columns:
        yield f"  Choosing, joining or grouping: {', '.join(source.other_columns)}."
    if source.rows:
        rows = ((row["batch"], row["line"], *row["values"].values()) for row in source.rows)
        yield from table(("batch", "line", *source.rows[0]["values"]), rows, "  ")
    if source.count > len(source.rows):
        yield f"  ... and {source.count - len(source.rows):,} more; see --limit and --export."


def _movement_lines(moved: Movement) -> Iterator[str]:
    yield f"{moved.cell.product}.{moved.cell.column} was {_figure(moved.before)}, and is {_figure(moved.after)}."
    for change in moved.sources:
        yield from _change_lines(change)
    for what, edits in (("code", moved.code), ("contract", moved.contracts)):
        for edit in edits:
            yield from (
                "",
                f"The {what} of {edit.name} changed ({edit.before[:8] or 'none'} to {edit.after[:8] or 'none'}):",
            )
            yield from (f"  {line}" for line in edit.lines)
    if not (moved.sources or moved.code or moved.contracts):
        yield "No source row, code or contract behind it differs."
    sides = (side for side in (moved.before, moved.after) if side)
    for why in sorted({why for side in sides for source in side.sources for why in source.wider_because}):
        yield f"Some of the rows compared may not bear on the figure, because {why}."


def _change_lines(change: SourceChange) -> Iterator[str]:
    yield from ("", f"{change.feed}: {prose.count(change.rows_new, 'new row')}, {change.rows_gone:,} gone")
    if change.batches_new:
        yield f"  Now from {_batches(change.batches_new)}."
    if change.batches_gone:
        yield f"  No longer from {_batches(change.batches_gone)}."
    yield from (f"  {column} changed in {prose.count(rows, 'row')}." for column, rows in change.changed.items())
    yield from (f"  The sum of {s.column} went from {s.before} to {s.after}." for s in change.sums)
    yield from (
        f"  Rows with {s.column} {prose.quoted(s.code)} went from {s.before} to {s.after}." for s in change.codes
    )
