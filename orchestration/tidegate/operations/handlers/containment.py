"""Withdrawals, the label suspect, and waivers."""

from dataclasses import asdict

from tidegate import prose
from tidegate.errors import TidegateError
from tidegate.next_action import NextAction
from tidegate.operations.definitions.containment import Suspect, Waive, Withdraw
from tidegate.operations.execution import Call
from tidegate.operations.handlers.releases.holds import resume_later
from tidegate.operations.handlers.views import partition_views
from tidegate.operations.result import OperationResult
from tidegate.operations.runs import wording
from tidegate.pipeline.labels import suspicions
from tidegate.pipeline.release import waivers, withdrawal


def withdraw(call: Call, given: Withdraw) -> OperationResult:
    context, product, nothing = call.context, given.product, "All of it is withdrawn already."
    period = context.project.calendar.between(given.first, given.last)
    if given.preview:
        partition_ids = withdrawal.preview(context, product, period)
        line = f"Would take away {'; '.join(wording.by_table(partition_ids))}." if partition_ids else nothing
        return OperationResult(
            {"release": None, "hold": None, "withdrawn": partition_views(partition_ids)}, [line], is_preview=True
        )
    if (made := withdrawal.withdraw(context, product, period, given.reason)) is None:
        return OperationResult({"release": None, "hold": None, "withdrawn": []}, [nothing])
    release, placed, partition_ids = made
    lines = [
        f"Release {release.id} took away {'; '.join(wording.by_table(partition_ids))}. "
        "Readers see the label withdrawn.",
        f"{product} is on hold, so that no run undoes this. Once the cause is corrected: {resume_later(product)}",
    ]
    return OperationResult(
        {"release": release.id, "hold": asdict(placed), "withdrawn": partition_views(partition_ids)}, lines
    )


def suspect(call: Call, given: Suspect) -> OperationResult:
    if given.lift and given.incident is not None:
        raise TidegateError("--lift clears the range whichever incident doubted it. Leave out --incident.")
    context, product = call.context, given.product
    period = context.project.calendar.between(given.first, given.last)
    if not given.lift:
        partition_ids = suspicions.mark(context, product, period, given.reason, given.incident)
        lines = [
            f"Labelled suspect, and still readable: {'; '.join(wording.by_table(partition_ids))}.",
            "That lasts until other rows replace these, an incident's restatement confirms them, or it is lifted.",
        ]
        return OperationResult({"suspect": partition_views(partition_ids)}, lines)
    cleared, changed = suspicions.lift(context, product, period, given.reason)
    lines = [
        f"{prose.subject(product, wording.spans(cleared))} is no longer in doubt."
        if cleared
        else f"Nobody has labelled {product} suspect in that range. "
        f"For the cause of a label, see: {NextAction('status')}"
    ]
    for label in dict.fromkeys(changed.values()):
        lines.append(f"Now labelled {label}: {'; '.join(wording.by_table(s for s in changed if changed[s] is label))}.")
    return OperationResult({"lifted": partition_views((product, key) for key in cleared)}, lines)


def waive(call: Call, given: Waive) -> OperationResult:
    product, rule, period = given.product, given.rule, call.context.project.calendar.between(given.first, given.last)
    granted = waivers.waive(call.context, product, rule, period, given.reason)
    lines = [
        f"Waiver {granted.id} lets {prose.subject(product, wording.spans(granted.partitions))} past {rule}.",
        "It covers only the data that failed. The next run or backfill publishes that, as provisional.",
    ]
    return OperationResult(
        {"waiver": granted.id, "product": product, "rule": rule, "partitions": granted.partitions}, lines
    )
