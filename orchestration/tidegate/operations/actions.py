"""What on-call does. The command line and the Dagster jobs both call these, and show what they return."""

import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from tidegate import prose
from tidegate.errors import TidegateError
from tidegate.operations.runs import restatement_wording, wording
from tidegate.pipeline.delivery import resend, resend_decisions
from tidegate.pipeline.delivery.deliver import Delivery, drain, out_of_reach, wait_for
from tidegate.pipeline.gate import version_policies
from tidegate.pipeline.intake import drift_shifts, quarantine
from tidegate.pipeline.labels import suspicions
from tidegate.pipeline.release import early_partitions, holds, restate, rollback, waivers, withdrawal
from tidegate.pipeline.service_levels import misses
from tidegate.project.partitions import grain_of
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Batch
from tidegate.storage.records import revisions
from tidegate.storage.records.releases import PartitionId


@dataclass(frozen=True)
class OperationResult:
    facts: dict[str, object]
    lines: list[str]
    deliveries: Sequence[Delivery] = ()


def _delivered(context: Context, facts: dict[str, object], *lines: str) -> OperationResult:
    # Slow to import, and `hold` has to be quick.
    from tidegate.operations.follow_up import follow_up

    deliveries = drain(context)
    told = {"deliveries": [asdict(delivery) for delivery in deliveries]}
    with context.ledger.read() as tx:
        pending = list(restatement_wording.pending_lines(resend_decisions.pending(tx, context.project.copies)))
    return OperationResult(
        facts | told, [*lines, *wording.delivery_lines(deliveries), *pending, *follow_up(context)], deliveries
    )


def deliver(context: Context) -> OperationResult:
    unverified = out_of_reach(context)
    checked = f"Checked the warehouse and the managed copies{' within reach' if unverified else ''}."
    return _delivered(context, {}, checked, *unverified)


def hold(context: Context, subject: str, reason: str) -> OperationResult:
    """Unlike the other actions it delivers nothing itself: it has to return at once."""
    placed = holds.hold(context, subject, reason)
    below = context.project.descendants(subject)
    remaining = [target.url or context.home.shown(target.path) for target in wait_for(context, {subject, *below})]
    lines = [
        f"{subject} is on hold{', and with it ' + ', '.join(below) if below else ''}. What is published stays readable."
    ]
    if remaining:
        lines.append(f"A release from before the hold is still on its way to: {', '.join(remaining)}.")
    lines.append(f"To lift it: tidegate resume {shlex.quote(subject)} --reason REASON")
    return OperationResult({"hold": asdict(placed), "also_stops": below, "deliveries_remaining": remaining}, lines)


def resume(context: Context, subject: str, reason: str) -> OperationResult:
    lifted, upstream = holds.resume(context, subject, reason)
    if not lifted:
        lines = [f"{subject} has no hold of its own."]
    elif upstream:
        lines = [f"The hold on {subject} is lifted."]
    else:
        later = "" if subject in context.project.copies else " The next run publishes what is waiting."
        lines = [f"{subject} is resumed.{later}"]
    lines += [f"It is still stopped by the hold on {held.subject} ({held.actor}: {held.reason})." for held in upstream]
    facts: dict[str, object] = {"lifted": list(map(asdict, lifted)), "still_held_by": list(map(asdict, upstream))}
    return _delivered(context, facts, *lines)


def add_to_quarantine(context: Context, batch_ids: list[int], reason: str) -> OperationResult:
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


def release_batch(context: Context, batch_id: int, reason: str, without_failing_rows: bool = False) -> OperationResult:
    release = quarantine.release_without_failing_rows if without_failing_rows else quarantine.release
    batch = release(context, batch_id, reason)
    without = f" without {prose.count(batch.rejected_count, 'row')}" if batch.rejected_count else ""
    label = ", as provisional" if batch.caveat else ""
    line = f"{_named(batch)} is accepted{without}. The next run publishes it{label}."
    return _delivered(context, {"batch": batch.id, "state": batch.state}, line)


def reject_batch(context: Context, batch_id: int, reason: str) -> OperationResult:
    batch = quarantine.reject(context, batch_id, reason)
    line = f"{_named(batch)} is rejected. Its bytes are kept."
    if gone := early_partitions.take_back(context, batch, reason):
        line += f" Took back what it gave ahead of time: {'; '.join(wording.by_table(gone))}."
    return _delivered(context, {"batch": batch.id, "state": batch.state}, line)


def accept_shift(context: Context, table: str, partition: str, rule: str | None, reason: str) -> OperationResult:
    if grain_of(partition) is not context.project.table(table).grain:
        raise TidegateError(f"{partition} is no partition of {table}. Name the first one at the new level.")
    rules = drift_shifts.accept_shift(context, table, partition, rule, reason)
    line = f"The baseline of {' and '.join(rules)} starts again at {table} {partition}."
    return _delivered(context, {"rules": rules}, line, "The next run judges what it stopped from there on again.")


def skip(context: Context, table: str, first: str, last: str | None, reason: str) -> OperationResult:
    partitions = misses.skip(context, table, context.project.calendar.between(first, last or first), reason)
    line = f"Nothing is expected of {table} {wording.spans(partitions)}: no wait, no missed deadline, no baseline."
    return _delivered(context, {"table": table, "partitions": partitions}, line)


def waive(
    context: Context, product: str, rule: str, first: str | None, last: str | None, reason: str
) -> OperationResult:
    granted = waivers.waive(context, product, rule, context.project.calendar.between(first, last), reason)
    return _delivered(
        context,
        {"waiver": granted.id, "product": product, "rule": rule, "partitions": granted.partitions},
        f"Waiver {granted.id} lets {prose.subject(product, wording.spans(granted.partitions))} past {rule}.",
        "It covers only the data that failed. The next run or backfill publishes that, as provisional.",
    )


def roll_back(context: Context, previewed: rollback.Rollback, reason: str) -> OperationResult:
    release = rollback.carry_out(context, previewed, reason)
    with context.ledger.read() as tx:
        revised = [each for each in revisions.find(tx) if each.release == release.id]
    return _delivered(
        context,
        {"release": release.id},
        f"Release {release.id} rolled {previewed.product} back, and held it so that no run undoes this.",
        "What it serves is labelled stale for as long as that hold stands.",
        *map(restatement_wording.revision_line, revised),
        f"Once the cause is corrected: tidegate resume {shlex.quote(previewed.product)} --reason REASON",
    )


def serve_earlier(context: Context, product: str, to_release: int | None, reason: str) -> OperationResult:
    """Preview and roll back in one step. It is refused if that release is suspect too, or too old."""
    previewed = rollback.preview(context, product, to_release)
    done = roll_back(context, previewed, reason)
    return OperationResult(done.facts, [*wording.rollback_lines(previewed), *done.lines], done.deliveries)


def slot_views(slots: Sequence[PartitionId]) -> list[dict[str, str | None]]:
    return [{"product": product, "partition": partition or None} for product, partition in slots]


def preview_withdrawal(context: Context, product: str, first: str | None, last: str | None) -> OperationResult:
    slots = withdrawal.preview(context, product, context.project.calendar.between(first, last))
    line = f"Would take away {'; '.join(wording.by_table(slots))}." if slots else "All of it is withdrawn already."
    return OperationResult(
        {"release": None, "hold": None, "withdrawn": slot_views(slots)}, [line, "Nothing was changed."]
    )


def withdraw(context: Context, product: str, first: str | None, last: str | None, reason: str) -> OperationResult:
    made = withdrawal.withdraw(context, product, context.project.calendar.between(first, last), reason)
    if made is None:
        return _delivered(context, {"release": None, "hold": None, "withdrawn": []}, "All of it is withdrawn already.")
    release, placed, slots = made
    return _delivered(
        context,
        {"release": release.id, "hold": asdict(placed), "withdrawn": slot_views(slots)},
        f"Release {release.id} took away {'; '.join(wording.by_table(slots))}. Readers see the label withdrawn.",
        f"{product} is on hold, so that no run undoes this. "
        f"Once the cause is corrected: tidegate resume {shlex.quote(product)} --reason REASON",
    )


def suspect(
    context: Context, product: str, first: str | None, last: str | None, reason: str, incident: int | None = None
) -> OperationResult:
    slots = suspicions.mark(context, product, context.project.calendar.between(first, last), reason, incident)
    return _delivered(
        context,
        {"suspect": slot_views(slots)},
        f"Labelled suspect, and still readable: {'; '.join(wording.by_table(slots))}.",
        "That lasts until other rows replace these, an incident's restatement confirms them, or it is lifted.",
    )


def lift_suspicion(context: Context, product: str, first: str | None, last: str | None, reason: str) -> OperationResult:
    cleared, changed = suspicions.lift(context, product, context.project.calendar.between(first, last), reason)
    lines = [
        f"{prose.subject(product, wording.spans(cleared))} is no longer in doubt."
        if cleared
        else f"Nobody has labelled {product} suspect in that range. For the cause of a label, see: tidegate status"
    ]
    for label in dict.fromkeys(changed.values()):
        lines.append(f"Now labelled {label}: {'; '.join(wording.by_table(s for s in changed if changed[s] is label))}.")
    return _delivered(context, {"lifted": slot_views([(product, key) for key in cleared])}, *lines)


def lock(context: Context, product: str, through: str, reason: str = "") -> OperationResult:
    last = version_policies.lock(context, product, through, reason)
    line = f"{product} is locked through {last}. That period changes only by a backfill, as a numbered revision."
    return _delivered(context, {"product": product, "through": last}, line)


def discard(context: Context, product: str | None, incident: int | None, reason: str) -> OperationResult:
    dropped = restate.discard(context, product, incident, reason)
    lines = [f"Restatement {restate.named(each)} is discarded. Runs can publish there again." for each in dropped]
    return _delivered(context, {"discarded": [each.id for each in dropped]}, *lines)


def decide_resend(context: Context, copy: str, send: bool, reason: str) -> OperationResult:
    decided = resend.decide(context, copy, send, reason)
    subject = prose.subject(context.project.copies[copy].product, wording.spans(each.partition for each in decided))
    line = f"{copy} {'gets the change to' if send else 'keeps the rows that it has of'} {subject}."
    return _delivered(context, {"decisions": list(map(asdict, decided))}, line)
