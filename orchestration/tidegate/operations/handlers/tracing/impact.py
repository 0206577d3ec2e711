"""`impact`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from datetime import datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo

from tidegate import prose
from tidegate.errors import TidegateError
from tidegate.operations.definitions.tracing import FindImpact
from tidegate.operations.execution import Call
from tidegate.operations.formatting import table
from tidegate.operations.result import OperationResult
from tidegate.project.partitions import Period
from tidegate.quality.lineage.impact.added_readers import answer
from tidegate.quality.lineage.impact.results import EVER, Basis, Impact, ImpactQuery, Reader, Span
from tidegate.quality.lineage.impact.search import find_impact


def impact(call: Call, given: FindImpact) -> OperationResult:
    if given.confirm and given.deny:
        raise TidegateError("--confirm and --deny each need their own reason. Give one at a time.")
    context = call.context
    zone = ZoneInfo(context.project.calendar.timezone)
    written = Period(_moment(given.since, zone, ends=False), _moment(given.until, zone, ends=True))
    named = tuple(given.batch), tuple(given.version)
    origin = ImpactQuery(given.dataset, given.namespace, given.column, *named, given.first, given.last, written)
    found = find_impact(context, origin)
    if reader := given.confirm or given.deny:
        answer(context, found, reader, bool(given.confirm), given.reason)
        found = find_impact(context, origin)
    chart = list(flowchart(found)) if given.mermaid else []
    value = {
        **vars(found),
        "origin": asdict(found.origin),
        "versions": [vars(bad) | {"published": [span._asdict() for span in bad.published]} for bad in found.versions],
        "readers": [
            vars(each) | {"spans": [span._asdict() for span in each.spans], "answer": each.answer and vars(each.answer)}
            for each in found.readers
        ],
        **({"mermaid": "\n".join(chart)} if given.mermaid else {}),
    }
    return OperationResult(value, chart or impact_lines(found, zone))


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


_HEADINGS = {
    Basis.OBSERVED: "Observed, in runs and deliveries:",
    Basis.DECLARED: "Only declared, with the time in which it could have taken the data:",
    Basis.UNKNOWN: "Unknown, because a run began earlier and was never seen to end:",
}
_SPANS_SHOWN = 3


def impact_lines(found: Impact, zone: tzinfo) -> Iterator[str]:
    if found.batches:
        yield f"Bad batches: {', '.join(map(str, found.batches))}."
    if not found.versions and not found.readers:
        yield "Nothing on record was made from it."
    if found.versions:
        yield f"Affected versions (times are in {zone}):"
        rows = [
            (
                bad.product,
                bad.partition,
                bad.version,
                _columns(bad.columns),
                _when(bad.published, zone) or "never",
                f"version {bad.same_rows_as}, built without it, has the same rows" if bad.same_rows_as else "",
            )
            for bad in found.versions
        ]
        yield from table(("product", "partition", "version", "columns", "published", ""), rows, "  ")
    for basis, heading in _HEADINGS.items():
        if listed := [reader for reader in found.readers if reader.basis is basis]:
            yield from ("", heading)
            cells = (
                (r.name, r.kind, r.owner or "unknown", ", ".join(r.reads), _when(r.spans, zone), _said(r))
                for r in listed
            )
            yield from table(("reader", "kind", "owner", "from", "had bad data", "answer"), cells, "  ")
    yield from ("", "What lineage cannot see:")
    yield from (f"  {gap}" for gap in found.unknown)


def _columns(columns: Sequence[str] | None) -> str:
    return "all" if columns is None else ", ".join(columns)


def _when(spans: Sequence[Span], zone: tzinfo) -> str:
    def shown(span: Span) -> str:
        since = "the start" if span.since == EVER else f"{span.since.astimezone(zone):%Y-%m-%d %H:%M}"
        return f"{since} to {span.until.astimezone(zone):%Y-%m-%d %H:%M}" if span.until else f"since {since}"

    if len(spans) > _SPANS_SHOWN:
        return f"{shown(Span(spans[0].since, spans[-1].until))}, in {len(spans)} stretches"
    return "; ".join(map(shown, spans))


def _said(reader: Reader) -> str:
    answer = reader.answer
    return f"{'confirmed' if answer.confirmed else 'denied'} by {answer.actor}: {answer.reason}" if answer else ""


def flowchart(found: Impact) -> Iterator[str]:
    """Solid arrows were observed, and dotted ones were not."""
    labels = {name: name for flow in found.flows for name in flow}
    for product in dict.fromkeys(bad.product for bad in found.versions):
        labels[product] = f"{product}, {prose.count(sum(bad.product == product for bad in found.versions), 'version')}"
    arrows = [(source, "-->", target) for source, target in found.flows]
    for reader in found.readers:
        labels[reader.name] = ", ".join(filter(None, (reader.name, reader.owner, "denied" if reader.denied else "")))
        for source in reader.reads:
            labels.setdefault(source, source)
            arrows.append((source, "-->" if reader.basis is Basis.OBSERVED else f"-. {reader.basis} .->", reader.name))
    ids = {name: f"n{number}" for number, name in enumerate(labels)}
    yield "flowchart LR"
    yield from (f'  {ids[name]}["{_as_text(label)}"]' for name, label in labels.items())
    yield from (f"  {ids[source]} {arrow} {ids[target]}" for source, arrow, target in arrows)
    yield '  unseen["Readers that send no lineage are unknown"]'


def _as_text(label: str) -> str:
    return re.sub(r"[^\w ,./()-]", lambda match: f"#{ord(match[0])};", label)
