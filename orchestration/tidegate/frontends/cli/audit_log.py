"""`audit show | export | verify`."""

import csv
import json
import re
from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tidegate import prose
from tidegate.errors import TidegateError
from tidegate.frontends.cli.commands import Folder, opened, register
from tidegate.frontends.cli.output import Exit, Output, jsonable, table

if TYPE_CHECKING:
    from tidegate.storage.context import Context

Actor = Annotated[str | None, typer.Option(help="Only what this person or service did.")]
Action = Annotated[str | None, typer.Option(help="Only actions that start like this, such as queried.")]
Concerning = Annotated[str | None, typer.Option("--table", help="Only what concerns this feed or product.")]
Since = Annotated[datetime | None, typer.Option("--from", formats=["%Y-%m-%d"], help="The first day, in UTC.")]
Through = Annotated[datetime | None, typer.Option("--to", formats=["%Y-%m-%d"], help="The last day, in UTC.")]


def show(
    actor: Actor = None,
    action: Action = None,
    concerning: Concerning = None,
    since: Since = None,
    through: Through = None,
    limit: Annotated[int, typer.Option(min=1, help="How many of the latest entries to show.")] = 50,
    project: Folder = None,
) -> Output:
    """Show who did or read what, when, why, and how many rows.

    Example: tidegate audit show --table daily_sales --action queried
    """
    views = _views(opened(project), actor, action, concerning, since, through, limit)
    rows = [
        (
            v["id"],
            f"{v['at']:%Y-%m-%d %H:%M}",
            v["actor"],
            v["action"],
            v["subject"],
            v["rows"],
            v["reason"],
            v["query"],
        )
        for v in views
    ]
    header = ("entry", "when (UTC)", "who", "did", "what", "rows", "why", "query")
    return Output(views, table(header, rows) if rows else ["No entry matches."])


def export(
    file: Annotated[Path, typer.Argument(help="A .jsonl file, or a .csv file for a spreadsheet.")],
    actor: Actor = None,
    action: Action = None,
    concerning: Concerning = None,
    since: Since = None,
    through: Through = None,
    project: Folder = None,
) -> Output:
    """Write the entries, with their salts and hashes, to a new file.

    Example: tidegate audit export audit-2026.jsonl --from 2026-01-01
    """
    from tidegate.storage.records import audit_log

    if file.suffix.lower() not in (".jsonl", ".csv"):
        raise TidegateError(f"{file} is neither a .jsonl nor a .csv file. End its name with one of them.")
    if file.exists():
        raise TidegateError(f"{file} exists, and an earlier export is evidence. Choose another name.")
    context = opened(project)
    views = _views(context, actor, action, concerning, since, through)
    audit_log.note_read(context, "exported the audit log", (), len(views), subject=file.name)
    with file.open("x", encoding="utf-8", errors="backslashreplace", newline="") as out:
        if file.suffix.lower() == ".jsonl":
            out.writelines(json.dumps(jsonable(view)) + "\n" for view in views)
        elif views:
            csv.writer(out).writerows([list(views[0]), *(map(_cell, view.values()) for view in views)])
    return Output(
        {"file": file, "entries": len(views)}, [f"Wrote {prose.count(len(views), 'entry', 'entries')} to {file}."]
    )


def verify(
    anchor: Annotated[
        list[str] | None, typer.Option(metavar="ENTRY:HASH", help="An anchor that an earlier check printed.")
    ] = None,
    project: Folder = None,
) -> Output:
    """Check that no entry was changed, removed or slipped in.

    Example: tidegate audit verify
    """
    from tidegate.governance import audit_chain
    from tidegate.storage.records.audit_log import ChainLink

    anchors = []
    for written in anchor or ():
        if not (parts := re.fullmatch(r"([1-9]\d{0,9}):([0-9a-f]{64})", written.strip())):
            raise TidegateError(f"{written} is no anchor. Give it whole, as `tidegate audit verify` printed it.")
        anchors.append(ChainLink(int(parts[1]), parts[2]))
    found = audit_chain.check(opened(project), anchors)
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
    return Output(value, lines(), Exit.DATA_SAID_NO if found.breaks else Exit.FINE)


def _views(
    context: "Context",
    actor: str | None,
    action: str | None,
    concerning: str | None,
    since: datetime | None,
    through: datetime | None,
    limit: int | None = None,
) -> list[dict[str, object]]:
    from collections import deque

    from tidegate.storage.ledger.schema.governance import audit_log as log
    from tidegate.storage.records import audit_log

    conditions = [
        *([log.c.actor == actor] if actor else []),
        *([log.c.action.startswith(action, autoescape=True)] if action else []),
        *([log.c.at >= since.replace(tzinfo=UTC)] if since else []),
        *([log.c.at < through.replace(tzinfo=UTC) + timedelta(days=1)] if through and through.year < 9999 else []),
    ]
    with context.ledger.read() as tx:
        found = deque(
            (e for e in audit_log.entries(tx, *conditions) if not concerning or concerning in e.tables), limit
        )
    if concerning and not found:
        context.project.table(concerning)
    return [asdict(each) | {"query": each.statement and context.store.json(each.statement)} for each in found]


def _cell(value: object) -> object:
    shown = json.dumps(value) if isinstance(value, list | dict) else jsonable(value)
    return f"'{shown}" if isinstance(shown, str) and re.match(r"'*\s*[=+@-]", shown) else shown


def build_app() -> typer.Typer:
    app = typer.Typer(help="The record of who did or read what.", no_args_is_help=True)
    for command in (show, export, verify):
        register(app, command)
    return app
