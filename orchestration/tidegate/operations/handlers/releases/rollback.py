"""`rollback`: the releases to choose from, what going back would change, and doing it."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import groupby
from typing import Any

from tidegate import prose
from tidegate.errors import Refusal
from tidegate.grouping import grouped
from tidegate.next_action import REASON, NextAction, Placeholder
from tidegate.operations.definitions.containment import RollBack
from tidegate.operations.execution import Call
from tidegate.operations.formatting import table
from tidegate.operations.handlers.releases.figures import figure_cells
from tidegate.operations.result import ExitStatus, OperationResult
from tidegate.operations.runs import restatement_wording
from tidegate.operations.runs.wording import spans
from tidegate.pipeline.release import rollback
from tidegate.pipeline.release.candidates import Candidates, candidates_for
from tidegate.pipeline.release.rollback import Rollback
from tidegate.quality.lineage.totals.names import Measure
from tidegate.storage.records import revisions
from tidegate.storage.records.journal import required_reason


def roll_back(call: Call, given: RollBack) -> OperationResult:
    context, product = call.context, given.product
    offered = candidates_for(context, product, given.before, given.figure)
    facts, lines = _choice_facts(offered), list(_choice_lines(offered))
    try:
        previewed = rollback.preview(context, product, _target(given, offered), alone=given.alone)
    except Refusal as refusal:
        if given.preview and offered.earlier and given.to_release is None:
            return OperationResult(facts, [*lines, str(refusal)], ExitStatus.REFUSED, is_preview=True)
        raise Refusal("\n".join([*lines, str(refusal)])) from None
    facts, lines = facts | _facts(previewed), [*lines, *_lines(previewed)]
    if given.preview:
        return OperationResult(facts, lines, is_preview=True)
    required_reason(given.reason)
    if call.caller.confirm and not given.yes:
        if not call.caller.confirm("\n".join([*lines, "Roll back?"])):
            return OperationResult(facts, [], is_preview=True)
        lines = []
    release = rollback.carry_out(context, previewed, given.reason)
    with context.ledger.read() as tx:
        revised = [each for each in revisions.find(tx) if each.release == release.id]
    rolled, held = prose.some([product, *previewed.also]), "them" if previewed.also else "it"
    lines += [
        f"Release {release.id} rolled {rolled} back, and held {held} so that no run undoes this.",
        "What it serves is labelled stale for as long as that hold stands.",
        *map(restatement_wording.revision_line, revised),
        f"Once the cause is corrected: {NextAction('resume', product, reason=REASON)}",
    ]
    return OperationResult(facts | {"release": release.id}, lines)


def _target(given: RollBack, offered: Candidates) -> int | None:
    """Where none is good it is the one just before, unless that lacks rows."""
    if (chosen := offered.proposed if given.to_release is None else given.to_release) is not None:
        return chosen
    earlier = [each for each in offered.earlier if not given.before or each.figures.release < given.before]
    if earlier and earlier[0].is_short:
        name = NextAction("rollback", given.product, to=Placeholder("RELEASE"), reason=REASON)
        away = NextAction("withdraw", given.product, reason=REASON)
        raise Refusal(f"Name one all the same with `{name}`, or take the rows away with `{away}`.")
    return given.before - 1 if given.before else None


def _choice_facts(offered: Candidates) -> dict[str, Any]:
    return {
        "product": offered.product,
        "column": offered.column,
        "measure": offered.measure,
        "now": asdict(offered.now),
        "candidates": [asdict(e.figures) | {"objection": e.objection, "refused": e.refused} for e in offered.earlier],
        "proposed": offered.proposed,
        "to_release": None,
        "changes": [],
        "also": [],
        "left": [],
        "batches": [],
        "release": None,
    }


def _choice_lines(offered: Candidates) -> Iterator[str]:
    if not offered.earlier:
        return
    figure = f"mean {offered.column}" if offered.measure is Measure.MEAN else offered.column or ""
    notes = {offered.now.release: "now", offered.proposed: "proposed"}
    rows: list[list[object]] = [
        ["release", "made", "rows", figure, "against now", "labels", ""],
        *([*figure_cells(e), notes.get(e.release, "")] for e in (offered.now, *(c.figures for c in offered.earlier))),
    ]
    header, *cells = (row if offered.column else [*row[:3], *row[5:]] for row in rows)
    yield f"The releases of {offered.product}:"
    yield from table(list(map(str, header)), cells, "  ")
    for each in offered.earlier:
        if each.figures.release > (offered.proposed or 0):
            yield f"Release {each.figures.release} is not proposed, because {prose.ended(each.objection)}"
    if offered.proposed is None:
        yield "None of these is good."


def _facts(previewed: Rollback) -> dict[str, Any]:
    changes = [
        {
            "product": each.product,
            "partition": each.partition or None,
            "rows_before": each.now and each.now.row_count,
            "rows_after": each.then and each.then.row_count,
        }
        for each in previewed.reversals
        if each.changes_rows
    ]
    left = [{"product": name, "why": why} for name, why in previewed.left]
    blamed = [{"id": batch.id, "feed": batch.feed} for batch in previewed.causes.batches if previewed.also]
    return {
        "to_release": previewed.to_release,
        "changes": changes,
        "also": previewed.also,
        "left": left,
        "batches": blamed,
    }


def _lines(previewed: Rollback) -> Iterator[str]:
    target = f"as it was in release {previewed.to_release}" if previewed.to_release else "to before its first release"
    yield f"Rolling {previewed.product} back {target} changes:"
    changing = (each for each in previewed.reversals if each.changes_rows)
    for (product, stays), group in groupby(changing, lambda each: (each.product, each.then is not None)):
        reversals = list(group)
        now = prose.count(sum(each.now.row_count for each in reversals if each.now), "row")
        then = prose.count(sum(each.then.row_count for each in reversals if each.then), "earlier row")
        subject = prose.subject(product, spans(each.partition for each in reversals))
        yield f"  {subject}: {now} {f'replaced by {then}' if stays else 'taken away'}"
    if previewed.also:
        causes = previewed.causes
        landed = (f"batch {batch.id} of {batch.feed}" for batch in causes.batches)
        edited = sorted(f"the change to {each[0]}" for each in causes.blamed if isinstance(each, tuple))
        named = prose.some([*landed, *edited], 3)
        yield f"It takes {prose.some(previewed.also)} along, because of the same cause: {named}."
    for why, names in grouped(previewed.left, lambda each: each[1]).items():
        other = NextAction("rollback", names[0][0], plan=True)
        staying = prose.some(name for name, _ in names)
        yield f"The same new input is in {staying}, which will not go back: {why}. See: {other}"
