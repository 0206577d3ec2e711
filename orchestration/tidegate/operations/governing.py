"""Retention and privacy requests, with their wording. The command line and the Dagster job both call these."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path

from tidegate import prose, sql
from tidegate.errors import TidegateError
from tidegate.governance.privacy import erasure, person_export, requests
from tidegate.governance.privacy.erasure import Erased
from tidegate.governance.privacy.people import PersonQuery
from tidegate.governance.privacy.requests import RequestState, Task
from tidegate.governance.retention import removal
from tidegate.operations.actions import OperationResult
from tidegate.operations.follow_up import follow_up
from tidegate.operations.runs import wording
from tidegate.storage.context import Context


def retain(context: Context, *, plan: bool, unnamed_too: bool = False) -> OperationResult:
    resumed = [] if plan else finish_erasures(context)
    done = (removal.preview if plan else removal.apply)(context, unnamed_too=unnamed_too)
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
            "upgraded, as possible evidence. To remove them: tidegate retention --unnamed"
        )
    if done.audit_log_is_broken:
        lines.append("The audit log is broken, so its old entries stay. See: tidegate audit verify")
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
    return OperationResult(facts, [*resumed, *lines, *(["Nothing was changed."] if plan else [])])


def finish_erasures(context: Context) -> list[str]:
    """An erasure that cannot go on now must not stop a run: intake keeps the person out meanwhile."""
    try:
        return [line for erased in erasure.finish(context) for line in _erasure(erased).lines]
    except TidegateError as error:
        return [f"An erasure is unfinished: {error}"]


def preview_erasure(context: Context, who: PersonQuery) -> OperationResult:
    return _erasure(erasure.preview(context, who))


def erase(context: Context, who: PersonQuery, reason: str) -> OperationResult:
    done = _erasure(erasure.erase(context, who, reason))
    return OperationResult(done.facts, [*done.lines, *follow_up(context)], done.deliveries)


def _erasure(erased: Erased) -> OperationResult:
    request, files, rows = erased.request, Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    columns: dict[tuple[str, str], set[str]] = {}
    for hit in erased.hits:
        place = (hit.holding.table.name, str(hit.holding.form)) if hit.holding else ("", "messages, queries or code")
        files[place] += 1
        rows[place] += len(hit.rows) if hit.holding else 0
        changed = (name for row in hit.rows if hit.holding for name in row.changed)
        columns.setdefault(place, set()).update(name for name in changed if not name.startswith(sql.RESERVED_PREFIX))
    places = [
        {"table": t or None, "form": form, "files": files[t, form], "rows": rows[t, form], "columns": sorted(own)}
        for (t, form), own in sorted(columns.items())
    ]

    def lines() -> Iterator[str]:
        if not request:
            yield "An erasure would swap the person for a token in:"
        elif erased.is_news:
            yield f"Erasure {request.id} swapped the person for {request.token} in:"
        else:
            yield f"The person was erased on {request.at:%Y-%m-%d}, by erasure {request.id}, which is {request.state}."
        for (table, form), own in sorted(columns.items()):
            detail = f", {prose.count(rows[table, form], 'row')} ({', '.join(sorted(own))})" if own else ""
            yield f"  {table + ', ' if table else ''}{form}: {prose.count(files[table, form], 'file')}{detail}"
        yield from wording.delivery_lines(erased.deliveries)
        if erased.drills:
            yield f"{'Removed' if request else 'It would remove'} the copies of {prose.count(erased.drills, 'drill')}."
        if erased.left:
            yield f"Numbers, dates and codes stay as they are, since totals rest on them: {', '.join(erased.left)}."
        for each in erased.held:
            yield (
                f"NOT ERASED: {prose.count(each.files, 'file')} of incident {each.incident}, under a legal hold "
                f"({each.reason}). Lifting the hold finishes the erasure."
            )
        yield from task_lines(erased.tasks)

    facts: dict[str, object] = {
        "erasure": request and request.id,
        "token": request and request.token,
        "state": request and request.state,
        "places": places,
        "left": erased.left,
        "held": list(map(asdict, erased.held)),
        "tasks": list(map(asdict, erased.tasks)),
        "deliveries": list(map(asdict, erased.deliveries)),
    }
    return OperationResult(facts, list(lines()), erased.deliveries)


def task_lines(tasks: Iterable[Task]) -> Iterator[str]:
    return (f"Task {task.id}, for {task.owner or 'you'}: {task.text}" for task in tasks)


def export(context: Context, who: PersonQuery, reason: str, path: Path) -> OperationResult:
    made = person_export.export(context, who, reason, path)
    rows = Counter[tuple[str | None, str]]()
    for place in made.places:
        rows[place.table, place.form] += len(place.rows)
    lines = [
        f"Wrote export {made.request.id} to {path}. It holds personal data, and no erasure reaches it.",
        *(f"  {table}, {form}: {prose.count(count, 'row')}" for (table, form), count in sorted(rows.items())),
        *task_lines(made.tasks),
    ]
    facts = {"export": made.request.id, "file": path, "rows": rows.total(), "tasks": list(map(asdict, made.tasks))}
    return OperationResult(facts, [*lines, *follow_up(context)])


def legal_hold(context: Context, incident: int, reason: str, *, lift: bool) -> OperationResult:
    facts: dict[str, object] = {"incident": incident, "held": not lift}
    if not lift:
        requests.place_hold(context, incident, reason)
        return OperationResult(
            facts, [f"The evidence of incident {incident} is under a legal hold. No erasure changes it."]
        )
    requests.lift_hold(context, incident, reason)
    return OperationResult(
        facts, [f"The legal hold on incident {incident} is lifted.", *finish_erasures(context), *follow_up(context)]
    )


def overview(context: Context) -> OperationResult:
    with context.ledger.read() as tx:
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
