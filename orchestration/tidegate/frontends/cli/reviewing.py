"""`postmortem` and `review`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from tidegate.errors import TidegateError
from tidegate.frontends.cli import breaches, findings
from tidegate.frontends.cli.commands import Folder, opened, register
from tidegate.frontends.cli.containing import told
from tidegate.frontends.cli.incident_record import Number
from tidegate.frontends.cli.output import Output, table


def postmortem(
    number: Number,
    output: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Default: postmortems, in the project.")] = None,
    short: Annotated[bool | None, typer.Option("--short/--full", help="Default: short below SEV2.")] = None,
    answer: Annotated[
        list[str] | None, typer.Option(metavar="QUESTION=TEXT", help="Answer without editing the file.")
    ] = None,
    approve: Annotated[str | None, typer.Option(metavar="TEAM", help="Approve this revision for a team.")] = None,
    project: Folder = None,
) -> Output:
    """Write an incident's postmortem as Markdown and HTML. Answers that you write into the Markdown are kept.

    Example: tidegate postmortem 3 --answer "lucky=The month was not closed yet"
    """
    from tidegate.operations.postmortem_files import issue

    for each in (each for each in answer or () if "=" not in each):
        raise TidegateError(f'--answer {each} has no text. Write it like --answer "lucky=The month was not closed".')
    answers = {key.strip(): text for key, text in (each.split("=", 1) for each in answer or ())}
    return told(issue(opened(project), number, output and output.absolute(), short, answers, approve))


def review(
    months: Annotated[int, typer.Option(min=1, max=1200, help="How far to look back.")] = 3, project: Folder = None
) -> Output:
    """Show which controls have failed, and how, across incidents.

    Example: tidegate review --months 12
    """
    from tidegate.incidents.review import across_incidents

    found = across_incidents.review(opened(project), months)
    header = ("control", "failure mode", "incidents", "by consumers", "h to detect", "h to stop spread")
    rows = [tuple(vars(each).values()) for each in found.controls]
    lines = [
        f"Since {found.since:%Y-%m-%d}:",
        f"  Found by consumers  {found.found_by_consumers} of {found.incidents} incidents",
        f"  Not routed          {found.not_routed}",
        f"  Open actions        {found.open_actions}, over all time",
        *(["", *table((*header, "not stopped", "open actions"), rows)] if rows else []),
    ]
    if found.without_findings:
        lines += [f"\n{found.without_findings} of them without a finding so far. See: tidegate finding list ID"]
    return Output(asdict(found), lines)


def add_to(app: typer.Typer) -> None:
    app.add_typer(breaches.build_app(), name="breach", rich_help_panel="Incidents")
    for command in (postmortem, review):
        register(app, command, "Learning")
    app.add_typer(findings.build_app(), name="finding", rich_help_panel="Learning")
