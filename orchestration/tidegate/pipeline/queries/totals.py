"""Explains a product's total: by release, and for the release that moved it, by segment and by cause."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

from tidegate.engines.local.workspace import open_workspace
from tidegate.errors import TidegateError
from tidegate.next_action import NextAction
from tidegate.pipeline.release import history
from tidegate.pipeline.release.history import Contents, ReleaseFigures
from tidegate.quality.classification.explanations import masked_load, masked_segment
from tidegate.quality.classification.table_masks import masker_for
from tidegate.quality.lineage.explain import moves
from tidegate.quality.lineage.explain.causes import causes_of
from tidegate.quality.lineage.explain.moves import Pair
from tidegate.quality.lineage.explain.results import CodeEdit, Segment, SourceLoad
from tidegate.quality.lineage.explain.segments import segments_of
from tidegate.quality.lineage.totals.kinds import figures_of
from tidegate.quality.lineage.totals.names import Measure
from tidegate.quality.lineage.totals.sums import sums_of
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Label, ReleaseKind
from tidegate.storage.records import releases

_MOST_RELEASES = 10


@dataclass(frozen=True)
class Move:
    release: int
    # The release that it is compared with, which is 0 for the first.
    since: int
    before: Decimal | None
    after: Decimal | None
    # Those that account for most of it.
    partitions: tuple[str, ...]
    segments: tuple[Segment, ...]
    sources: tuple[SourceLoad, ...] = ()
    code: tuple[CodeEdit, ...] = ()
    contracts: tuple[CodeEdit, ...] = ()
    # Why its causes could not be looked for.
    untraced: str = ""


@dataclass(frozen=True)
class ExplainedTotal:
    product: str
    column: str
    measure: Measure
    releases: tuple[ReleaseFigures, ...]
    move: Move | None


def explain_total(
    context: Context, product: str, column: str, since: int | None, through: int | None
) -> ExplainedTotal:
    """With `since`, the move is all that has happened after that release."""
    table, masker = context.project.product(product).table, masker_for(context, product)
    measure = figures_of(context, product)[column]
    listed = _listed(context, product, since, through)
    held = history.versions_in(listed)
    with context.ledger.read() as tx:
        labels = history.labels_of(tx, context.project, product, held)
    # Partitions that somebody has called bad are the ones to explain. A whole table is called bad long after its move.
    doubted = {number for number, each in labels.items() if each.label is Label.SUSPECT and table.grain}
    with open_workspace(context.home.settings.memory_limit) as space:
        sums = sums_of(context, space, table, column, held)
        figures = {number: each.figure(measure) for number, each in sums.items()}
        shown = tuple[ReleaseFigures, ...]()
        for each in listed:
            shown += (history.figures_at(each, labels, sums, measure, shown[-1] if shown else None),)
        base = listed[0] if listed[0].release.id <= (since or 0) else None
        span = (base, listed[-1]) if since else _moved(listed, figures, doubted)
        pairs = moves.pairs_between(span[0].held if span[0] else {}, span[1].held, figures, doubted) if span else []
        if not span or not pairs:
            return ExplainedTotal(product, column, measure, shown, None)
        pairs = [pair for pair in pairs if pair.new and pair.new.id in doubted] or pairs
        pairs = moves.largest({p: abs(p.step) for p in pairs}, [p for p in pairs if p.new and p.new.id in doubted])
        segments = segments_of(context, space, table, column, pairs, masker.hides)
        try:
            (sources, code, contracts), untraced = causes_of(context, space, column, pairs), ""
        except TidegateError as error:
            (sources, code, contracts), untraced = ((), (), ()), str(error)
    before, after = (history.figures_at(each, labels, sums, measure).total if each else None for each in span)
    move = Move(
        span[1].release.id,
        span[0].release.id if span[0] else 0,
        before,
        after,
        tuple(sorted(pair.partition for pair in pairs if pair.partition)),
        tuple(masked_segment(masker, each) for each in segments),
        tuple(masked_load(masker_for(context, each.feed), each) for each in sources),
        code,
        contracts,
        untraced,
    )
    return ExplainedTotal(product, column, measure, shown, move)


def _listed(context: Context, product: str, since: int | None, through: int | None) -> list[Contents]:
    """Return the releases to show. The first is the one that was in force at `since`, if any was."""
    if since and through and since > through:
        raise TidegateError(f"--since {since} is later than --release {through}. Change them round.")
    with context.ledger.read() as tx:
        for number in (each for each in (since, through) if each is not None):
            releases.get(tx, number)
        own = [number for number in history.releases_of(tx, product) if number <= (through or number)]
        if not own:
            when = f"by release {through}" if through else "yet"
            raise TidegateError(f"Nothing of {product} was published {when}. See: {NextAction('status', product)}")
        base = [number for number in own if number <= (since or 0)][-1:]
        later = [number for number in own if number > (since or 0)]
        return history.contents_at(tx, product, [*base, *later[len(base) - _MOST_RELEASES :]])


def _moved(
    listed: Sequence[Contents], figures: Mapping[int, Decimal], doubted: set[int]
) -> tuple[Contents | None, Contents] | None:
    """Return the releases before and after. Taking rows back is the answer to a move, and not its cause."""
    spans = {
        after.release.id: (before, after)
        for before, after in zip([None, *listed], listed, strict=False)
        # A full list may not begin with the product's first release.
        if before or len(listed) < _MOST_RELEASES
        if after.release.kind not in (ReleaseKind.ROLLBACK, ReleaseKind.WITHDRAWAL)
    }
    if bad := [span for span in spans.values() if any(span[1].held[key].id in doubted for key in span[1].published)]:
        return bad[0][0], bad[-1][1]
    by_release: dict[int, list[Pair]] = {
        number: moves.pairs_between(before.held if before else {}, after.held, figures)
        for number, (before, after) in spans.items()
        if before or len(spans) == 1
    }
    return spans.get(moves.furthest(by_release) or 0)
