"""`state`: the ledger and the store as a whole."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

import typer

from tidegate import prose
from tidegate.errors import TidegateError
from tidegate.frontends.cli.commands import Folder, opened, register
from tidegate.frontends.cli.output import Exit, Output, progress, table
from tidegate.frontends.cli.restoring import overwrite, restore
from tidegate.frontends.cli.state_views import told_copied


def export(
    file: Annotated[Path, typer.Argument(help="The DuckDB file to write. It must be new.")],
    release: Annotated[int | None, typer.Option(min=1, metavar="N", help="An earlier release.")] = None,
    feeds: Annotated[bool, typer.Option("--feeds", help="Add each feed's accepted rows.")] = False,
    project: Folder = None,
) -> Output:
    """Write the published tables to a plain DuckDB file, under their dbt names.

    Example: tidegate state export warehouse.duckdb --feeds
    """
    from tidegate.operations.adoption import release_export

    exported = release_export.export(opened(project), file, release, feeds)
    lines = [*table(("table", "rows"), exported.tables.items()), f"Wrote release {exported.release} to {file}."]
    lines += [
        f"{name} has {prose.count(count, 'partition')} not labelled good; the file has no labels. See: tidegate status"
        for name, count in exported.not_good.items()
    ]
    return Output({"file": str(file), **asdict(exported)}, lines)


def move(
    to: Annotated[str | None, typer.Option(metavar="ENVIRONMENT", help="To this one's ledger and store.")] = None,
    ledger: Annotated[str | None, typer.Option(help="To this new SQLite file, or empty PostgreSQL database.")] = None,
    store: Annotated[str | None, typer.Option(help="To this folder, or s3://BUCKET/PATH.")] = None,
    project: Folder = None,
) -> Output:
    """Move the ledger and the store, and check them by count and hash. The old ledger then refuses all use.

    Example: tidegate state move --to production
    """
    from tidegate.governance.recovery import moving
    from tidegate.project.settings.cluster import is_s3_url
    from tidegate.project.settings.settings_file import find_project

    if not (to or ledger or store):
        raise TidegateError("Say where to: give --to, --ledger or --store.")
    if store and "://" in store and not is_s3_url(store):
        raise TidegateError("--store takes a folder, or s3://BUCKET/PATH.")
    context = opened(project)
    home = find_project(context.home.root, to) if to else context.home
    named = {name: value for name, value in (("ledger", ledger), ("store", store)) if value}
    with progress() as tell:
        target = replace(home, settings=home.settings.model_copy(update=named))
        copied = moving.move(replace(context, progress=tell), target)
    step = f"set {' and '.join(f'`{name}`' for name in named)} in tidegate.yaml" if named else f"set TIDEGATE_ENV={to}"
    return told_copied(copied, f"Nothing was deleted. Now {step}, for every process that uses this project.")


def backup(folder: Annotated[Path, typer.Argument(help="A new or empty folder.")], project: Folder = None) -> Output:
    """Copy the ledger of one instant, and every file that it names. Runs go on meanwhile.

    Example: tidegate state backup /backups/2026-03-01
    """
    from tidegate.governance.recovery import moving

    with progress() as tell:
        copied = moving.back_up(replace(opened(project), progress=tell), folder.resolve())
    return told_copied(copied, f"The backup holds release {copied.release}.")


def repair(project: Folder = None) -> Output:
    """Make missing or changed stored files again, from the landed files and the recorded inputs and code.

    Example: tidegate state repair
    """
    from tidegate.operations import actions
    from tidegate.pipeline.verify import repair as repairing

    context = opened(project)
    with progress() as tell:
        done = repairing.repair(replace(context, progress=tell))
    lines = [f"Repaired {what}." for what in done.rebuilt]
    lines += [f"Could not repair {what}: {why.rstrip('.')}." for what, why in done.lost]
    lines += ["A backup can bring those back: tidegate state restore BACKUP --files-only"] if done.lost else []
    # Deliveries may have been waiting for those files.
    lines += actions.deliver(context).lines[1:] if done.rebuilt else []
    value = {"repaired": done.rebuilt, "lost": [{"file": what, "why": why} for what, why in done.lost]}
    return Output(value, lines or ["Every stored file is whole."], Exit.DATA_SAID_NO if done.lost else Exit.FINE)


def build_app() -> typer.Typer:
    app = typer.Typer(help="Work with all that Tidegate keeps.", no_args_is_help=True)
    for command in (export, move, backup, restore, overwrite, repair):
        register(app, command)
    return app
