"""`validate` and `ui`."""

import sys
from dataclasses import asdict
from typing import Annotated

import typer

from tidegate import prose
from tidegate.cli.commands import Folder, loaded
from tidegate.cli.output import Output, progress, show
from tidegate.errors import InvalidProject


def validate(project: Folder = None) -> Output:
    """Check the settings, the contracts and the dbt project, and try every model on no rows.

    Example: tidegate validate
    """
    from tidegate.project.sources import read_sources
    from tidegate.publishing.trial import trial_build

    with progress() as tell:
        context = loaded(project, tell)
        tell("Trying the models")
        problems = [*context.project.warnings, *trial_build(context, read_sources(context.home))]
    if any(not problem.warning for problem in problems):
        raise InvalidProject(problems)
    found = context.project
    rules = sum(len(table.rules) for table in found.tables.values()) + sum(
        node.is_test for node in found.nodes.values()
    )
    counts = [
        prose.count(len(found.feeds), "feed"),
        prose.count(len(found.products), "product"),
        prose.count(len(found.copies), "copy", "copies"),
        prose.count(rules, "rule"),
    ]
    return Output(
        {"feeds": list(found.feeds), "products": list(found.products), "problems": list(map(asdict, problems))},
        [*map(str, problems), f"The project is valid: {', '.join(counts)}."],
    )


def ui(port: Annotated[int, typer.Option(min=1, max=65535)] = 3000, project: Folder = None) -> Output:
    """Open Dagster on loopback, with the schedule and the sensors running.

    Example: tidegate ui --port 3001
    """
    from tidegate.defs.instance import become_ui, prepare_ui
    from tidegate.project.settings import find_home

    home = find_home(project)
    command = prepare_ui(home, port)
    url = f"http://127.0.0.1:{port}"
    show(Output({"url": url}, [f"Dagster is starting at {url}. Stop it with Ctrl-C."]), "--json" in sys.argv)
    sys.stdout.flush()
    become_ui(home, command)
