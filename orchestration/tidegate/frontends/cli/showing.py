"""`scores`, `metrics` and `site`."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Annotated

import typer

from tidegate.errors import TidegateError
from tidegate.frontends.cli.commands import Folder, opened, register
from tidegate.frontends.cli.output import Output, progress, table

if TYPE_CHECKING:
    from prometheus_client import CollectorRegistry


def scores(
    name: Annotated[str | None, typer.Argument(metavar="[TABLE]", help="Only this table, with its trend.")] = None,
    project: Folder = None,
) -> Output:
    """Score each table's quality from 0 to 100, in six dimensions and as one composite.

    Example: tidegate scores daily_sales
    """
    from tidegate.frontends.web.measures.audience import tables_to_report
    from tidegate.frontends.web.measures.scores import shown
    from tidegate.frontends.web.measures.table_quality import read_table_quality
    from tidegate.pipeline.status.reader import read_status
    from tidegate.project.settings.site import Dimension

    context = opened(project)
    listed = tables_to_report(context)
    if name and context.project.table(name).name not in listed:
        raise TidegateError(f"The role in TIDEGATE_ROLE may not read {name}. See: tidegate access show --help")
    with context.ledger.read() as tx:
        standings = read_table_quality(tx, context, read_status(tx, context), [name] if name else listed)
    found = {each: standing.quality for each, standing in standings.items()}

    def lines() -> Iterator[str]:
        yield from table(
            ("table", "composite", "change", *Dimension),
            (
                (
                    each,
                    shown(quality.score.composite),
                    None if quality.change is None else f"{quality.change:+.1f}",
                    *map(shown, quality.score.dimensions.values()),
                )
                for each, quality in found.items()
            ),
        )
        if name and found[name].trend:
            yield ""
            yield from table(("partition", "composite"), ((k, shown(v)) for k, v in found[name].trend.items()))

    value = [{"table": each, **asdict(q.score), "change": q.change, "trend": q.trend} for each, q in found.items()]
    return Output(value, lines())


def metrics(
    to: Annotated[Path | None, typer.Option(metavar="FILE", help="Write them there, for a textfile collector.")] = None,
    serve: Annotated[bool, typer.Option("--serve", help="Answer scrapes until stopped with Ctrl-C.")] = False,
    host: Annotated[str, typer.Option(help="With --serve. There is no login.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="With --serve. 0 picks a free one.")] = 9464,
    project: Folder = None,
) -> Output:
    """Give metrics in Prometheus format: printed, in a file, or over HTTP.

    Example: tidegate metrics --serve --port 9464
    """
    from prometheus_client import generate_latest, write_to_textfile

    from tidegate.frontends.web.measures.audience import tables_to_report
    from tidegate.frontends.web.measures.metrics import registry_of

    if to and serve:
        raise TidegateError("Metrics go either to a file or over HTTP. Drop --to or --serve.")
    context = opened(project)
    # A wrong role is said now, and not at the first scrape.
    tables_to_report(context)
    registry = registry_of(context.home)
    if serve:
        return _serve(registry, host, port)
    if to:
        if to.is_dir() or not to.parent.is_dir():
            raise TidegateError(f"{to} cannot be written. Name a file in a folder that exists.")
        write_to_textfile(str(to), registry)
        return Output({"file": to}, [f"Wrote {to}."])
    snapshot = list(registry.collect())
    samples = [{"name": s.name, "labels": s.labels, "value": s.value} for family in snapshot for s in family.samples]
    text = generate_latest(SimpleNamespace(collect=lambda: snapshot)).decode()
    return Output(samples, text.removesuffix("\n").split("\n"))


def _serve(registry: "CollectorRegistry", host: str, port: int) -> Output:
    from prometheus_client import start_http_server

    try:
        server, thread = start_http_server(port, host, registry)
    except OSError as error:
        raise TidegateError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Try another --port or --host."
        ) from None
    url = f"http://{f'[{host}]' if ':' in host else host}:{server.server_port}/metrics"
    with server, suppress(KeyboardInterrupt):
        print(f"Serving metrics at {url}", file=sys.stderr, flush=True)
        thread.join()
    return Output({"url": url}, ["Stopped."])


def site(
    to: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Default: `site.folder`, which is site.")] = None,
    role: Annotated[str | None, typer.Option(help="Show only what this role may read. Or set TIDEGATE_ROLE.")] = None,
    project: Folder = None,
) -> Output:
    """Write the catalog, dashboards and incident pages as a static site.

    Example: tidegate site --to public --role analysts
    """
    from tidegate.frontends.web.static_site import write_site

    with progress() as tell:
        written = write_site(replace(opened(project), progress=tell), to, role)
    audience = f" for the role {written.role}" if written.role else ""
    lines = [f"Wrote {written.pages} pages{audience}. Open {(written.folder / 'index.html').as_uri()}"]
    return Output(asdict(written), [*lines, *(f"Warning: {warning}" for warning in written.warnings)])


def add_to(app: typer.Typer) -> None:
    for command in (site, scores, metrics):
        register(app, command, "Learning")
