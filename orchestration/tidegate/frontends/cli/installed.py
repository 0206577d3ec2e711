"""What comes with an installation: `demo`, `schema`, `worker` and `--version`."""

import json
import sys
from contextlib import redirect_stdout
from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from tidegate.bundled import bundled
from tidegate.frontends.cli.commands import Folder, register
from tidegate.frontends.cli.output import Exit, Output


class File(StrEnum):
    SETTINGS = "settings"
    PLAYBOOK = "playbook"


def demo(
    folder: Annotated[Path, typer.Argument(help="A new folder, or that of an earlier demo.")] = Path("tidegate-demo"),
) -> Output:
    """Play the commerce example: stop a bad file, and run an incident. It takes a few minutes.

    Example: tidegate demo
    """
    whole = folder.resolve()
    sys.path.insert(0, str(bundled("")))
    with redirect_stdout(sys.stderr if "--json" in sys.argv else sys.stdout):
        import_module("examples.commerce.demo").main(["--folder", str(whole)])
    return Output({"folder": str(whole)}, ())


def schema(file: Annotated[File, typer.Argument(help="`settings` is tidegate.yaml.")]) -> Output:
    """Print a JSON Schema, for completion and checks in an editor.

    Example: tidegate schema settings > tidegate.schema.json
    """
    from tidegate.incidents.playbooks.definition import Playbook
    from tidegate.project.settings.json_schema import schema_of, settings_schema

    found = settings_schema() if file is File.SETTINGS else schema_of(Playbook, "A Tidegate playbook")
    return Output(found, json.dumps(found, indent=2).splitlines())


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        parts = ", ".join(f"{name} {version(name)}" for name in ("dagster", "dbt-core", "dbt-duckdb", "duckdb"))
        print(f"tidegate {version('tidegate')} ({parts})")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version, and exit.")
    ] = False,
) -> None:
    pass


def worker(
    name: Annotated[str | None, typer.Option(help="As runs report it. Default: the machine's name.")] = None,
    slots: Annotated[int, typer.Option(min=1, help="How many runs or chunks it takes at once.")] = 1,
    project: Folder = None,
) -> Output:
    """Work for Dagster's runs and for long builds, until it is stopped. It needs `workers` in the settings.

    Example: tidegate worker --name east-1
    """
    from tidegate.frontends.dagster.workers import serve
    from tidegate.project.settings.settings_file import find_project

    with redirect_stdout(sys.stderr):
        status = serve(find_project(project), name, slots)
    return Output({"stopped": True}, ["The worker has stopped."], Exit.COULD_NOT if status else Exit.FINE)


def add_to(app: typer.Typer) -> None:
    app.callback()(_options)
    register(app, demo, "Setting up")
    register(app, schema, "Setting up")
    register(app, worker, "Setting up")
