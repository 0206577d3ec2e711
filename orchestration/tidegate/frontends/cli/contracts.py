"""`contract list | announce | approve`."""

from dataclasses import asdict
from typing import Annotated

import typer

from tidegate.errors import TidegateError
from tidegate.frontends.cli.commands import Folder, Reason, opened, register
from tidegate.frontends.cli.output import Output, table
from tidegate.frontends.cli.sources import AnyTable, TableName

Version = Annotated[str, typer.Argument(help="The contract's new version, such as 2.0.0.")]
_ANNOUNCED, _APPROVED = "announced version ", "approved version "


def list_contracts(name: AnyTable = None, project: Folder = None) -> Output:
    """List every registered contract version, with its owner, and whether it was announced ahead and approved.

    Example: tidegate contract list sales
    """
    from tidegate.storage.ledger import contract_versions, schema
    from tidegate.storage.records import journal

    context, kind = opened(project), schema.events.c.kind
    only = context.project.table(name).name if name else None
    with context.ledger.read() as tx:
        found = [each for each in contract_versions.registered(tx) if only in (None, each.subject)]
        events = journal.events(tx, kind.startswith(_ANNOUNCED) | kind.startswith(_APPROVED))
    first = {(event.subject, event.kind): event for event in reversed(events)}
    views = []
    for each in found:
        announced, approved = (first.get((each.subject, verb + each.version)) for verb in (_ANNOUNCED, _APPROVED))
        facts = {
            "announced_ahead": bool(announced and announced.at <= each.registered_at),
            "approved_by": approved and approved.actor,
        }
        views.append({key: value for key, value in asdict(each).items() if key not in ("digest", "project")} | facts)
    rows = [
        (
            v["subject"],
            v["version"],
            f"{v['registered_at']:%Y-%m-%d %H:%M}",
            v["owner"],
            "yes" if v["announced_ahead"] else "no",
            v["approved_by"],
        )
        for v in views
    ]
    duties = f"A feed's owner {', '.join(contract_versions.FEED_OWNER_DUTIES)}."
    return Output(
        views, [*table(("table", "version", "since (UTC)", "owner", "announced ahead", "approved by"), rows), duties]
    )


def announce(name: TableName, version: Version, reason: Reason, project: Folder = None) -> Output:
    """Record that the owner has announced a contract version, and what will change.

    Example: tidegate contract announce sales 2.0.0 --reason "amount becomes net of tax on 1 June"
    """
    return _for_the_owner(project, name, _ANNOUNCED + version, reason)


def approve(name: TableName, version: Version, reason: Reason, project: Folder = None) -> Output:
    """Record that the owner has approved a contract version.

    Example: tidegate contract approve sales 2.0.0 --reason "agreed with analytics"
    """
    return _for_the_owner(project, name, _APPROVED + version, reason)


def _for_the_owner(project: Folder, name: str, kind: str, reason: str) -> Output:
    from tidegate.storage.ledger import schema
    from tidegate.storage.records import journal

    context, reason, events = opened(project), journal.required_reason(reason), schema.events.c
    if not (owner := context.project.table(name).owner):
        raise TidegateError(f"{name} has no owner to do that. Add `team: {{name: TEAM}}` to its contract.")
    with context.ledger.write() as tx:
        if not journal.events(tx, events.subject == name, events.kind == kind, events.reason == reason):
            journal.note(tx, context, kind, name, reason=reason)
    return Output(
        {"table": name, "owner": owner, "actor": context.actor}, [f"{context.actor} {kind} of {name}, for {owner}."]
    )


def add_to(app: typer.Typer) -> None:
    contract = typer.Typer(help="Contract versions, and what their owners did.", no_args_is_help=True)
    register(contract, list_contracts, name="list")
    register(contract, announce)
    register(contract, approve)
    app.add_typer(contract, name="contract", rich_help_panel="Setting up")
