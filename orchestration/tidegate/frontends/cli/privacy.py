"""`retention`, and `privacy export | erase | list | done | legal-hold`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from tidegate.frontends.cli import audit_log
from tidegate.frontends.cli.commands import Folder, Reason, opened, register
from tidegate.frontends.cli.containing import told
from tidegate.frontends.cli.output import Exit, Output, plain, progress

People = Annotated[str, typer.Argument(metavar="FEED", help="The feed that lists the people.")]
Person = Annotated[
    str, typer.Argument(metavar="KEY|COLUMN=VALUE", help="The person's key, or another of their values.")
]
Plan = Annotated[bool, typer.Option("--plan", help="Only say what would change.")]


def retention(
    plan: Plan = False,
    unnamed: Annotated[
        bool, typer.Option("--unnamed", help="Also remove the files that a restore or an upgrade found unnamed.")
    ] = False,
    project: Folder = None,
) -> Output:
    """Remove what is past its contract's retention, abandoned candidates and orphaned files.

    Example: tidegate retention --plan
    """
    from tidegate.frontends.cli.commands import loaded
    from tidegate.operations import governing

    with progress() as show:
        # From the files: a retention that was just lengthened has to count.
        return told(governing.retain(loaded(project, show), plan=plan, unnamed_too=unnamed))


def export(
    feed: People,
    person: Person,
    reason: Reason,
    output: Annotated[Path, typer.Option(metavar="FILE", help="The JSON file to write.")],
    project: Folder = None,
) -> Output:
    """Write all that is kept of one person to a file.

    Example: tidegate privacy export customers email=ann@example.com --output ann.json --reason "request 114"
    """
    from dataclasses import replace

    from tidegate.governance.privacy.people import read_person_query
    from tidegate.operations import governing

    with progress() as show:
        context = replace(opened(project), progress=show)
        return told(governing.export(context, read_person_query(context.project, feed, person), reason, output))


def erase(
    feed: People,
    person: Person,
    reason: Reason = "",
    plan: Plan = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask, even on a terminal.")] = False,
    project: Folder = None,
) -> Output:
    """Swap one person for a random token, in all that Tidegate keeps or writes. It cannot be undone.

    Example: tidegate privacy erase customers C00042 --reason "request 115"
    """
    from dataclasses import replace

    from tidegate.governance.privacy.people import read_person_query
    from tidegate.operations import governing
    from tidegate.storage.records.journal import required_reason

    context = opened(project)
    who, asks = read_person_query(context.project, feed, person), sys.stdin.isatty() and sys.stdout.isatty() and not yes
    if not plan:
        required_reason(reason)
    if plan or asks:
        with progress() as show:
            previewed = governing.preview_erasure(replace(context, progress=show), who)
        question = plain("\n".join([*previewed.lines, "Erase, for good?"]))
        if plan or not (previewed.facts["erasure"] or typer.confirm(question, err=True)):
            return Output(previewed.facts, [*(previewed.lines if plan else ()), "Nothing was changed."])
    with progress() as show:
        done = governing.erase(replace(context, progress=show), who, reason)
    status = told(done).status or (Exit.DATA_SAID_NO if done.facts["state"] == "held" else Exit.FINE)
    return Output(done.facts, done.lines, status)


def list_requests(project: Folder = None) -> Output:
    """List exports and erasures, their open tasks, and legal holds.

    Example: tidegate privacy list
    """
    from tidegate.operations import governing

    return told(governing.overview(opened(project)))


def done(
    task: Annotated[int, typer.Argument(help="The task's number.")], reason: Reason, project: Folder = None
) -> Output:
    """Record that an owner has done a task of an export or an erasure.

    Example: tidegate privacy done 3 --reason "marketing refreshed its sheet"
    """
    from tidegate.governance.privacy.requests import close_task

    closed = close_task(opened(project), task, reason)
    return Output({"task": closed.id}, [f"Task {closed.id}, for {closed.place}, is done."])


def legal_hold(
    incident: Annotated[int, typer.Argument(help="The incident's number.")],
    reason: Reason,
    lift: Annotated[bool, typer.Option("--lift", help="Lift it, and finish the erasures that waited.")] = False,
    project: Folder = None,
) -> Output:
    """Keep an incident's evidence as it is, even through an erasure.

    Example: tidegate privacy legal-hold 7 --reason "claim 2026/31"
    """
    from tidegate.operations import governing

    return told(governing.legal_hold(opened(project), incident, reason, lift=lift))


def add_to(app: typer.Typer) -> None:
    group = typer.Typer(help="Export or erase one person's data.", no_args_is_help=True)
    register(group, list_requests, name="list")
    for command in (export, erase, done, legal_hold):
        register(group, command)
    app.add_typer(group, name="privacy", rich_help_panel="Governing")
    app.add_typer(audit_log.build_app(), name="audit", rich_help_panel="Governing")
    register(app, retention, "Governing")
