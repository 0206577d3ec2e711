"""The handlers of `scores`, `metrics` and `site`."""

import sys
from contextlib import suppress
from dataclasses import asdict

from prometheus_client import CollectorRegistry, generate_latest, start_http_server, write_to_textfile

from tidegate.errors import TidegateError
from tidegate.frontends.own_operations import Metrics, Scores, WriteSite
from tidegate.frontends.web.measures.audience import tables_to_report
from tidegate.frontends.web.measures.metrics import Snapshot, registry_of
from tidegate.frontends.web.measures.scores import shown
from tidegate.frontends.web.measures.table_quality import read_table_quality
from tidegate.frontends.web.static_site import write_site
from tidegate.next_action import NextAction
from tidegate.operations.execution import Call
from tidegate.operations.formatting import table
from tidegate.operations.result import OperationResult
from tidegate.pipeline.status.reader import read_status
from tidegate.project.settings.site import Dimension
from tidegate.storage.context import open_context


def scores(call: Call, given: Scores) -> OperationResult:
    context = call.context
    listed = tables_to_report(context)
    if given.table and context.project.table(given.table).name not in listed:
        see = NextAction("access show", help=True)
        raise TidegateError(f"The role in TIDEGATE_ROLE may not read {given.table}. See: {see}")
    with context.ledger.read() as tx:
        table_measures = read_table_quality(
            tx, context, read_status(tx, context), [given.table] if given.table else listed
        )
    found = {each: measures.quality for each, measures in table_measures.items()}

    rows = []
    for name, each in found.items():
        change = None if each.change is None else f"{each.change:+.1f}"
        rows.append((name, shown(each.score.composite), change, *map(shown, each.score.dimensions.values())))
    lines = list(table(("table", "composite", "change", *Dimension), rows))
    if given.table and (trend := found[given.table].trend):
        lines += ["", *table(("partition", "composite"), ((key, shown(score)) for key, score in trend.items()))]
    value = [{"table": each, **asdict(q.score), "change": q.change, "trend": q.trend} for each, q in found.items()]
    return OperationResult(value, lines)


def metrics(call: Call, given: Metrics) -> OperationResult:
    if given.to and given.serve:
        raise TidegateError("Metrics go either to a file or over HTTP. Drop --to or --serve.")
    # Not the call's own context, whose lease would keep retention and erasure waiting for as long as this serves.
    context = open_context(call.home)
    # A wrong role is said now, and not at the first scrape.
    tables_to_report(context)
    registry = registry_of(context.home)
    if given.serve:
        return _serve(registry, given.host, given.port)
    if given.to:
        if given.to.is_dir() or not given.to.parent.is_dir():
            raise TidegateError(f"{given.to} cannot be written. Name a file in a folder that exists.")
        write_to_textfile(str(given.to), registry)
        return OperationResult({"file": given.to}, [f"Wrote {given.to}."])
    snapshot = list(registry.collect())
    samples = [{"name": s.name, "labels": s.labels, "value": s.value} for family in snapshot for s in family.samples]
    text = generate_latest(Snapshot(snapshot)).decode()
    return OperationResult(samples, text.removesuffix("\n").split("\n"))


def _serve(registry: CollectorRegistry, host: str, port: int) -> OperationResult:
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
    return OperationResult({"url": url}, ["Stopped."])


def site(call: Call, given: WriteSite) -> OperationResult:
    written = write_site(call.context, given.to, given.role)
    audience = f" for the role {written.role}" if written.role else ""
    lines = [f"Wrote {written.pages} pages{audience}. Open {(written.folder / 'index.html').as_uri()}"]
    return OperationResult(asdict(written), [*lines, *(f"Warning: {warning}" for warning in written.warnings)])
