"""`explain`."""

from collections.abc import Iterator
from dataclasses import asdict
from decimal import Decimal
from itertools import chain

from tidegate import prose
from tidegate.errors import TidegateError
from tidegate.next_action import NextAction
from tidegate.operations.definitions.tracing import Explain
from tidegate.operations.execution import Call
from tidegate.operations.formatting import jsonable, table
from tidegate.operations.handlers.tracing.edits import edit_lines
from tidegate.operations.handlers.tracing.total import total_of
from tidegate.operations.result import OperationResult
from tidegate.quality.classification import table_masks
from tidegate.quality.classification.explanations import masked_explanation, masked_movement
from tidegate.quality.classification.patterns import REDACTED
from tidegate.quality.lineage.explain import repeats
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
from tidegate.quality.lineage.totals.kinds import figures_of
from tidegate.storage.context import Context
from tidegate.storage.records import releases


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
    if given.where or given.export or not _has_total(context, given):
        return _one_row(context, given, cell)
    total, lines = total_of(context, given.product, given.column, given.since, given.release)
    # A table of one row needs no --where to pick it.
    if max(total["releases"][place]["rows"] for place in (-1, 0 if given.since else -1)) != 1:
        return OperationResult({"total": total}, lines)
    row = _one_row(context, given, cell)
    return OperationResult(row.value | {"total": total}, chain(lines, [""], row.lines))


def _has_total(context: Context, given: Explain) -> bool:
    """If not, say why, unless the table has only one row."""
    product, column = given.product, given.column
    table = context.project.products[product].table if product in context.project.products else None
    if table is None or column not in table.column_names:
        return False
    is_hidden = table_masks.masker_for(context, product).hides(column)
    if column in figures_of(context, product) and not is_hidden:
        return True
    with context.ledger.read() as tx:
        held = releases.published_at(tx, given.release) if given.release else releases.published(tx)
    if sum(entry.version.row_count for entry in held.get(product, {}).values()) <= 1:
        return False
    why = "is classified, so its total needs --unmasked" if is_hidden else "is no amount, so it has no total"
    key = ", ".join(table.key or table.column_names)
    raise TidegateError(f"{product}.{column} {why}. To explain one row, add --where COLUMN=VALUE for: {key}.")


def _one_row(context: Context, given: Explain, cell: Figure) -> OperationResult:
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
    yield from edit_lines(moved.code, moved.contracts)
    if not (moved.sources or moved.code or moved.contracts):
        yield "No source row, code or contract behind it differs."
    sides = (side for side in (moved.before, moved.after) if side)
    for why in sorted({why for side in sides for source in side.sources for why in source.wider_because}):
        yield f"Some of the rows compared may not bear on the figure, because {why}."


def _change_lines(change: SourceChange) -> Iterator[str]:
    yield from ("", f"{change.feed}: {prose.count(change.rows_new, 'new row')}, {change.rows_gone:,} gone")
    yield from (f"  {repeats.worded(each)}" for each in change.repeats)
    if change.batches_new:
        yield f"  Now from {_batches(change.batches_new)}."
    if change.batches_gone:
        yield f"  No longer from {_batches(change.batches_gone)}."
    yield from (f"  {column} changed in {prose.count(rows, 'row')}." for column, rows in change.changed.items())
    for each in change.sums:
        before, after = (prose.amount(Decimal(value)) for value in (each.before, each.after))
        yield f"  The sum of {each.column} went from {before} to {after}."
    yield from (
        f"  Rows with {s.column} {prose.quoted(s.code)} went from {s.before} to {s.after}." for s in change.codes
    )
