"""Retention, and one person's export and erasure."""

from collections import Counter
from dataclasses import asdict

from tidegate import prose
from tidegate.governance.privacy import erasure, person_export, requests
from tidegate.governance.privacy.people import read_person_query
from tidegate.governance.privacy.requests import RequestState, close_task
from tidegate.governance.retention import removal
from tidegate.next_action import NextAction
from tidegate.operations.definitions.governance import (
    ErasePerson,
    ExportPerson,
    FinishPrivacyTask,
    LegalHold,
    ListPrivacyRequests,
    Retention,
)
from tidegate.operations.execution import Call
from tidegate.operations.operation import Effect
from tidegate.operations.result import OperationResult, refused_if
from tidegate.operations.runs.erasures import described, finish_erasures, task_lines
from tidegate.storage.records.journal import required_reason


def retention(call: Call, given: Retention) -> OperationResult:
    # From the files: a retention that was just lengthened has to count.
    context, plan = call.load(), given.preview
    resumed = [] if plan else finish_erasures(context)
    done = (removal.preview if plan else removal.apply)(context, unnamed_too=given.unnamed)
    expiry, verb = done.expiry, "Would remove" if plan else "Removed"
    removed = list(removal.summaries(expiry))
    lines = [
        f"{verb} {what} of {prose.subject(table, span)}: {prose.count(rows, 'row')}."
        for table, what, span, rows in removed
    ]
    if expiry.audit_entries:
        lines.append(f"{verb} {prose.count(expiry.audit_entries, 'entry', 'entries')} of the audit log.")
    if done.orphans:
        lines.append(f"{verb} {prose.count(done.orphans, 'orphaned file')}.")
    lines = lines or ["Nothing is due for removal."]
    if done.files:
        lines.append(f"That freed {prose.count(done.files, 'file')} and {prose.count(done.bytes, 'byte')}.")
    for (table, noun, why), count in sorted(expiry.kept.items()):
        kept = prose.count(count, noun, "batches" if noun == "batch" else None)
        lines.append(f"Kept past its time, {kept} of {table}: {why}.")
    if done.unnamed_kept:
        lines.append(
            f"Kept {prose.count(done.unnamed_kept, 'file')} that the ledger has not named since it was restored or "
            f"upgraded, as possible evidence. To remove them: {NextAction('retention', unnamed=True)}"
        )
    if done.audit_log_is_broken:
        lines.append(f"The audit log is broken, so its old entries stay. See: {NextAction('audit verify')}")
    facts: dict[str, object] = {
        "removed": [
            {"table": t, "what": what, "partitions": span or None, "rows": rows} for t, what, span, rows in removed
        ],
        "kept": [
            {"table": t, "kind": noun, "count": count, "why": why} for (t, noun, why), count in expiry.kept.items()
        ],
        "audit_entries": expiry.audit_entries,
        "orphans": done.orphans,
        "unnamed_kept": done.unnamed_kept,
        "files": done.files,
        "bytes": done.bytes,
    }
    return OperationResult(facts, [*resumed, *lines], is_preview=plan)


def erase(call: Call, given: ErasePerson) -> OperationResult:
    context = call.context
    who, confirm = read_person_query(context.project, given.feed, given.person), call.caller.confirm
    if given.preview:
        return OperationResult(*described(erasure.preview(context, who)), is_preview=True)
    required_reason(given.reason)
    if confirm and not given.yes:
        facts, lines = described(erasure.preview(context, who))
        if not (facts["erasure"] or confirm("\n".join([*lines, "Erase, for good?"]))):
            return OperationResult(facts, [], is_preview=True)
    facts, lines = described(erased := erasure.erase(context, who, given.reason))
    return OperationResult(facts, lines, refused_if(facts["state"] == RequestState.HELD), deliveries=erased.deliveries)


def export(call: Call, given: ExportPerson) -> OperationResult:
    who, path = read_person_query(call.context.project, given.feed, given.person), given.output
    made = person_export.export(call.context, who, given.reason, path)
    rows = Counter[tuple[str | None, str]]()
    for place in made.places:
        rows[place.table, place.form] += len(place.rows)
    lines = [
        f"Wrote export {made.request.id} to {path}. It holds personal data, and no erasure reaches it.",
        *(f"  {table}, {form}: {prose.count(count, 'row')}" for (table, form), count in sorted(rows.items())),
        *task_lines(made.tasks),
    ]
    facts = {"export": made.request.id, "file": path, "rows": rows.total(), "tasks": list(map(asdict, made.tasks))}
    return OperationResult(facts, lines)


def legal_hold(call: Call, given: LegalHold) -> OperationResult:
    context, incident, reason = call.context, given.incident, given.reason
    facts: dict[str, object] = {"incident": incident, "held": not given.lift}
    if not given.lift:
        requests.place_hold(context, incident, reason)
        line = f"The evidence of incident {incident} is under a legal hold. No erasure changes it."
        return OperationResult(facts, [line])
    requests.lift_hold(context, incident, reason)
    lines = [f"The legal hold on incident {incident} is lifted.", *finish_erasures(context)]
    return OperationResult(facts, lines, effect=Effect.NOTIFIES)


def list_requests(call: Call, given: ListPrivacyRequests) -> OperationResult:
    with call.context.ledger.read() as tx:
        made, tasks, holds = requests.find(tx), requests.find_tasks(tx), requests.holds(tx)
    states = {
        RequestState.UNFINISHED: "unfinished; the next run goes on with it",
        RequestState.HELD: "done, but for evidence under a legal hold",
    }
    lines = []
    for each in made:
        state, when = states.get(each.state, "done"), f"{each.at:%Y-%m-%d} ({each.actor}: {each.reason})"
        lines.append(f"{each.kind.capitalize()} {each.id} of {each.feed}, {when}: {state}.")
        lines += (f"  {line}" for line in task_lines(t for t in tasks if t.request_id == each.id and not t.done_at))
    lines += (f"Incident {hold.incident_id} is under a legal hold ({hold.actor}: {hold.reason})." for hold in holds)
    facts: dict[str, object] = {
        "requests": list(map(asdict, made)),
        "tasks": list(map(asdict, tasks)),
        "legal_holds": list(map(asdict, holds)),
    }
    return OperationResult(facts, lines or ["There has been no request."])


def done(call: Call, given: FinishPrivacyTask) -> OperationResult:
    closed = close_task(call.context, given.task, given.reason)
    return OperationResult({"task": closed.id}, [f"Task {closed.id}, for {closed.place}, is done."])
