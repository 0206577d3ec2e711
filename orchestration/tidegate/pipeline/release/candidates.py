"""The earlier releases that a product could go back to, and the last good one among them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import median_low

from sqlalchemy import Connection

from tidegate import prose
from tidegate.engines.errors import EngineError
from tidegate.engines.local.workspace import open_workspace
from tidegate.errors import TidegateError
from tidegate.pipeline.labels.derivation import Labelled
from tidegate.pipeline.release import history, rollback
from tidegate.pipeline.release.history import Contents, ReleaseFigures
from tidegate.pipeline.release.shared_causes import Inputs
from tidegate.quality.classification.table_masks import masker_for
from tidegate.quality.lineage.totals.kinds import figures_of
from tidegate.quality.lineage.totals.names import Measure
from tidegate.quality.lineage.totals.sums import Sum, sums_of
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Label, ReleaseKind, Version
from tidegate.storage.records import batches

_MOST_CANDIDATES = 8
_NOT_GOOD = (Label.PROVISIONAL, Label.SUSPECT)
# Rows are short below this share of the usual, which so many earlier versions give, or else so many partitions.
_SHORT, _USUAL_VERSIONS, _USUAL_PARTITIONS, _FEWEST_PARTITIONS = 0.8, 3, 7, 2


@dataclass(frozen=True)
class Candidate:
    figures: ReleaseFigures
    # Why it is not good, if it is not.
    objection: str
    # It cannot be gone back to at all.
    refused: bool
    is_short: bool


@dataclass(frozen=True)
class Candidates:
    product: str
    # The figure that is shown, if the product has one.
    column: str | None
    measure: Measure
    now: ReleaseFigures
    # Newest first.
    earlier: tuple[Candidate, ...]

    @property
    def proposed(self) -> int | None:
        return next((each.figures.release for each in self.earlier if not each.objection), None)


def candidates_for(context: Context, product: str, before: int | None = None, figure: str = "") -> Candidates:
    """A good one comes `before` a release, by default the newest that the product's rows come from."""
    project = context.project
    project.product(product)
    with context.ledger.read() as tx:
        origin = rollback.newest_origin(tx, product)
        before = before or origin
        if not (numbers := history.releases_of(tx, product)):
            raise rollback.nothing_published(product)
        earlier = [number for number in numbers if number < before]
        shown = earlier[-_MOST_CANDIDATES:] + [n for n in numbers if before <= n < origin][-_MOST_CANDIDATES // 2 :]
        wanted = {*earlier[-_MOST_CANDIDATES - _USUAL_VERSIONS :], *shown, numbers[-1]}
        past = history.contents_at(tx, product, wanted)
        now = past[-1]
        labels = history.labels_of(tx, project, product, history.versions_in(past))
        listed = [each for each in reversed(past) if each.release.id in shown]
        refusals = rollback.refusals(tx, project, product, shown)
        short = {each.release.id: next(_shortfalls(tx, each, now, past, labels), "") for each in listed}
    measures = {c: how for c, how in figures_of(context, product).items() if not masker_for(context, product).hides(c)}
    column = figure if figure in measures else next(iter(measures), None)
    measure, sums = measures.get(column or "", Measure.SUM), _sums(context, product, column, [*listed, now])
    current = history.figures_at(now, labels, sums, measure)
    figures = [history.figures_at(each, labels, sums, measure, current) for each in listed]
    # Doubt that every one of them has is no reason to prefer any.
    can_avoid = any(Label.SUSPECT not in each.labels for each in figures)
    found = []
    for each, own in zip(listed, figures, strict=True):
        judged = {version.id for version in _judged(each, now)}
        flaws = (
            f"{prose.subject(product, key)} is {label}: {reason}"
            for key, version in each.held.items()
            for label, reason, _ in [labels[version.id]]
            if (label is Label.SUSPECT and can_avoid) or (label in _NOT_GOOD and version.id in judged)
        )
        objection = refusals[own.release] or "; ".join(filter(None, (next(flaws, ""), short[own.release])))
        objection = objection or ("it came after the bad rows" if own.release >= before else "")
        found.append(Candidate(own, objection, bool(refusals[own.release]), bool(short[own.release])))
    return Candidates(product, column, measure, current, tuple(found))


def _sums(context: Context, product: str, column: str | None, listed: Sequence[Contents]) -> dict[int, Sum] | None:
    """A stored file that cannot be read leaves the totals unknown. It must not stand in the way of going back."""
    try:
        with open_workspace(context.home.settings.memory_limit) as space:
            table = context.project.tables[product]
            return sums_of(context, space, table, column, history.versions_in(listed)) if column else None
    except (TidegateError, EngineError):
        return None


def _judged(then: Contents, now: Contents) -> list[Version]:
    """Return what a release published, and what else going back to it would bring back."""
    return [version for key, version in then.held.items() if key in then.published or now.held.get(key) != version]


def _shortfalls(
    tx: Connection, then: Contents, now: Contents, past: Sequence[Contents], labels: Mapping[int, Labelled]
) -> Iterator[str]:
    earlier = [each for each in past if each.release.id < then.release.id]
    if earlier and not then.held:
        yield "it has no rows"
    # A restatement that somebody gave a reason for sets the level anew.
    made = (each.release for each in (*earlier, then))
    restated = [release.id for release in made if release.kind is ReleaseKind.RESTATEMENT and release.reason]
    earlier, inputs = [each for each in earlier if each.release.id >= max(restated, default=0)], Inputs(tx)
    for version in _judged(then, now)[-_USUAL_PARTITIONS:]:
        key = version.partition
        own = dict.fromkeys(each.held[key] for each in earlier if each.held.get(key, version) != version)
        others = [each for other, each in sorted(then.held.items()) if other < key][-_USUAL_PARTITIONS:]
        like = [each for each in own or others if labels[each.id].label is not Label.SUSPECT]
        if len(like) < (1 if own else _FEWEST_PARTITIONS):
            continue
        sizes = [_rows_behind(tx, inputs, each) for each in (like[-_USUAL_VERSIONS:] if own else like)]
        for name, rows in _rows_behind(tx, inputs, version).items():
            # Days differ, so a new one is held to the smallest before it.
            usual = (median_low if own else min)([each[name] for each in sizes])
            if rows < _SHORT * usual:
                yield f"{prose.subject(name, key)} is short: {prose.count(rows, 'row')}, where it had {usual:,} before"


def _rows_behind(tx: Connection, inputs: Inputs, version: Version) -> Counter[str]:
    """Count its own rows and each feed's for the same time, since a summary of too few rows has as many as ever."""
    found = Counter({version.product: version.row_count})
    for batch in batches.by_id(tx, sorted(each for each in inputs.of(version) if isinstance(each, int))):
        if version.partition in ("", batch.partition):
            found[batch.feed] += batch.row_count or 0
    return found
