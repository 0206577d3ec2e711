"""Showing, exporting and checking the audit log."""

import csv
import json
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from typing import Any

from tidegate import prose
from tidegate.errors import TidegateError
from tidegate.governance import audit_chain
from tidegate.operations.definitions.governance import ExportAudit, ShowAudit, VerifyAudit
from tidegate.operations.execution import Call
from tidegate.operations.formatting import jsonable, spreadsheet_cell, table
from tidegate.operations.result import OperationResult, refused_if
from tidegate.storage.context import Context
from tidegate.storage.ledger.schema.governance import audit_log as log
from tidegate.storage.records import audit_log
from tidegate.storage.records.audit_log import ChainLink


def show(call: Call, given: ShowAudit) -> OperationResult:
    views = _views(call.context, given, given.limit)
    said = ("action", "subject", "rows", "reason", "query")
    rows = [(each["id"], f"{each['at']:%Y-%m-%d %H:%M}", _who(each), *map(each.get, said)) for each in views]
    header = ("entry", "when (UTC)", "who", "did", "what", "rows", "why", "query")
    return OperationResult(views, table(header, rows) if rows else ["No entry matches."])


def _who(view: dict[str, Any]) -> str:
    verified = view["facts"].get("verified")
    return f"{view['actor']} (by {verified})" if verified else str(view["actor"])


def export(call: Call, given: ExportAudit) -> OperationResult:
    if given.file.suffix.lower() not in (".jsonl", ".csv"):
        raise TidegateError(f"{given.file} is neither a .jsonl nor a .csv file. End its name with one of them.")
    if given.file.exists():
        raise TidegateError(f"{given.file} exists, and an earlier export is evidence. Choose another name.")
    context = call.context
    views = _views(context, given)
    audit_log.note_read(context, "exported the audit log", (), len(views), subject=given.file.name)
    with given.file.open("x", encoding="utf-8", errors="backslashreplace", newline="") as out:
        if given.file.suffix.lower() == ".jsonl":
            out.writelines(json.dumps(jsonable(view)) + "\n" for view in views)
        elif views:
            csv.writer(out).writerows([list(views[0]), *(map(spreadsheet_cell, view.values()) for view in views)])
    line = f"Wrote {prose.count(len(views), 'entry', 'entries')} to {given.file}."
    return OperationResult({"file": given.file, "entries": len(views)}, [line])


def verify(call: Call, given: VerifyAudit) -> OperationResult:
    anchors = []
    for written in given.anchor:
        if not (parts := re.fullmatch(r"([1-9]\d{0,9}):([0-9a-f]{64})", written.strip())):
            raise TidegateError(f"{written} is no anchor. Give it whole, as an earlier check printed it.")
        anchors.append(ChainLink(int(parts[1]), parts[2]))
    found = audit_chain.check(call.context, anchors)
    now = f"{found.head.id}:{found.head.hash}" if found.head.id and not found.breaks else None

    def lines() -> Iterator[str]:
        yield from (each.message for each in found.breaks)
        if found.breaks:
            yield "The audit log is broken. Compare it with an export or a backup, and see who can write to it."
        else:
            yield f"The audit log is whole: {prose.count(found.entries, 'entry', 'entries')}."
        if now:
            yield f"Keep this where the ledger's writers cannot reach it, and add it to a later check: --anchor {now}"

    value = {
        "whole": not found.breaks,
        "entries": found.entries,
        "anchor": now,
        "breaks": list(map(asdict, found.breaks)),
    }
    return OperationResult(value, lines(), refused_if(found.breaks))


def _views(context: Context, given: ShowAudit | ExportAudit, limit: int | None = None) -> list[dict[str, object]]:
    actor, action, concerning = given.by, given.action, given.table
    since, through = (day and datetime.combine(day, datetime.min.time(), UTC) for day in (given.since, given.through))
    conditions = [
        *([log.c.actor == actor] if actor else []),
        *([log.c.action.startswith(action, autoescape=True)] if action else []),
        *([log.c.at >= since] if since else []),
        *([log.c.at < through + timedelta(days=1)] if through and through.year < 9999 else []),
    ]
    with context.ledger.read() as tx:
        found = deque(
            (e for e in audit_log.entries(tx, *conditions) if not concerning or concerning in e.tables), limit
        )
    if concerning and not found:
        context.project.table(concerning)
    return [asdict(each) | {"query": each.statement and context.store.json(each.statement)} for each in found]
