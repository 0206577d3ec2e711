"""`plan`: previewing a change."""

from dataclasses import asdict
from typing import Annotated

import typer

from tidegate.frontends.cli.commands import First, Folder, Last, register
from tidegate.frontends.cli.output import Exit, Output, progress


def plan(
    against: Annotated[
        str | None, typer.Option(metavar="ENVIRONMENT", help="Whose published data to use. Default: this one's.")
    ] = None,
    first: First = None,
    last: Last = None,
    project: Folder = None,
) -> Output:
    """Try changed models and contracts on published data, and print the effect as Markdown. It publishes nothing.

    Example: tidegate plan --against production --from 2026-03-01
    """
    from tidegate.operations.adoption.preview.build import preview
    from tidegate.operations.adoption.preview.markdown import markdown
    from tidegate.operations.adoption.preview.sandbox import sandbox
    from tidegate.project.settings.settings_file import find_project

    with progress() as tell, sandbox(find_project(project, against), find_project(project), tell) as context:
        found = preview(context, first, last)
    value = {**asdict(found), "blocked": found.blocked}
    return Output(value, markdown(found), Exit.DATA_SAID_NO if found.blocked else Exit.FINE)


def add_to(app: typer.Typer) -> None:
    register(app, plan, "Setting up")
