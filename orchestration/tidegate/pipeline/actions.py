"""What on-call does. The command line and the Dagster jobs both call these, and show what they return."""

import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from tidegate import prose
from tidegate.delivery.delivering import Delivery, drain, wait_for
from tidegate.errors import TidegateError
from tidegate.intake import quarantine, shifts
from tidegate.ledger.context import Context
from tidegate.ledger.records import Batch
from tidegate.pipeline import wording
from tidegate.pipeline.aftermath import follow_up
from tidegate.project.partitions import grain_of
from tidegate.publishing import holds, rollback, waivers
from tidegate.service import watching


@dataclass(frozen=True)
class Done:
    facts: dict[str, object]
    lines: list[str]
    deliveries: Sequence[Delivery] = ()


def _delivered(context: Context, facts: dict[str, object], *lines: str) -> Done:
    deliveries = drain(context)
    told = {"deliveries": [asdict(delivery) for delivery in deliveries]}
    return Done(facts | told, [*lines, *wording.delivery_lines(deliveries), *follow_up(context)], deliveries)


def deliver(context: Context) -> Done:
    return _delivered(context, {}, "Checked the warehouse and the managed copies.")


def hold(context: Context, subject: str, reason: str) -> Done:
    """Unlike the other actions it delivers nothing itself: it has to return at once."""
    placed = holds.hold(context, subject, reason)
    below = context.project.descendants(subject)
    remaining = [context.home.shown(target.path) for target in wait_for(context, {subject, *below})]
    lines = [
        f"{subject} is on hold{', and with it ' + ', '.join(below) if below else ''}. What is published stays readable."
    ]
    if remaining:
        lines.append(f"A release from before the hold is still on its way to: {', '.join(remaining)}.")
    lines.append(f"To lift it: tidegate resume {shlex.quote(subject)} --reason REASON")
    return Done({"hold": asdict(placed), "also_stops": below, "deliveries_remaining": remaining}, lines)


def resume(context: Context, subject: str, reason: str) -> Done:
    lifted, upstream = holds.resume(context, subject, reason)
    lines = [
        f"{subject} is resumed. The next run publishes what is waiting."
        if lifted
        else f"{subject} has no hold of its own."
    ]
    lines += [f"It is still stopped by the hold on {held.subject} ({held.actor}: {held.reason})." for held in upstream]
    facts: dict[str, object] = {"lifted": list(map(asdict, lifted)), "still_held_by": list(map(asdict, upstream))}
    return _delivered(context, facts, *lines)


def add_to_quarantine(context: Context, batch_ids: list[int], reason: str) -> Done:
    suspect = list(quarantine.add(context, batch_ids, reason))
    return _delivered(
        context,
        {"batches": batch_ids, "suspect": [{"product": name, "partition": key or None} for name, key in suspect]},
        f"Marked as bad: batch {', '.join(map(str, batch_ids))}.",
        f"Now labelled suspect: {'; '.join(wording.by_table(suspect))}." if suspect else "No label changed.",
        "Land a corrected file. To take published rows back meanwhile, see: tidegate rollback --help",
    )


def _named(batch: Batch) -> str:
    return f"Batch {batch.id} ({prose.subject(batch.feed, batch.partition)})"


def release_batch(context: Context, batch_id: int, reason: str, without_failing_rows: bool = False) -> Done:
    release = quarantine.release_without_failing_rows if without_failing_rows else quarantine.release
    batch = release(context, batch_id, reason)
    without = f" without {prose.count(batch.rejected_count, 'row')}" if batch.rejected_count else ""
    label = ", as provisional" if batch.caveat else ""
    line = f"{_named(batch)} is accepted{without}. The next run publishes it{label}."
    return _delivered(context, {"batch": batch.id, "state": batch.state}, line)


def reject_batch(context: Context, batch_id: int, reason: str) -> Done:
    batch = quarantine.reject(context, batch_id, reason)
    line = f"{_named(batch)} is rejected. Its bytes are kept."
    return _delivered(context, {"batch": batch.id, "state": batch.state}, line)


def accept_shift(context: Context, table: str, partition: str, rule: str | None, reason: str) -> Done:
    if grain_of(partition) is not context.project.table(table).grain:
        raise TidegateError(f"{partition} is no partition of {table}. Name the first one at the new level.")
    rules = shifts.accept_shift(context, table, partition, rule, reason)
    line = f"The baseline of {' and '.join(rules)} starts again at {table} {partition}."
    return _delivered(context, {"rules": rules}, line, "The next run judges what it stopped from there on again.")


def skip(context: Context, table: str, first: str, last: str | None, reason: str) -> Done:
    partitions = watching.skip(context, table, context.project.calendar.between(first, last or first), reason)
    line = f"Nothing is expected of {table} {wording.spans(partitions)}: no wait, no missed deadline, no baseline."
    return _delivered(context, {"table": table, "partitions": partitions}, line)


def waive(context: Context, product: str, rule: str, first: str | None, last: str | None, reason: str) -> Done:
    granted = waivers.waive(context, product, rule, context.project.calendar.between(first, last), reason)
    return _delivered(
        context,
        {"waiver": granted.id, "product": product, "rule": rule, "partitions": granted.partitions},
        f"Waiver {granted.id} lets {prose.subject(product, wording.spans(granted.partitions))} past {rule}.",
        "It covers only the data that failed. The next run or backfill publishes that, as provisional.",
    )


def roll_back(context: Context, previewed: rollback.Rollback, reason: str) -> Done:
    release = rollback.carry_out(context, previewed, reason)
    return _delivered(
        context,
        {"release": release.id},
        f"Release {release.id} rolled {previewed.product} back, and held it so that no run undoes this.",
        f"Once the cause is corrected: tidegate resume {shlex.quote(previewed.product)} --reason REASON",
    )
