"""What has to be on record before an incident closes, and closing, dismissing and reopening it."""

from dataclasses import asdict, replace

from tidegate.incidents.lifecycle import closing, recording, relapses
from tidegate.next_action import REASON, NextAction
from tidegate.operations.definitions.incidents import (
    CloseIncident,
    DismissIncident,
    RecheckIncidents,
    RecordIrreversible,
    RecordRetry,
    RecordUnknown,
    ReopenIncident,
    ReviewItem,
    SignOff,
)
from tidegate.operations.definitions.recovery import Deliver
from tidegate.operations.execution import Call
from tidegate.operations.follow_up import follow_up
from tidegate.operations.handlers.incidents.summary import about
from tidegate.operations.operation import Effect
from tidegate.operations.result import ExitStatus, OperationResult
from tidegate.storage.context import Context
from tidegate.storage.records.incidents import IncidentState


def retried(call: Call, given: RecordRetry) -> OperationResult:
    return _signed(call.context, given, retried=True, agreed=False)


def sign_off(call: Call, given: SignOff) -> OperationResult:
    return _signed(call.context, given, retried=given.retried, agreed=True)


def _signed(context: Context, given: RecordRetry, *, retried: bool, agreed: bool) -> OperationResult:
    recording.sign_off(context, given.incident, given.consumer, retried=retried, agreed=agreed, reason=given.reason)
    said = " and ".join(["its task was tried again"] * retried + ["its owner agrees"] * agreed)
    return about(context, given.incident, f"On record for {given.consumer}: {said}.")


def irreversible(call: Call, given: RecordIrreversible) -> OperationResult:
    key = recording.irreversible(call.context, given.incident, given.text, given.owner)
    action = NextAction("incident review", given.incident, key, reason=REASON)
    line = f"It is {key}. Before the incident closes, {given.owner} reviews it with: {action}"
    return about(call.context, given.incident, line, item=key)


def unknown(call: Call, given: RecordUnknown) -> OperationResult:
    keys = recording.unknown(call.context, given.incident, given.what, given.owner, given.next_check)
    line = f"On record as unknown: {', '.join(keys)}." if keys else "Every unknown has an owner and a next check."
    return about(call.context, given.incident, line, items=keys)


def review(call: Call, given: ReviewItem) -> OperationResult:
    recording.review(call.context, given.incident, given.item, given.reason)
    return about(call.context, given.incident, f"{given.item} of incident {given.incident} is settled.")


def close(call: Call, given: CloseIncident) -> OperationResult:
    # Deliveries and notices that are still queued would only show as things that are left.
    call.step(Deliver())
    left, lines = closing.close(call.context, given.incident)
    if not left:
        return about(call.context, given.incident, *lines, left=[])
    lines = [f"Incident {given.incident} stays open:", *(f"  {each}" for each in left)]
    result = about(call.context, given.incident, *lines, left=list(map(asdict, left)))
    return replace(result, status=ExitStatus.REFUSED, effect=Effect.NOTIFIES)


def dismiss(call: Call, given: DismissIncident) -> OperationResult:
    return about(call.context, given.incident, *closing.dismiss(call.context, given.incident, given.reason))


def reopen(call: Call, given: ReopenIncident) -> OperationResult:
    closing.reopen(call.context, given.incident, given.reason)
    line = f"Incident {given.incident} is {IncidentState.OPEN}. Next: {NextAction('incident next', given.incident)}"
    return about(call.context, given.incident, line)


def recheck(call: Call, given: RecheckIncidents) -> OperationResult:
    relapses.read_copies(call.context)
    return OperationResult({}, follow_up(call.context) or ["Every closed incident's proof still holds."])
