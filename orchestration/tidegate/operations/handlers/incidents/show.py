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
    rows = []
    for each, (_, readers) in zip(found, listed, strict=True):
        where = prose.subject(each.subject, prose.span(each.first, each.last))
        rows.append((each.id, each.state, f"SEV{each.severity}", each.failure, where, readers, each.title))
    header = ("id", "state", "level", "class", "where", "readers", "title")
    return OperationResult([facts for facts, _ in listed], table(header, rows) if rows else ["No incident is open."])


def show(call: Call, given: ShowIncident) -> OperationResult:
    context = call.context
    case = read_case(context, given.incident)
    return OperationResult(report.details(context, case), report.lines(context, case))
