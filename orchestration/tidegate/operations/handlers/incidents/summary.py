"""The result of an operation on an incident's record."""

from tidegate.incidents.lifecycle import report
from tidegate.operations.result import OperationResult
from tidegate.storage.context import Context
from tidegate.storage.records import incidents


def about(context: Context, number: int, *lines: str, **facts: object) -> OperationResult:
    """Its value has the incident's summary as it stands once the notices are out."""

    def summary() -> dict[str, object]:
        with context.ledger.read() as tx:
            return report.summary(incidents.get(tx, number))

    return OperationResult(facts, lines, afterwards=summary)
