"""`lineage import | export | serve | add-reader`, and the place of `impact` and `explain` among the commands."""

import json
import sys
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo

import typer

from tidegate import prose
from tidegate.errors import TidegateError
from tidegate.frontends.cli.commands import Folder, Reason, opened, register
from tidegate.frontends.cli.output import Output, progress
from tidegate.frontends.cli.tracing_explain import explain
from tidegate.frontends.cli.tracing_impact import Namespace, impact

_PANEL = "Tracing"


def import_events(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="JSON or JSON Lines files, or folders.")],
    timezone: Annotated[str | None, typer.Option(help="The zone of event times that have no offset.")] = None,
    project: Folder = None,
) -> Output:
    """Take in OpenLineage events of Airflow, Spark, dbt and others, in any order and any number of times.

    Example: tidegate lineage import airflow-events.jsonl
    """
    from tidegate.project.settings.settings_file import known_zone
    from tidegate.quality.lineage.import_export import import_files

    try:
        zone = ZoneInfo(known_zone(timezone)) if timezone else None
    except ValueError as error:
        raise TidegateError(f"{timezone} is no time zone. {error}") from None
    with progress() as tell:
        done = import_files(replace(opened(project), progress=tell), paths, zone)
    return Output(asdict(done), [f"Imported {prose.count(done.new, 'new event')}; {done.known:,} known already."])


def export(
    file: Annotated[Path | None, typer.Argument(help="A new file. Default: standard output.")] = None,
    project: Folder = None,
) -> Output:
    """Give back every event, Tidegate's own and imported, as JSON Lines.

    Example: tidegate lineage export events.jsonl
    """
    from tidegate.quality.lineage import import_export

    lines = import_export.export(opened(project))
    if file is None:
        listed = list(lines)
        return Output([json.loads(line) for line in listed], listed)
    if file.exists():
        raise TidegateError(f"{file} is there already. Name a new file.")
    partial, count = file.with_name(f".{file.name}.partial"), 0
    try:
        with partial.open("w", encoding="utf-8") as out:
            for line in lines:
                out.write(line + "\n")
                count += 1
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)
    return Output({"file": file, "events": count}, [f"Wrote {prose.count(count, 'event')} to {file}."])


def serve(
    host: Annotated[str, typer.Option(help="Any but loopback needs a token in tidegate.yaml.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 5000,
    project: Folder = None,
) -> Output:
    """Take in events over HTTP, as Marquez does, until stopped with Ctrl-C.

    Example: tidegate lineage serve --port 5000
    """
    from tidegate.quality.lineage.endpoint import PATH, Endpoint

    with Endpoint(opened(project), host, port) as endpoint, suppress(KeyboardInterrupt):
        print(f"Taking events at {endpoint.url}{PATH}", file=sys.stderr, flush=True)
        endpoint.serve_forever()
    return Output({"url": endpoint.url}, ["Stopped."])


def add_reader(
    name: Annotated[str, typer.Argument(metavar="NAME", help="What to call the reader.")],
    reads: Annotated[str, typer.Option(metavar="DATASET", help="A product or feed, or another tool's dataset.")],
    owner: Annotated[str, typer.Option(help="Who answers for it.")],
    reason: Reason,
    copy: Annotated[str, typer.Option(help="The file or table that it keeps, so that it can be verified.")] = "",
    columns: Annotated[str, typer.Option(metavar="A,B", help="The columns of that copy. Default: all.")] = "",
    namespace: Namespace = None,
    project: Folder = None,
) -> Output:
    """Add a reader that lineage missed. Every later `impact` lists it.

    Example: tidegate lineage add-reader campaign_export --reads daily_sales --owner marketing --reason "pulls nightly"
    """
    from tidegate.operations.follow_up import follow_up
    from tidegate.quality.lineage.impact import added_readers

    context, chosen = opened(project), [column.strip() for column in columns.split(",") if column.strip()]
    dataset = added_readers.add_reader(context, name, reads, owner, reason, namespace, copy, chosen)
    value = {"reader": name, "reads": dataset._asdict(), "owner": owner}
    return Output(
        value, [f"{name}, owned by {owner}, is on record as a reader of {dataset.name}.", *follow_up(context)]
    )


def add_to(app: typer.Typer) -> None:
    register(app, impact, _PANEL)
    register(app, explain, _PANEL)
    lineage = typer.Typer(help="Exchange OpenLineage events, and add readers that send none.", no_args_is_help=True)
    register(lineage, import_events, name="import")
    for command in (export, serve, add_reader):
        register(lineage, command)
    app.add_typer(lineage, name="lineage", rich_help_panel=_PANEL)
