"""When an incident's bad data was stopped from going further. That takes nothing away from those who have it."""

from collections.abc import Collection, Iterable
from datetime import datetime

from sqlalchemy import Connection, func, select

from tidegate.incidents.facts.case import Case
from tidegate.project.project import Project
from tidegate.storage.ledger import schema


def latest(moments: Iterable[datetime | None]) -> datetime | None:
    """Return when the last of some things happened, or None while one has not."""
    listed = list(moments)
    return max(filter(None, listed)) if listed and all(listed) else None


def earliest(moments: Iterable[datetime | None]) -> datetime | None:
    return min(filter(None, moments), default=None)


def unpublished_at(case: Case, product: str) -> datetime | None:
    """Return when the last bad version of a product stopped being published."""
    if case.is_absence:
        return case.incident.corrected_at if case.correction.done else None
    built = [bad for bad in case.reach.published if bad.product == product]
    if wrong := [bad for bad in built if bad.same_rows_as is None]:
        return latest(bad.published[-1].until for bad in wrong)
    return latest(bad.published[0].since for bad in built)


def product_stopped_at(tx: Connection, project: Project, case: Case, product: str) -> datetime | None:
    """Return from when no further bad version of a product could be published."""
    last = latest(bad.published[-1].since for bad in case.reach.wrong if bad.product == product)
    over, covering = unpublished_at(case, product), {product, *project.ancestors(product)}
    stop = earliest([held_at(tx, case, covering, last, is_over=bool(over)), _quarantined_at(tx, case), over])
    return stop and max(stop, last or stop)


def held_at(
    tx: Connection, case: Case, subjects: Collection[str], last_spread: datetime | None, *, is_over: bool
) -> datetime | None:
    """A hold that was lifted counts only once the bad data is gone, and if none went out after it."""
    opened = case.incident.opened_at
    return earliest(
        hold.placed_at
        for hold in tx.execute(select(schema.holds).where(schema.holds.c.subject.in_(subjects)))
        if hold.lifted_at is None or (is_over and hold.lifted_at >= max(opened, last_spread or opened))
    )


def _quarantined_at(tx: Connection, case: Case) -> datetime | None:
    """Return when the last of the bad batches was taken out, unless they were all let in again."""
    accepted, events = [batch for batch in case.bad_batches if batch.accepted_at], schema.events.c
    if not any(batch.found_bad for batch in accepted):
        return None
    marked = select(events.batch_id, func.min(events.at)).where(events.kind == "found bad").group_by(events.batch_id)
    moments = {row[0]: row[1] for row in tx.execute(marked)}
    return latest(moments.get(batch.id) for batch in accepted if batch.found_bad or batch.state == "accepted")
