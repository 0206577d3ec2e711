"""`incident fixture` and `incident retest`."""

from pathlib import Path
from typing import Annotated

import typer

from tidegate.frontends.cli.commands import Folder, loaded
from tidegate.frontends.cli.containing import told
from tidegate.frontends.cli.incident_record import Number
from tidegate.frontends.cli.output import Exit, Output, progress


def fixture(
    number: Number,
    output: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Default: regressions, in the project.")] = None,
    project: Folder = None,
) -> Output:
    """Shrink the evidence to a few rows that still fail, replace personal values, and write a regression test.

    Example: tidegate incident fixture 3
    """
    from tidegate.operations.fixtures.creation import make

    with progress() as tell:
        context = loaded(project, tell)
        return told(make(context, number, output.absolute() if output else context.home.root / "regressions"))


def retest(
    file: Annotated[Path, typer.Argument(help="What `incident fixture` wrote.")], project: Folder = None
) -> Output:
    """Hold today's models and contracts to a fixture. It needs no ledger and no data.

    Example: tidegate incident retest regressions/incident_3.json
    """
    from tidegate.operations.fixtures import fixture as fixtures
    from tidegate.project.settings.settings_file import find_project

    read = fixtures.read_fixture(file)
    found = fixtures.retest(find_project(project), read)
    verdict = f"The fault of incident {read.incident} {'is there' if found else 'is gone'}: {read.title}"
    value = {"passed": not found, "shortfalls": found}
    return Output(value, [verdict, *found], Exit.DATA_SAID_NO if found else Exit.FINE)
