"""Recording findings and actions."""

from collections.abc import Collection
from dataclasses import replace
from datetime import date

from sqlalchemy import Connection, select, update

from tidegate import clock
from tidegate.errors import TidegateError, suggest
from tidegate.incidents.facts.case import Case, read_case
from tidegate.incidents.review.proposals import ProposedFinding, proposals
from tidegate.next_action import NextAction
from tidegate.project.settings.incidents import ActionKind, Control, FailureMode
from tidegate.storage.context import Context
from tidegate.storage.ledger.rows import add
from tidegate.storage.ledger.schema.reviews import findings as table
from tidegate.storage.records import findings, incidents, journal
from tidegate.storage.records.findings import ControlFinding


def still_proposed(tx: Connection, context: Context, case: Case) -> list[ProposedFinding]:
    """One that was accepted and then dropped is not proposed again."""
    taken: set[str] = set(tx.scalars(select(table.c.proposal).where(table.c.incident_id == case.incident.id)))
    return [each for each in proposals(tx, context, case) if each.key not in taken]


def keep(
    tx: Connection, incident_id: int, control: Control, mode: FailureMode, text: str, proposal: str | None = None
) -> ControlFinding:
    for known in findings.of_incident(tx, incident_id):
        if (known.control, known.failure_mode, known.text) == (control, mode, text):
            return known
    said = {"control": control, "failure_mode": mode, "text": text, "proposal": proposal}
    return findings.get(tx, add(tx, table, incident_id=incident_id, **said))


def record(context: Context, incident_id: int, control: Control, mode: FailureMode, text: str) -> ControlFinding:
    if not text.strip():
        raise TidegateError("The finding is empty. Say how the control failed.")
    with context.ledger.write() as tx:
        return keep(tx, incidents.get(tx, incident_id).id, control, mode, text.strip())


def accept(context: Context, incident_id: int, keys: Collection[str]) -> list[ControlFinding]:
    """Without keys, accept all that are proposed."""
    case = read_case(context, incident_id)
    with context.ledger.write() as tx:
        known = [each.key for each in proposals(tx, context, case)]
        for key in (key for key in keys if key not in known):
            raise TidegateError(f"{key} is not proposed for incident {incident_id}. {suggest(key, known)}")
        chosen = [each for each in still_proposed(tx, context, case) if not keys or each.key in keys]
        return [keep(tx, incident_id, each.control, each.failure_mode, each.text, each.key) for each in chosen]


def plan_action(context: Context, number: int, action: str, kind: ActionKind, owner: str, due: date) -> ControlFinding:
    """A row has one action, so a further one repeats its finding. The same action again changes its owner or day."""
    action, owner = action.strip(), owner.strip()
    if not action or not owner:
        raise TidegateError("An action needs a text and an owner. Give both.")
    with context.ledger.write() as tx:
        finding = findings.get(tx, number)
        alike = [each for each in findings.of_incident(tx, finding.incident_id) if each.text == finding.text]
        row = next((each for each in alike if each.action == action), None if finding.action else finding)
        if row is None:
            said = {name: getattr(finding, name) for name in ("incident_id", "control", "failure_mode", "text")}
            row = findings.get(tx, add(tx, table, **said))
        if replace(row, action=action, action_kind=kind, action_owner=owner, action_due=due) == row:
            return row
        planned = {"action": action, "action_kind": kind, "action_owner": owner, "action_due": due}
        return _change(tx, context, row, "action planned", f"{action} ({owner}, by {due})", **planned)


def finish_action(context: Context, number: int) -> ControlFinding:
    with context.ledger.write() as tx:
        finding = findings.get(tx, number)
        if not finding.action:
            raise TidegateError(f"Finding {number} has no action. See: {NextAction('finding action', help=True)}")
        return finding if finding.done_at else _change(tx, context, finding, "action done", "", done_at=clock.now())


def drop(context: Context, number: int, reason: str) -> ControlFinding:
    reason = journal.required_reason(reason)
    with context.ledger.write() as tx:
        finding = findings.get(tx, number)
        tx.execute(update(table).where(table.c.id == number).values(dropped_at=clock.now()))
        _note(tx, context, finding, "finding dropped", reason)
        return finding


def _change(
    tx: Connection, context: Context, finding: ControlFinding, what: str, why: str, **values: object
) -> ControlFinding:
    tx.execute(update(table).where(table.c.id == finding.id).values(values))
    _note(tx, context, finding, what, why)
    return findings.get(tx, finding.id)


def _note(tx: Connection, context: Context, finding: ControlFinding, what: str, why: str) -> None:
    subject = incidents.get(tx, finding.incident_id).subject
    journal.note(tx, context, what, subject, reason=f"{finding.id}: {why or finding.action}")
