"""Writing copies, deciding what they get, and verifying them."""

from dataclasses import asdict

from tidegate import prose
from tidegate.errors import TidegateError, suggest
from tidegate.operations.definitions.recovery import Deliver, Resend
from tidegate.operations.execution import Call
from tidegate.operations.formatting import table
from tidegate.operations.operation import Effect
from tidegate.operations.result import OperationResult
from tidegate.operations.runs import wording
from tidegate.operations.runs.restatement_wording import pending_lines
from tidegate.pipeline.delivery import resend_decisions
from tidegate.pipeline.delivery.deliver import drain, out_of_reach
from tidegate.pipeline.delivery.resend import decide
from tidegate.pipeline.delivery.targets import targets_of
from tidegate.pipeline.verify.verification import verify_copies


def deliver(call: Call, given: Deliver) -> OperationResult:
    context = call.context
    known = [target.name for target in targets_of(context)]
    for name in (name for name in given.again if name not in known):
        raise TidegateError(f"{name} is no copy that Tidegate writes. {suggest(name, known)}")
    made, notes = drain(context, given.again, may_wait=True), out_of_reach(context)
    # A gap that was found in it stands, and would raise its alert, until the copy is read again.
    if mended := [name for name in given.again if name in context.project.copies]:
        verify_copies(context, mended)
    lines = list(wording.delivery_lines(made)) or ["No delivery was due."]
    return OperationResult({"deliveries": list(map(asdict, made)), "notes": notes}, [*lines, *notes], deliveries=made)


def resend(call: Call, given: Resend) -> OperationResult:
    context, copy, copies = call.context, given.copy_name, call.context.project.copies
    if copy is not None and given.send is not None:
        decided = decide(context, copy, given.send, given.reason)
        subject = prose.subject(copies[copy].product, wording.spans(each.partition for each in decided))
        line = f"{copy} {'gets the change to' if given.send else 'keeps the rows that it has of'} {subject}."
        return OperationResult({"decisions": list(map(asdict, decided))}, [line], effect=Effect.DELIVERS)
    if given.send is not None or given.reason:
        raise TidegateError("To decide, name the copy, and give --send or --keep with a --reason.")
    if copy is not None and copy not in copies:
        raise TidegateError(f"{copy} is no copy. {suggest(copy, copies)}")
    with context.ledger.read() as tx:
        found = resend_decisions.of_copies(tx, [copy] if copy else copies)
        pending = resend_decisions.pending(tx, [copy] if copy else copies)
    rows = [(each.copy, each.partition, each.rows, each.choice, each.actor, each.reason) for each in found]
    lines = table(("copy", "partition", "rows", "decision", "by", "why"), rows) if rows else ["There is no decision."]
    return OperationResult({"decisions": list(map(asdict, found))}, [*lines, *pending_lines(pending)])
