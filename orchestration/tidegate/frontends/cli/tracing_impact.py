"""`impact`."""

from dataclasses import asdict
from datetime import datetime, timedelta
from typing import Annotated
from zoneinfo import ZoneInfo

import typer

from tidegate.errors import TidegateError
from tidegate.frontends.cli.commands import First, Folder, Last, Reason, opened
from tidegate.frontends.cli.output import Output

Namespace = Annotated[str | None, typer.Option(help="The dataset's namespace, if several have its name.")]


def impact(
    dataset: Annotated[str | None, typer.Argument(help="A feed, model or product, or another tool's dataset.")] = None,
    column: Annotated[str | None, typer.Option(help="Only this column is bad.")] = None,
    batch: Annotated[list[int] | None, typer.Option(help="This batch is bad. Can be repeated.")] = None,
    version: Annotated[list[str] | None, typer.Option(help="This version is bad. Can be repeated.")] = None,
    first: First = None,
    last: Last = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="Only what was written from this time on.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Only what was written up to this time.")] = None,
    namespace: Namespace = None,
    mermaid: Annotated[bool, typer.Option("--mermaid", help="Print a Mermaid flowchart.")] = False,
    confirm: Annotated[str | None, typer.Option(metavar="READER", help="Record that it had this data.")] = None,
    deny: Annotated[str | None, typer.Option(metavar="READER", help="Record that it did not.")] = None,
    reason: Reason = "",
    project: Folder = None,
) -> Output:
    """List the versions, copies and readers that some bad data reached, and when.

    Example: tidegate impact sales --column amount --from 2026-03-01 --to 2026-03-02
    """
    from tidegate.frontends.cli import tracing_views
    from tidegate.project.partitions import Period
    from tidegate.quality.lineage.impact.added_readers import answer
    from tidegate.quality.lineage.impact.results import ImpactQuery
    from tidegate.quality.lineage.impact.search import find_impact

    if confirm and deny:
        raise TidegateError("--confirm and --deny each need their own reason. Give one at a time.")
    context = opened(project)
    zone = ZoneInfo(context.project.calendar.timezone)
    written = Period(_moment(since, zone, ends=False), _moment(until, zone, ends=True))
    origin = ImpactQuery(dataset, namespace, column, tuple(batch or ()), tuple(version or ()), first, last, written)
    found = find_impact(context, origin)
    if reader := confirm or deny:
        answer(context, found, reader, bool(confirm), reason)
        found = find_impact(context, origin)
    chart = list(tracing_views.flowchart(found)) if mermaid else []
    value = {
        **vars(found),
        "origin": asdict(found.origin),
        "versions": [vars(bad) | {"published": [span._asdict() for span in bad.published]} for bad in found.versions],
        "readers": [
            vars(each) | {"spans": [span._asdict() for span in each.spans], "answer": each.answer and vars(each.answer)}
            for each in found.readers
        ],
        **({"mermaid": "\n".join(chart)} if mermaid else {}),
    }
    return Output(value, chart or tracing_views.impact_lines(found, zone))


def _moment(written: str | None, zone: ZoneInfo, *, ends: bool) -> datetime | None:
    if written is None:
        return None
    try:
        moment = datetime.fromisoformat(written)
    except ValueError:
        moment = datetime.min
    if not 1000 < moment.year < 9000:
        raise TidegateError(f"{written!r} is no time. Write it like 2026-03-01 or 2026-03-01T06:00Z.")
    whole_day = timedelta(days=ends and len(written) <= len("2026-03-01"))
    return moment.replace(tzinfo=moment.tzinfo or zone) + whole_day
