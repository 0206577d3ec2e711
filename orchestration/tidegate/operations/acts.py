"""What on-call does with an incident's record. The command line and the Dagster jobs both call these."""

from dataclasses import asdict, replace
from datetime import date

from tidegate.incidents.consumers import copy_wording
from tidegate.incidents.facts.case import read_case
from tidegate.incidents.lifecycle import closing, opening, recording, report
from tidegate.incidents.playbooks.definition import PlaybookAction
from tidegate.incidents.playbooks.effects import Effects
from tidegate.incidents.review import blame
from tidegate.operations.actions import OperationResult, deliver
from tidegate.operations.follow_up import follow_up
from tidegate.operations.playbook_runs import containment
from tidegate.operations.runs import wording
from tidegate.pipeline.delivery.deliver import drain
from tidegate.project.settings.incidents import Containment, IncidentRole
from tidegate.storage.context import Context
from tidegate.storage.records import incidents
from tidegate.storage.records.incidents import EntryKind, IncidentState


def _told(context: Context, number: int, *lines: str, **facts: object) -> OperationResult:
    later = follow_up(context)
    with context.ledger.read() as tx:
        return OperationResult(report.summary(incidents.get(tx, number)) | facts, [*lines, *later])


def _delivered(context: Context, number: int, *lines: str, **facts: object) -> OperationResult:
    """For what changes labels or lifts holds, which the warehouse and the copies have to follow."""
    made = drain(context)
    told = _told(context, number, *lines, *wording.delivery_lines(made), **facts, deliveries=list(map(asdict, made)))
    return replace(told, deliveries=made)


def _recorded(context: Context, number: int, *lines: str, **facts: object) -> OperationResult:
    """A copy that cannot be written is named, and does not make it look as if nothing had been recorded."""
    return replace(_delivered(context, number, *lines, **facts), deliveries=())


def open_incident(context: Context, declared: opening.Declaration) -> OperationResult:
    opened = opening.declare(context, declared)
    case = read_case(context, opened.id)
    readers = ", ".join(f"{reader.name} ({reader.owner or 'no known owner'})" for reader in case.reach.readers)
    holds = ", ".join(dict.fromkeys(hold.subject for hold in case.adopted))
    lines = [
        report.headline(case.incident),
        "It was open already, and this is added to it." if opened.repeat else "Its evidence is pinned.",
        f"Known consumers that it reached: {readers or 'none'}.",
        f"It adopts the hold on {holds}, which takes no rows away." if holds else "Opening it has contained nothing.",
        f"Next: tidegate incident next {opened.id}",
    ]
    return _recorded(context, opened.id, *lines, repeat=opened.repeat)


def widen(context: Context, number: int, suspect: opening.BadData, reason: str) -> OperationResult:
    opening.widen(context, number, suspect, reason)
    return _recorded(
        context, number, f"Incident {number} now covers {', '.join(read_case(context, number).incident.tables)}."
    )


def note(context: Context, number: int, kind: EntryKind, text: str, reported_by: str = "") -> OperationResult:
    recording.note(context, number, kind, text, reported_by)
    return _told(context, number, f"The {kind} is on the timeline of incident {number}.")


def root_cause(context: Context, number: int, text: str) -> OperationResult:
    recording.root_cause(context, number, text)
    return _told(
        context, number, f"The root cause of incident {number} is on record.", *blame.warnings(context, [text])
    )


def assign(context: Context, number: int, role: IncidentRole, holder: str) -> OperationResult:
    recording.assign(context, number, role, holder)
    return _told(context, number, f"{holder} has {role} in incident {number}.")


def amend(context: Context, number: int, severity: int | None, reason: str, **values: object) -> OperationResult:
    if severity:
        recording.set_severity(context, number, severity, reason)
    recording.amend(context, number, reason, **{name: value for name, value in values.items() if value is not None})
    done = _told(context, number)
    return OperationResult(done.facts, [report.headline(read_case(context, number).incident), *done.lines])


def contain(
    context: Context, number: int, choice: Containment, copy: str | None, release: int | None
) -> OperationResult:
    """`unfinished` in its facts is empty once it has had its effect on the warehouse and the managed copies."""
    with context.ledger.read() as tx:
        incidents.check_open(tx, number)
    done = containment.contain(context, read_case(context, number), choice, copy, release)
    effects = Effects(context, case := read_case(context, number))
    left = effects.unfinished(PlaybookAction(choice))
    others = [each for each in effects.exposures if each.name not in {one.subject for one in left}]
    lines = [*done.lines, *copy_wording.open_lines(context, case, others)]
    lines += [f"The containment is not complete. {each.message}" for each in left]
    told = _told(context, number, *lines, unfinished=list(map(asdict, left)))
    return OperationResult(told.facts, told.lines, done.deliveries)


def sign_off(
    context: Context, number: int, reader: str, *, retried: bool, agreed: bool, reason: str
) -> OperationResult:
    recording.sign_off(context, number, reader, retried=retried, agreed=agreed, reason=reason)
    said = " and ".join(["its task was tried again"] * retried + ["its owner agrees"] * agreed)
    return _told(context, number, f"On record for {reader}: {said}.")


def irreversible(context: Context, number: int, text: str, owner: str) -> OperationResult:
    key = recording.irreversible(context, number, text, owner)
    review = f"tidegate incident review {number} {key} --reason REASON"
    return _told(context, number, f"It is {key}. Before the incident closes, {owner} types: {review}", item=key)


def unknown(
    context: Context, number: int, what: str | None, owner: str | None, next_check: date | None
) -> OperationResult:
    keys = recording.unknown(context, number, what, owner, next_check)
    line = f"On record as unknown: {', '.join(keys)}." if keys else "Every unknown has an owner and a next check."
    return _told(context, number, line, items=keys)


def review(context: Context, number: int, key: str, reason: str) -> OperationResult:
    recording.review(context, number, key, reason)
    return _told(context, number, f"{key} of incident {number} is settled.")


def close(context: Context, number: int) -> OperationResult:
    """`left` in its facts is empty once the incident is closed."""
    # Deliveries and notices that are still queued would only show as things that are left.
    deliver(context)
    left, lines = closing.close(context, number)
    if not left:
        return _delivered(context, number, *lines, left=[])
    lines = [f"Incident {number} stays open:", *(f"  {obstacle}" for obstacle in left)]
    return _told(context, number, *lines, left=list(map(asdict, left)))


def dismiss(context: Context, number: int, reason: str) -> OperationResult:
    return _delivered(context, number, *closing.dismiss(context, number, reason))


def reopen(context: Context, number: int, reason: str) -> OperationResult:
    closing.reopen(context, number, reason)
    return _recorded(
        context, number, f"Incident {number} is {IncidentState.OPEN}. Next: tidegate incident next {number}"
    )
