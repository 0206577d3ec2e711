"""What a role with only some tables, rows or columns may ask for, and what it gets back.

Most operations speak of the whole project. These few are cut down to named fields, so a new field shows to no role.
"""

from collections.abc import Mapping
from typing import Any

from tidegate.alerts.records import get_alert
from tidegate.frontends.console.identity import Denied, Identity
from tidegate.frontends.web.measures.audience import tables_for
from tidegate.operations.definitions.containment import AcknowledgeAlert, Hold, SnoozeAlert
from tidegate.operations.definitions.daily import AskGate, Query, ShowStatus
from tidegate.operations.definitions.incidents import NoteIncident
from tidegate.operations.operation import Input
from tidegate.operations.result import OperationResult
from tidegate.storage.context import Context
from tidegate.storage.records import incidents

ALLOWED = (Query, ShowStatus, AskGate, Hold, AcknowledgeAlert, SnoozeAlert, NoteIncident)
_OF_A_PARTITION = ("partition", "state", "label", "release", "outdated", "held")


def check(identity: Identity, given: Input, context: Context) -> None:
    if type(given) not in ALLOWED:
        raise Denied(
            f"`{given.operation.name}` can show more than the role {identity.role} may read. "
            "Ask a team that sees every table."
        )
    # One answer for a table that is hidden and one that does not exist.
    if (table := _table_of(given, context)) is not None and table not in tables_for(context, identity.role):
        raise Denied(f"The role {identity.role} has no such table. The catalog lists those that it has.")


def _table_of(given: Input, context: Context) -> str | None:
    with context.ledger.read() as tx:
        if isinstance(given, AcknowledgeAlert | SnoozeAlert):
            return get_alert(tx, given.alert).table
        if isinstance(given, NoteIncident):
            return incidents.get(tx, given.incident).subject
    return getattr(given, "product", None)


def cut_down(result: OperationResult, role: str | None, given: Input, context: Context) -> OperationResult:
    if isinstance(given, Query):
        return result
    if isinstance(given, ShowStatus):
        return OperationResult(_status(result.value, tables_for(context, role)), (), result.status)
    if isinstance(given, AskGate):
        return OperationResult(_only(result.value, "open", "product", "release"), (), result.status)
    lines = [
        "It was not carried out in full. Ask a team that sees every table." if result.status else "It is recorded."
    ]
    return OperationResult({"done": not result.status}, lines, result.status)


def _status(value: Mapping[str, Any], listed: list[str]) -> dict[str, object]:
    if "products" not in value:
        return _only(value, "product", *_OF_A_PARTITION)
    products = [
        _only(each, "name", "owner", "label") | {"partitions": [_only(p, *_OF_A_PARTITION) for p in each["partitions"]]}
        for each in value["products"]
        if each["name"] in listed
    ]
    return {"release": value["release"], "products": products}


def _only(value: Mapping[str, object], *names: str) -> dict[str, object]:
    return {name: value[name] for name in names}
