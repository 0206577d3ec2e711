"""For each reader in an incident: when it got the bad rows, when their spread stopped, and when they were taken away.

It goes by what a reader was delivered or was seen to hold, and never by what was released.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum

from sqlalchemy import Connection

from tidegate.incidents.consumers.copy_evidence import EvidenceKind, Observation, observations
from tidegate.incidents.facts import spread
from tidegate.incidents.facts.case import Case
from tidegate.incidents.facts.spread import earliest, latest
from tidegate.pipeline.delivery.targets import WAREHOUSE
from tidegate.project.project import Project
from tidegate.quality.lineage import copy_history
from tidegate.quality.lineage.impact.added_readers import with_added_copies
from tidegate.quality.lineage.impact.results import Basis, Reader, Span
from tidegate.storage.context import Context
from tidegate.storage.records.incidents import IncidentState, Topic


class CopyContent(StrEnum):
    """From worst to best."""

    BAD_ROWS = "bad rows"
    # In an incident of missing or stale data: it still goes without.
    GAP = "gap"
    UNKNOWN = "unknown"
    # It has not got the correction either, or there is none yet.
    NO_BAD_ROWS = "no bad rows"
    CORRECTION = "correction"


@dataclass(frozen=True)
class CopyExposure:
    name: str
    owner: str | None
    # Tidegate writes it.
    managed: bool
    has: CopyContent
    # What `has` rests on, and its time.
    evidence: EvidenceKind | None
    evidence_at: datetime | None
    # When it got the bad rows, or else when it could first take them. None if all that it got proved to be right.
    got_at: datetime | None
    # When the bad rows were last seen there. None if they never were.
    seen_at: datetime | None
    # From when no more of them could reach it.
    stopped_at: datetime | None
    # When it was first seen to be rid of them. None while it has them, or that is unknown.
    taken_at: datetime | None

    @property
    def is_clear(self) -> bool:
        return self.has in (CopyContent.NO_BAD_ROWS, CopyContent.CORRECTION)


def copy_exposures(context: Context, case: Case) -> list[CopyExposure]:
    """Return the warehouse first, if the incident reached it, and then each consumer. A dismissed one has none."""
    if case.incident.state is IncidentState.DISMISSED:
        return []
    project = with_added_copies(context).project
    with context.ledger.read() as tx:
        found = [_exposure(tx, project, case, reader, None) for reader in _warehouse(project, case)]
        warehouse, readers = found[0] if found else None, {each.name: each for each in reversed(case.reach.readers)}
        names = dict.fromkeys(reader.name for reader in case.reach.readers)
        return found + [_exposure(tx, project, case, readers[name], warehouse) for name in names]


def taken_from_all(exposures: Sequence[CopyExposure]) -> datetime | None:
    """Return when the last reader was rid of the bad rows, or None while one has them or may have."""
    return latest(each.taken_at for each in exposures if each.got_at)


def _warehouse(project: Project, case: Case) -> list[Reader]:
    if not case.is_absence:
        return [reader for reader in case.reach.impact.readers if reader.name == WAREHOUSE]
    products = tuple(name for name in case.incident.tables if name in project.products)
    lacking = Span(case.incident.signalled_at or case.incident.detected_at)
    return [Reader(WAREHOUSE, "copy", Basis.OBSERVED, None, products, (lacking,))] if products else []


def _exposure(
    tx: Connection, project: Project, case: Case, reader: Reader, warehouse: CopyExposure | None
) -> CopyExposure:
    copy = project.copies.get(reader.name)
    managed = reader.name == WAREHOUSE or bool(copy and copy.managed)
    wrong = {bad.product for bad in case.reach.wrong if bad.version in reader.versions}
    if reader.versions and not wrong:
        right = CopyContent.CORRECTION if case.correction.done else CopyContent.NO_BAD_ROWS
        return CopyExposure(reader.name, reader.owner, managed, right, None, None, None, None, None, None)
    products, got = sorted(wrong) or [name for name in reader.reads if name in project.products], reader.spans[0].since
    if managed:
        seen = [observations(tx, case, reader.name, copy, product, got) for product in products]
    else:
        # It can take the bad rows for as long as they are published, or in the warehouse.
        sources = [spread.unpublished_at(case, name) for name in products or {b.product for b in case.reach.published}]
        stopped = latest([*sources, *([warehouse.taken_at] if warehouse and warehouse.got_at else [])])
        if copy and copy.target:
            seen = [_since(case, stopped, observations(tx, case, reader.name, copy, copy.product, got))]
        else:
            seen = [sorted(_unread(case, reader), key=lambda each: each.at)]
    has, last = min((_has(case, each) for each in seen or [[]]), key=lambda pair: list(CopyContent).index(pair[0]))
    taken = latest(_taken_at(each) for each in seen)
    taken = taken and max(taken, got)
    if managed:
        stopped = latest(_stopped_at(tx, project, case, reader, product, taken) for product in products)
    stopped = earliest([stopped, taken])
    seen_at = max((each.at for own in seen for each in own if each.bad), default=None)
    evidence, evidence_at = (last.evidence, last.at) if last else (None, None)
    stopped = stopped and max(stopped, got)
    return CopyExposure(reader.name, reader.owner, managed, has, evidence, evidence_at, got, seen_at, stopped, taken)


def _has(case: Case, seen: Sequence[Observation]) -> tuple[CopyContent, Observation | None]:
    if not seen or (last := seen[-1]).bad is None:
        return CopyContent.UNKNOWN, seen[-1] if seen else None
    if last.bad:
        return CopyContent.GAP if case.is_absence else CopyContent.BAD_ROWS, last
    return CopyContent.CORRECTION if last.corrected else CopyContent.NO_BAD_ROWS, last


def _taken_at(seen: Sequence[Observation]) -> datetime | None:
    if not seen or seen[-1].bad is not False:
        return None
    after = max((position + 1 for position, each in enumerate(seen) if each.bad), default=0)
    return next(each.at for each in seen[after:] if each.bad is False)


def _since(case: Case, stopped: datetime | None, seen: Sequence[Observation]) -> list[Observation]:
    """That its owner's copy was clean says nothing while it could still take the bad rows, or after a reopening."""
    since = stopped and max([stopped, *(entry.at for entry in case.entries(Topic.REOPENED))])
    return [each if each.bad or (since and each.at >= since) else replace(each, bad=None) for each in seen]


def _unread(case: Case, reader: Reader) -> Iterator[Observation]:
    """Yield what is known of a reader whose rows Tidegate cannot read."""
    if reader.kind == "dataset" and reader.basis is Basis.OBSERVED and not case.is_absence:
        for span in reader.spans:
            yield Observation(span.since, EvidenceKind.LINEAGE, 0, bad=True)
            yield from [Observation(span.until, EvidenceKind.LINEAGE, 0, bad=False)] if span.until else ()
    if case.correction.done:
        for entry in case.entries(Topic.AGREED):
            if entry.about == reader.name and entry.id > case.round:
                is_current = entry.facts["release"] >= case.correction.release
                yield Observation(entry.at, EvidenceKind.OWNER, entry.facts["release"], bad=False, corrected=is_current)


def _stopped_at(
    tx: Connection, project: Project, case: Case, reader: Reader, product: str, taken: datetime | None
) -> datetime | None:
    """Return from when Tidegate would deliver no further bad version of a product to the warehouse or a copy."""
    wrong = [bad for bad in case.reach.wrong if bad.product == product]
    delivered = copy_history.of_versions(tx, [bad.version for bad in wrong])
    last, copy = latest(each.since for each in delivered if each.copy == reader.name), project.copies.get(reader.name)
    by_partition = case.state.published.get(product, {})
    on_its_way = any(
        bad.published[-1].until is None and (not copy or copy.provisional or not by_partition[bad.partition].warned)
        for bad in wrong
        if bad.version not in reader.versions
    )
    upstream = None if on_its_way else spread.product_stopped_at(tx, project, case, product)
    stop = earliest([upstream, spread.held_at(tx, case, [reader.name], last, is_over=bool(taken))])
    return stop and max(stop, last or stop)
