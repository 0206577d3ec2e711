"""Seeing and answering what monitors found."""

from tidegate import prose
from tidegate.next_action import NextAction
from tidegate.operations.definitions.monitors import ExpectedOnce, ListMonitorFindings, NewNormal, RealFault
from tidegate.operations.execution import Call
from tidegate.operations.formatting import table
from tidegate.operations.handlers.views import result_view
from tidegate.operations.result import OperationResult
from tidegate.pipeline.intake import monitor_answers
from tidegate.pipeline.intake.monitor_answers import Found
from tidegate.pipeline.intake.quarantine import corrections
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Batch
from tidegate.storage.records.answers import Answer


def _view(context: Context, name: str, found: Found) -> dict[str, object]:
    where = {"table": name, "partition": found.load.partition or None, "effect": found.effect}
    return where | result_view(found.shown(context, name))


def list_findings(call: Call, given: ListMonitorFindings) -> OperationResult:
    context = call.context
    names = [context.project.table(given.table).name] if given.table else context.project.tables
    with context.ledger.read() as tx:
        found = [(name, each) for name in names for each in monitor_answers.read_findings(tx, context, name)]
    views = [_view(context, name, each) for name, each in found]
    header = ("table", "partition", "effect", "message")
    lines = (
        table(header, ([view[name] for name in header] for view in views)) if views else ["Monitors have no finding."]
    )
    return OperationResult(views, lines)


def _answer(call: Call, given: ExpectedOnce, answer: Answer, meaning: str) -> OperationResult:
    context = call.context
    answered = monitor_answers.answer(context, given.table, given.partition, answer, given.reason)
    partition = answered[0].load.partition if answered else given.partition or ""
    lines = [f"Answered for {prose.subject(given.table, partition)}: {answer}. {meaning}"]
    if answer is Answer.FAULT:
        correct = corrections(context, given.table)
        lines.append(f"{correct}. Then run again. For what is now suspect, see: {NextAction('status')}")
    elif held := [each.load for each in answered if isinstance(each.load, Batch) and not each.went_through]:
        lines.append(f"Another rule still keeps it in quarantine. See: {NextAction('quarantine show', held[0].id)}")
    else:
        lines.append(f"To publish what was waiting for it: {NextAction('run')}")
    return OperationResult({"table": given.table, "partition": partition or None, "answer": answer}, lines)


def expected_once(call: Call, given: ExpectedOnce) -> OperationResult:
    return _answer(call, given, Answer.ONCE, "Later loads are not expected to look like it.")


def new_normal(call: Call, given: NewNormal) -> OperationResult:
    return _answer(call, given, Answer.NORMAL, "Later loads are expected to look like it.")


def real_fault(call: Call, given: RealFault) -> OperationResult:
    return _answer(call, given, Answer.FAULT, "Monitors learn nothing from it.")
