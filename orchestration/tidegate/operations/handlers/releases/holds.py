"""`hold` and `resume`. They stand apart from the rest of containment, so that `hold` loads little."""

from dataclasses import asdict

from tidegate import prose
from tidegate.next_action import REASON, NextAction
from tidegate.operations.definitions.containment import Hold, Resume
from tidegate.operations.execution import Call
from tidegate.operations.result import OperationResult
from tidegate.pipeline.delivery.waiting import wait_for
from tidegate.pipeline.release import holds


def resume_later(subject: str) -> NextAction:
    return NextAction("resume", subject, reason=REASON)


def hold(call: Call, given: Hold) -> OperationResult:
    context, subject = call.context, given.product
    placed = holds.hold(context, subject, given.reason)
    below = context.project.descendants(subject)
    remaining = [target.url or context.home.shown(target.path) for target in wait_for(context, {subject, *below})]
    lines = [
        f"{subject} is on hold{', and with it ' + ', '.join(below) if below else ''}. What is published stays readable."
    ]
    if remaining:
        lines.append(f"A release from before the hold is still on its way to: {', '.join(remaining)}.")
    lines.append(f"To lift it: {resume_later(subject)}")
    return OperationResult({"hold": asdict(placed), "also_stops": below, "deliveries_remaining": remaining}, lines)


def resume(call: Call, given: Resume) -> OperationResult:
    subject = given.product
    lifted, upstream = holds.resume(call.context, subject, given.reason)
    if not lifted:
        lines = [f"{subject} has no hold of its own."]
    elif upstream:
        lines = [f"The hold on {subject} is lifted."]
    else:
        later = "" if subject in call.context.project.copies else " The next run publishes what is waiting."
        lines = [f"{subject} is resumed.{later}"]
    if others := dict.fromkeys(held.subject for held in lifted if held.subject != subject):
        lines.append(f"That also lifts the hold on {prose.some(others)}, from the same rollback.")
    lines += [f"It is still stopped by the hold on {held.subject} ({held.actor}: {held.reason})." for held in upstream]
    return OperationResult({"lifted": list(map(asdict, lifted)), "still_held_by": list(map(asdict, upstream))}, lines)
