"""Listing incidents, and showing one."""

from tidegate import prose
from tidegate.incidents.facts.case import read_case
from tidegate.incidents.lifecycle import report
from tidegate.operations.definitions.incidents import ListIncidents, ShowIncident
from tidegate.operations.execution import Call
from tidegate.operations.formatting import table
from tidegate.operations.result import OperationResult
from tidegate.storage.records import incidents


def list_incidents(call: Call, given: ListIncidents) -> OperationResult:
    context = call.context
    with context.ledger.read() as tx:
        found = incidents.find(tx) if given.all else incidents.still_open(tx)
    listed = [report.listed(context, incident) for incident in found]
    rows = [
        (
            i.id,
            i.state,
            f"SEV{i.severity}",
            i.failure,
            prose.subject(i.subject, prose.span(i.first, i.last)),
            readers,
            i.title,
        )
        for i, (_, readers) in zip(found, listed, strict=True)
    ]
    header = ("id", "state", "level", "class", "where", "readers", "title")
    return OperationResult([facts for facts, _ in listed], table(header, rows) if rows else ["No incident is open."])


def show(call: Call, given: ShowIncident) -> OperationResult:
    context = call.context
    case = read_case(context, given.incident)
    return OperationResult(report.details(context, case), report.lines(context, case))
