"""An impact as tables and as a Mermaid flowchart."""

import re
from collections.abc import Iterator, Sequence
from datetime import tzinfo

from tidegate import prose
from tidegate.frontends.cli.output import table
from tidegate.quality.lineage.impact.results import EVER, Basis, Impact, Reader, Span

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
