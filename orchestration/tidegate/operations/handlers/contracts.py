"""Contract versions, and what their owners did."""

from dataclasses import asdict

from tidegate.errors import TidegateError
from tidegate.operations.definitions.setup import AnnounceContract, ApproveContract, ListContracts
from tidegate.operations.execution import Call
from tidegate.operations.formatting import table
from tidegate.operations.result import OperationResult
from tidegate.storage.context import Context
from tidegate.storage.ledger import contract_versions, schema
from tidegate.storage.records import journal
from tidegate.storage.records.published_contracts import APPROVED

_ANNOUNCED = "announced version "


def list_contracts(call: Call, given: ListContracts) -> OperationResult:
    context, kind = call.context, schema.events.c.kind
    only = context.project.table(given.table).name if given.table else None
    with context.ledger.read() as tx:
        found = [each for each in contract_versions.registered(tx) if only in (None, each.subject)]
        events = journal.events(tx, kind.startswith(_ANNOUNCED) | kind.startswith(APPROVED))
    first = {(event.subject, event.kind): event for event in reversed(events)}
    views = []
    for each in found:
        announced, approved = (first.get((each.subject, verb + each.version)) for verb in (_ANNOUNCED, APPROVED))
        facts = {
            "announced_ahead": bool(announced and announced.at <= each.registered_at),
            "approved_by": approved and approved.actor,
        }
        views.append({key: value for key, value in asdict(each).items() if key not in ("digest", "project")} | facts)
    rows = []
    for view in views:
        since, ahead = f"{view['registered_at']:%Y-%m-%d %H:%M}", "yes" if view["announced_ahead"] else "no"
        rows.append((view["subject"], view["version"], since, view["owner"], ahead, view["approved_by"]))
    duties = f"A feed's owner {', '.join(contract_versions.FEED_OWNER_DUTIES)}."
    return OperationResult(
        views, [*table(("table", "version", "since (UTC)", "owner", "announced ahead", "approved by"), rows), duties]
    )


def announce(call: Call, given: AnnounceContract) -> OperationResult:
    return _for_the_owner(call.context, given.table, _ANNOUNCED + given.version, given.reason)


def approve(call: Call, given: ApproveContract) -> OperationResult:
    return _for_the_owner(call.context, given.table, APPROVED + given.version, given.reason)


def _for_the_owner(context: Context, name: str, kind: str, reason: str) -> OperationResult:
    reason, events = journal.required_reason(reason), schema.events.c
    if not (owner := context.project.table(name).owner):
        raise TidegateError(f"{name} has no owner to do that. Add `team: {{name: TEAM}}` to its contract.")
    with context.ledger.write() as tx:
        if not journal.events(tx, events.subject == name, events.kind == kind, events.reason == reason):
            journal.note(tx, context, kind, name, reason=reason)
    return OperationResult(
        {"table": name, "owner": owner, "actor": context.actor}, [f"{context.actor} {kind} of {name}, for {owner}."]
    )
