"""`explain`, for a column's total."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from tidegate import clock, prose
from tidegate.next_action import NextAction
from tidegate.operations.definitions.incidents import OpenIncident, WidenIncident
from tidegate.operations.formatting import table
from tidegate.operations.handlers.releases.figures import figure_cells
from tidegate.operations.handlers.tracing.edits import edit_lines
from tidegate.pipeline.labels import incident_data
from tidegate.pipeline.queries.totals import ExplainedTotal, Move, explain_total
from tidegate.project.settings.incidents import IncidentClass
from tidegate.quality.lineage.explain import repeats
from tidegate.quality.lineage.explain.results import SourceBatch, SourceLoad
from tidegate.quality.lineage.totals.names import Measure
from tidegate.storage.context import Context
from tidegate.storage.records import batches, incidents
from tidegate.storage.records.incidents import Incident

_OFFERED = {each.operation.name: each.operation for each in (OpenIncident, WidenIncident)}
_MOST_FEEDS = 3
Offer = tuple[str, NextAction]


def total_of(
    context: Context, product: str, column: str, since: int | None, release: int | None
) -> tuple[dict[str, Any], Iterator[str]]:
    found = explain_total(context, product, column, since, release)
    offers = list(_offers(context, found, found.move)) if found.move else []
    value = asdict(found)
    if found.move:
        value["move"]["summary"] = _summary(found, found.move)
        for load, each in zip(found.move.sources, value["move"]["sources"], strict=True):
            each["summary"] = list(_load_lines(load))
    value["offers"] = [
        {"text": text, "command": str(it), "operation": it.operation, "values": _OFFERED[it.operation].values_of(it)}
        for text, it in offers
    ]
    return value, _lines(context, found, offers)


def _lines(context: Context, found: ExplainedTotal, offers: list[Offer]) -> Iterator[str]:
    named = f"{found.product}.{found.column}"
    yield (
        f"The total of {named}, by release:"
        if found.measure is Measure.SUM
        else f"{named} does not add up, so this is the mean of its rows, by release:"
    )
    rows = map(figure_cells, found.releases)
    yield from table(("release", "made", "rows", found.column, "change", "labels"), rows, "  ")
    yield ""
    if move := found.move:
        yield _summary(found, move)
        yield from _move_lines(context, move)
    else:
        yield "There is no move to explain: nothing here has an earlier figure to be compared with."
    with context.ledger.read() as tx:
        stopped = [each for each in batches.quarantined(tx) if each.feed in context.project.ancestors(found.product)]
    for batch in [each for each in stopped if not each.accepted_at][-3:]:
        see = NextAction("quarantine show", batch.id)
        yield f"Batch {batch.id} of {batch.feed} is in quarantine, and is in none of these figures. See: {see}"
    yield from (line for text, action in offers for line in ("", f"{text}: {action}"))


def _summary(found: ExplainedTotal, move: Move) -> str:
    usual = " New partitions are compared with a usual one." * any(each.usual for each in move.segments)
    if not move.since:
        return f"Up to release {move.release} there is no earlier one to compare with.{usual}"
    between = [each.release for each in found.releases if move.since < each.release <= move.release]
    which = (
        f"Release {move.release}" if len(between) == 1 else f"The releases after {move.since}, up to {move.release},"
    )
    if move.before is None or move.after is None:
        return f"{which} moved it. The total is not known on both sides: rows have expired, or have no value."
    if move.before == move.after:
        return f"{which} changed rows, and left it at {prose.amount(move.after)}."
    figures = f"from {prose.amount(move.before)} to {prose.amount(move.after)}"
    return f"{which} moved it {figures}: {prose.change(move.before, move.after)}.{usual}"


def _move_lines(context: Context, move: Move) -> Iterator[str]:
    for each in move.segments:
        before, after, change = *map(prose.amount, (each.before, each.after)), prose.change(each.before, each.after)
        figures = f"{after}, against {before} on {each.usual}" if each.usual else f"{before} -> {after}"
        yield f"  {each.column} {prose.quoted(each.value)}: {figures}, change {change}"
    notable = [load for load in move.sources if load.repeats or load.sums] or move.sources[:_MOST_FEEDS]
    for load in notable:
        yield from ("", f"From the feed {load.feed}:", *(f"  {line}" for line in _load_lines(load)))
    if others := [
        f"{e.feed} ({e.rows_after:,} rows against {e.rows_before:,})" for e in move.sources if e not in notable
    ]:
        yield f"Other feeds with new batches: {prose.some(others)}."
    yield from edit_lines(move.code, move.contracts)
    if not (move.sources or move.code or move.contracts):
        yield move.untraced or "No batch, code or contract behind it differs."


def _named(listed: tuple[SourceBatch, ...]) -> str:
    return prose.some((f"batch {each.id} ({each.name})" for each in listed), 3)


def _load_lines(load: SourceLoad) -> Iterator[str]:
    yield from map(repeats.worded, load.repeats)
    now = f"{prose.count(load.rows_after, 'row')} in {_named(load.batches)}" if load.batches else "no new batch"
    # One usual batch can stand against several new ones.
    like = "" if load.rows_before == sum(each.rows for each in load.replaced) else "as many like "
    before = f", against {load.rows_before:,} in {like}{_named(load.replaced)}" if load.replaced else ""
    yield f"It has {now}{before}."
    for each in (each for each in load.sums if each.before != each.after):
        against = f", against {prose.amount(each.before)}" if load.replaced else ""
        yield f"Their {each.column} adds up to {prose.amount(each.after)}{against}."


def _offers(context: Context, found: ExplainedTotal, move: Move) -> Iterator[Offer]:
    with context.ledger.read() as tx:
        covering = [each for each in incidents.still_open(tx) if found.product in each.tables]
        covering = [each for each in covering if not each.failure.is_absence]
        bad = {each.id: incident_data.called_bad(tx, context.project, each)[0] for each in covering}
    # One that a rule opened is about rows that were stopped.
    if not (own := [each for each in covering if not each.automatic or each.published_at]):
        first, last = (move.partitions[0], move.partitions[-1]) if move.partitions else (None, None)
        is_repeat = any(load.repeats for load in move.sources)
        failure = IncidentClass.DUPLICATE if is_repeat else IncidentClass.WRONG_VALUE
        title = f"{found.column} of {found.product} is wrong"
        told = {"class_": failure, "from_": first, "to": last, "figure": found.column, "title": title}
        yield "If that is wrong, open an incident", NextAction("incident open", product=found.product, **told)
    for incident in own:
        yield from _widenings(context, incident, move, {batch.id for batch in bad[incident.id]})


def _widenings(context: Context, incident: Incident, move: Move, known: set[int]) -> Iterator[Offer]:
    """A repeated load is likelier to be at fault than new code, and new code than a batch that came as usual."""
    repeated = [load for load in move.sources if load.repeats]
    for load in repeated or (() if move.code else move.sources[:1]):
        numbers = [each.batch for each in load.repeats] or [each.id for each in load.batches]
        if new := tuple(number for number in numbers if number not in known):
            why = "a repeated load" if repeated else f"it moved the total in release {move.release}"
            widen = NextAction("incident widen", incident.id, product=load.feed, batch=new, reason=why)
            yield f"If it began in {load.feed}, add that to incident {incident.id}", widen
    project, edited = context.project, {edit.name for edit in move.code}
    # A source that replays its events within a file sends no corrected one, so the first model has to remove them.
    replayed = {load.feed for load in repeated if any(not each.of for each in load.repeats)}
    for name, product in project.products.items():
        is_upstream = name not in incident.tables and not set(project.descendants(name)).isdisjoint(incident.tables)
        is_edited = not edited.isdisjoint(project.nodes[node].name for node in product.nodes)
        if is_upstream and (is_edited or replayed.intersection(product.feeds)):
            days = move.partitions or (project.start.isoformat(), clock.now().date().isoformat())
            first, last = (days[0], days[-1]) if product.table.grain else (None, None)
            where = {"product": name, "from_": first, "to": last, "release": move.release}
            why = "its code changed" if is_edited else "it keeps repeated rows"
            doubt = f"it began in {name}" if is_edited else f"{name} should have removed the repeats"
            widen = NextAction("incident widen", incident.id, **where, reason=why)
            yield f"If {doubt}, add that to incident {incident.id}", widen
