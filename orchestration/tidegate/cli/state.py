"""`state`: the ledger and the store as a whole."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from tidegate import prose
from tidegate.cli.commands import Folder, opened, register
from tidegate.cli.output import Output, table


def export(
    file: Annotated[Path, typer.Argument(help="The DuckDB file to write. It must be new.")],
    release: Annotated[int | None, typer.Option(min=1, metavar="N", help="An earlier release.")] = None,
    feeds: Annotated[bool, typer.Option("--feeds", help="Add each feed's accepted rows.")] = False,
    project: Folder = None,
) -> Output:
    """Write the published tables to a plain DuckDB file, under their dbt names.

    Example: tidegate state export warehouse.duckdb --feeds
    """
    from tidegate.adoption import exporting

    exported = exporting.export(opened(project), file, release, feeds)
    lines = [*table(("table", "rows"), exported.tables.items()), f"Wrote release {exported.release} to {file}."]
    lines += [
        f"{name} has {prose.count(count, 'partition')} not labelled good; the file has no labels. See: tidegate status"
        for name, count in exported.not_good.items()
    ]
    return Output({"file": str(file), **asdict(exported)}, lines)


def build_app() -> typer.Typer:
    app = typer.Typer(help="Work with all that Tidegate keeps.", no_args_is_help=True)
    register(app, export)
    return app
