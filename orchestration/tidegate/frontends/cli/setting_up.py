"""`validate` and `ui`."""

import sys
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from tidegate import prose
from tidegate.errors import InvalidProject
from tidegate.frontends.cli.commands import Folder, loaded
from tidegate.frontends.cli.output import Exit, Output, progress, show

if TYPE_CHECKING:
    from tidegate.project.contract_changes import ContractChange
    from tidegate.storage.context import Context


def validate(
    strict: Annotated[
        bool, typer.Option("--strict", help="Also demand owners, routes, descriptions and meanings.")
    ] = False,
    against: Annotated[
        str | None, typer.Option(metavar="GIT_REF", help="Class each contract change since then.")
    ] = None,
    project: Folder = None,
) -> Output:
    """Check the settings, the contracts and the dbt project, and try every model on no rows.

    Example: tidegate validate --strict --against origin/main
    """
    from tidegate.alerts.coverage import route_problems
    from tidegate.incidents.playbooks.definition import playbook_problems
    from tidegate.incidents.review.change_freeze import refused_changes
    from tidegate.pipeline.build.trial_build import trial_build
    from tidegate.project.source_files import read_sources
    from tidegate.project.strict_checks import recommendations, strict_problems
    from tidegate.quality.classification.validation import review

    with progress() as tell:
        context = loaded(project, tell)
        tell("Trying the models")
        problems = [*context.project.warnings, *trial_build(context, read_sources(context.home))]
    problems += [*route_problems(context.project, context.home), *playbook_problems(context.home)]
    of_access, unused = review(context)
    problems += of_access
    if strict:
        problems += strict_problems(context.project, context.home.settings)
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
    value: dict[str, object] = {"feeds": list(found.feeds), "products": list(found.products)}
    value |= {"problems": list(map(asdict, problems)), "unused": list(map(asdict, unused))}
    value["rebuilt"] = rebuilt = {node.name: node.rebuilt for node in found.nodes.values() if node.rebuilt}
    value["recommended"] = advice = list(recommendations(found, context.home.settings))
    lines = [*map(str, (*problems, *unused)), *_ways(rebuilt), *advice, f"The project is valid: {', '.join(counts)}."]
    if against is None:
        return Output(value, lines)
    changes = _changes_since(context, against)
    lines += [f"{'breaking  ' if each.breaking else 'compatible'}  {each.table}: {each.message}" for each in changes]
    refused = dict.fromkeys(each.file for each in changes if each.refused)
    lines += [
        f"{file} has a breaking change. Raise its major version, or make the change compatible." for file in refused
    ]
    lines += [] if changes else [f"No contract has changed since {against}."]
    frozen = refused_changes(context, against)
    judged = {"changes": list(map(asdict, changes)), "frozen": [each.budget.product for each in frozen]}
    return Output(value | judged, [*lines, *map(str, frozen)], Exit.DATA_SAID_NO if refused or frozen else Exit.FINE)


def _ways(rebuilt: dict[str, str]) -> Iterator[str]:
    for way in sorted(set(rebuilt.values())):
        names = ", ".join(name for name in rebuilt if rebuilt[name] == way)
        yield from (way, *textwrap.wrap(names, 116, initial_indent="  ", subsequent_indent="  "))


def _changes_since(context: "Context", reference: str) -> "list[ContractChange]":
    from tidegate.project import contract_changes
    from tidegate.project.documents import Problems
    from tidegate.project.git_history import tables_at
    from tidegate.project.odcs.links import read_tables
    from tidegate.project.source_files import read_sources

    now = read_tables(read_sources(context.home).contracts, Problems())
    return contract_changes.changes(tables_at(context.home, reference), now)


def ui(port: Annotated[int, typer.Option(min=1, max=65535)] = 3000, project: Folder = None) -> Output:
    """Open Dagster on loopback, with the schedule and the sensors running.

    Example: tidegate ui --port 3001
    """
    from tidegate.frontends.dagster.instance import become_ui, prepare_ui
    from tidegate.frontends.dagster.sync.stamp import catch_up
    from tidegate.project.settings.settings_file import find_project

    home = find_project(project)
    command = prepare_ui(home, port)
    url, notes = f"http://127.0.0.1:{port}", []
    # Dagster also starts for an invalid project, and its sensor then says why the assets are gone.
    with suppress(InvalidProject), progress() as tell:
        notes = catch_up(loaded(project, tell))
    show(Output({"url": url}, [*notes, f"Dagster is starting at {url}. Stop it with Ctrl-C."]), "--json" in sys.argv)
    sys.stdout.flush()
    become_ui(home, command)
