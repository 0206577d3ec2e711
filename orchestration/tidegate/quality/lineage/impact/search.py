"""`find_impact`: the walk through the ledger and through imported runs, and the readers at its ends."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce

from sqlalchemy import select

from tidegate.next_action import REASON, NextAction, Placeholder
from tidegate.project.contracts.copies import Copy
from tidegate.project.settings.cluster import is_on_s3
from tidegate.quality.lineage import copy_history, names, steps
from tidegate.quality.lineage.impact import added_readers, origins
from tidegate.quality.lineage.impact.aliases import Aliases, of_copy
from tidegate.quality.lineage.impact.imported_runs import BadDataset, ImportedRunsWalk
from tidegate.quality.lineage.impact.own_runs import OwnRunsWalk, shown
from tidegate.quality.lineage.impact.results import BadVersion, Basis, Impact, ImpactQuery, Reader, Span, merged
from tidegate.quality.lineage.names import Dataset
from tidegate.quality.lineage.steps import Columns, either
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.schema import lineage
from tidegate.storage.ledger.types import Batch, Version
from tidegate.storage.records import batches, outbox

# One version's part in what a reader had.
Had = tuple[BadVersion, Columns, Span]


def _unseen() -> str:
    name, dataset, owner = map(Placeholder, ("NAME", "DATASET", "OWNER"))
    add = NextAction("lineage add-reader", name, reads=dataset, owner=owner, reason=REASON)
    return (
        "Coverage is unknown: whoever reads a copy, the warehouse or a query's result without sending lineage is not "
        f"listed. Add each one that you learn of: {add}"
    )


def find_impact(context: Context, origin: ImpactQuery) -> Impact:
    """Return who has, or had, what was made from some bad data. It reads the ledger once and changes nothing."""
    return _walk(context, partial(origins.start, origin))


def impact_of(context: Context, bad_batches: Sequence[Batch], bad_versions: Sequence[Version]) -> Impact:
    """The same for batches and versions of any tables."""

    def start(inside: OwnRunsWalk, _: ImportedRunsWalk) -> ImpactQuery:
        inside.add_batches(bad_batches, None)
        for product in {version.product for version in bad_versions}:
            inside.add_versions([version for version in bad_versions if version.product == product], product, None)
        return ImpactQuery()

    return _walk(context, start)


def _walk(context: Context, start: Callable[[OwnRunsWalk, ImportedRunsWalk], ImpactQuery]) -> Impact:
    with context.ledger.read() as tx:
        aliases = Aliases(tx, context)
        inside, outside = OwnRunsWalk(tx, context), ImportedRunsWalk(tx, aliases)
        origin = start(inside, outside)
        # Bad data can leave through a copy and come back in a feed.
        while True:
            bad = inside.listed()
            readers = [*_copies(inside, outside, bad), *_declared(inside, outside, bad)]
            _follow_tables(inside, outside, bad)
            if not _follow_back_in(inside, outside):
                break
        readers += [*outside.readers(), *_added(inside, outside, bad)]
        readers.sort(key=lambda reader: (list(Basis).index(reader.basis), reader.spans[0].since, reader.name))
        untraced = sorted(inside.unknown | outside.unknown)
        unknown = (*untraced, *aliases.unknown, *_blind_spots(inside, readers), _unseen())
        answered = tuple(added_readers.with_answers(tx, origin, readers))
    return Impact(origin, tuple(sorted(inside.batches)), tuple(bad), answered, tuple(sorted(inside.flows)), unknown)


def _reader(name: str, kind: str, basis: Basis, owner: str | None, had: Sequence[Had]) -> Reader:
    return Reader(
        name,
        kind,
        basis,
        owner,
        reads=tuple(sorted({version.product for version, _, _ in had})),
        spans=merged(span for _, _, span in had),
        versions=tuple(sorted({version.version for version, _, _ in had})),
        columns=shown(reduce(either, (columns for _, columns, _ in had))),
    )


def _published(inside: OwnRunsWalk, bad: Sequence[BadVersion], product: str) -> list[Had]:
    return [(v, inside.versions[v.version][1], span) for v in bad if v.product == product for span in v.published]


def _follow(outside: ImportedRunsWalk, dataset: Dataset, basis: Basis, had: Sequence[Had], shown_as: str) -> None:
    for columns in {columns for _, columns, _ in had}:
        spans = [span for _, same, span in had if same == columns]
        outside.follow(BadDataset(dataset, columns, basis), spans, shown_as)


def _follow_copy(
    outside: ImportedRunsWalk, copy: str, places: Sequence[Dataset], basis: Basis, had: Sequence[Had]
) -> None:
    _follow(outside, of_copy(outside.aliases.context, copy), basis, had, copy)
    for place in places:
        products_in: dict[Dataset, set[str]] = {}
        for product in sorted({version.product for version, _, _ in had}):
            for dataset in outside.aliases.of_place(place, product):
                products_in.setdefault(dataset, set()).add(product)
        for dataset, products in products_in.items():
            _follow(outside, dataset, basis, [each for each in had if each[0].product in products], copy)


def _taken(bad: Columns, chosen: Sequence[str] | None, copy: Copy | None) -> Columns:
    """A copy's filter may turn on a bad column that the copy does not have."""
    if bad is None or (copy and copy.where):
        return None
    return bad.intersection(chosen) if chosen else bad


def _copies(inside: OwnRunsWalk, outside: ImportedRunsWalk, bad: Sequence[BadVersion]) -> Iterator[Reader]:
    context, by_id = inside.context, {version.version: version for version in bad}
    found: dict[str, dict[Dataset, list[Had]]] = {}
    for held in copy_history.of_versions(inside.tx, by_id):
        columns = inside.versions[held.version_id][1]
        columns = _taken(columns, held.columns, context.project.copies.get(held.copy))
        if columns != frozenset():
            had = by_id[held.version_id], columns, Span(held.since, held.until)
            found.setdefault(held.copy, {}).setdefault(held.place, []).append(had)
    for name, places in found.items():
        for place, there in places.items():
            _follow_copy(outside, name, [place], Basis.OBSERVED, there)
        copy = context.project.copies.get(name)
        every = [had for there in places.values() for had in there]
        yield _reader(name, "copy", Basis.OBSERVED, copy.owner if copy else None, every)


def _declared(inside: OwnRunsWalk, outside: ImportedRunsWalk, bad: Sequence[BadVersion]) -> Iterator[Reader]:
    context, latest = inside.context, steps.latest_keys(inside.tx) if bad else {}
    for copy in context.project.copies.values():
        offered = [each for product in copy.products for each in _published(inside, bad, product)]
        had = [(v, taken, span) for v, c, span in offered if (taken := _taken(c, copy.columns, copy)) != frozenset()]
        if had and not copy.managed:
            # Nobody saw its owner refresh it.
            lasting = [(version, columns, Span(span.since)) for version, columns, span in had]
            _follow_copy(outside, copy.name, names.of_unmanaged(context, copy), Basis.DECLARED, lasting)
            yield _reader(copy.name, "copy", Basis.DECLARED, copy.owner, had)
    exposed: dict[steps.DbtExposure, list[Had]] = {}
    for product in sorted({version.product for version in bad} & latest.keys()):
        build = inside.build(latest[product][1])
        for exposure in build.exposures if build else ():
            exposed.setdefault(exposure, []).extend(_published(inside, bad, product))
    for exposure, had in exposed.items():
        if had and exposure.name not in context.project.copies:
            yield _reader(exposure.name, "exposure", Basis.DECLARED, exposure.owner, had)


def _follow_tables(inside: OwnRunsWalk, outside: ImportedRunsWalk, bad: Sequence[BadVersion]) -> None:
    for product in sorted({version.product for version in bad}):
        _follow(outside, names.own(inside.context, product), Basis.OBSERVED, _published(inside, bad, product), product)
    landed: dict[tuple[str, BadDataset], list[Span]] = {}
    for batch, columns in inside.batches.values():
        bad_dataset = BadDataset(names.own(inside.context, batch.feed), columns, Basis.OBSERVED)
        landed.setdefault((batch.feed, bad_dataset), []).append(Span(batch.landed_at))
    for (feed, bad_dataset), spans in landed.items():
        outside.follow(bad_dataset, spans, feed)


def _follow_back_in(inside: OwnRunsWalk, outside: ImportedRunsWalk) -> bool:
    """Mark the batches that landed from something that was bad at the time. Return whether there were new ones."""
    before = len(inside.batches)
    for bad_dataset, spans in outside.written.items():
        landed = [
            b for b in _landed_from(inside, outside, bad_dataset.dataset) if any(s.holds(b.landed_at) for s in spans)
        ]
        if new := [batch for batch in landed if batch.id not in inside.batches]:
            inside.add_batches(new, None)
        inside.flows |= {(str(bad_dataset.dataset), batch.feed) for batch in landed}
    return len(inside.batches) > before


def _landed_from(inside: OwnRunsWalk, outside: ImportedRunsWalk, dataset: Dataset) -> list[Batch]:
    context, table = inside.context, schema.batches
    if (feed := outside.aliases.table(dataset)) in context.project.feeds:
        return batches.find(inside.tx, table.c.feed == feed)
    dataset = names.by_convention(dataset)
    if dataset.namespace != "file" and not is_on_s3(dataset.namespace):
        return []
    parts = dataset.name.split("/")
    endings = ["/".join(parts[start:]) for start in range(len(parts))]
    named = batches.find(inside.tx, table.c.feed.in_(context.project.feeds), table.c.name.in_(endings))
    return [batch for batch in named if names.landed(context, batch) == dataset]


def _added(inside: OwnRunsWalk, outside: ImportedRunsWalk, bad: Sequence[BadVersion]) -> Iterator[Reader]:
    for (name, dataset), owner in added_readers.added_readers(inside.tx).items():
        table, same = outside.aliases.table(dataset), outside.aliases.group(dataset)
        spans = [span for bad_dataset, each in outside.written.items() if bad_dataset.dataset in same for span in each]
        spans += [Span(batch.landed_at) for batch, _ in inside.batches.values() if batch.feed == table]
        if had := _published(inside, bad, table or ""):
            yield _reader(name, "added", Basis.DECLARED, owner, had)
        elif spans:
            yield Reader(name, "added", Basis.DECLARED, owner, (table or str(dataset),), merged(spans))


def _blind_spots(inside: OwnRunsWalk, readers: Sequence[Reader]) -> Iterator[str]:
    if unwatched := sorted({r.name for r in readers if r.basis is Basis.DECLARED and r.kind != "dataset"}):
        yield f"No lineage shows what {', '.join(unwatched)} read, or when. Bad data can stay there after a correction."
    products = {version.product for version, _ in inside.versions.values()}
    if any(message.subject in products for message in outbox.pending(inside.tx, outbox.OutboxTopic.DELIVER)):
        status = NextAction("status")
        yield f"A delivery is under way or has failed, so a copy may differ from its record. See: {status}"
    if inside.tx.scalar(select(lineage.runs.c.id).limit(1)) is None:
        yield "No other tool's lineage has been imported, so no job outside Tidegate is listed."
