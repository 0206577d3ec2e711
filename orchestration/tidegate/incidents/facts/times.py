"""An incident's times, from the ledger. Nobody types them."""

from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import Connection, or_, select

from tidegate.incidents.facts import evidence, spread
from tidegate.incidents.facts.case import Case
from tidegate.incidents.facts.correction import keys_of
from tidegate.project.contracts.rules import Severity
from tidegate.project.settings.incidents import Detection
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.rows import in_chunks
from tidegate.storage.ledger.schema.sources import misses
from tidegate.storage.ledger.types import Outcome
from tidegate.storage.records import releases
from tidegate.storage.records.incidents import IncidentState, Topic


@dataclass(frozen=True)
class EarlySign:
    """A rule that failed on the bad data, or a service level that it missed."""

    at: datetime
    table: str
    partition: str
    rule: str
    # Empty for a service level.
    severity: str = ""


def signals(tx: Connection, context: Context, case: Case) -> list[EarlySign]:
    audits, results, found = schema.audits, schema.results, set[EarlySign]()
    broken = select(audits, results.c.rule, results.c.severity).join(results)
    broken = broken.where(results.c.outcome.in_((Outcome.FAILED, Outcome.ERRORED)), results.c.severity != Severity.INFO)
    judged = {
        "batch_id": {batch.id: (batch.feed, batch.partition) for batch in case.bad_batches},
        "version_id": {bad.version: (bad.product, bad.partition) for bad in case.reach.impact.versions},
    }
    for column, partition_ids in judged.items():
        for chunk in in_chunks(list(partition_ids)):
            rows = tx.execute(broken.where(audits.c[column].in_(chunk))).mappings()
            found |= {EarlySign(row["at"], *partition_ids[row[column]], row["rule"], row["severity"]) for row in rows}
    incident = case.incident
    if incident.failure.is_absence:
        way = {*incident.tables, *context.project.ancestors(incident.subject)}
        lasting = or_(misses.c.ended_at.is_(None), misses.c.ended_at >= incident.opened_at)
        missed = select(misses).where(misses.c.subject.in_(way), misses.c.since <= incident.opened_at, lasting)
        found |= {EarlySign(row.since, row.subject, row.partition, row.kind) for row in tx.execute(missed)}
    return sorted(found, key=lambda signal: (signal.at, signal.table, signal.partition, signal.rule))


def with_times(context: Context, case: Case) -> Case:
    """Work an open incident's times out afresh: `hold` returns before the record is brought up to date."""
    if case.incident.state is not IncidentState.OPEN:
        return case
    with context.ledger.read() as tx:
        return replace(case, incident=replace(case.incident, **times_of(tx, context, case)))  # type: ignore[arg-type]


def times_of(tx: Connection, context: Context, case: Case) -> dict[str, datetime | None]:
    incident, first = case.incident, next(iter(signals(tx, context, case)), None)
    published = min((bad.published[0].since for bad in case.reach.published), default=None)
    # A signal that nobody acted on is no detection. Whoever contained it had detected it.
    noticed = min([incident.opened_at, *_stops(tx, context, case, published)])
    detected = min(first.at if first and incident.detected_by is not Detection.CONSUMER else noticed, noticed)
    corrected = None
    if case.correction.done:
        made = releases.get(tx, case.correction.release).made_at if case.correction.release else None
        is_new = made and made >= (published or detected)
        # Later releases of the same partitions do not move it.
        corrected = max(incident.corrected_at or (made if made and is_new else case.state.now), detected)
    contained = detected if case.reached_nobody else spread.earliest([_stopped(tx, context, case), corrected])
    return {
        "landed_at": _landed(tx, context, case),
        "published_at": published,
        "signalled_at": first.at if first else None,
        "detected_at": detected,
        "contained_at": contained and max(contained, detected),
        "corrected_at": corrected,
    }


def _stopped(tx: Connection, context: Context, case: Case) -> datetime | None:
    """Return from when no product could publish more of it. Holding a copy leaves the warehouse open to it."""
    project, incident = context.project, case.incident
    reached = {each.product for each in case.reach.published} or {each.product for each in case.beside}
    products = (reached or set(incident.tables)) & project.products.keys()
    if not products:
        return spread.held_at(tx, case, [incident.subject], None, is_over=False)
    return spread.latest(spread.product_stopped_at(tx, project, case, name) for name in products)


def _landed(tx: Connection, context: Context, case: Case) -> datetime | None:
    """A model's fault begins with the data of its own range, and not with a lookup table that landed long before."""
    project, landed = context.project, case.bad_batches
    if not landed:
        inputs = [batch for batch in evidence.behind(tx, case.bad_versions)[0] if batch.feed in project.feeds]
        own = [b for b in inputs if b.partition and b.partition in keys_of(project, case.incident, b.feed)]
        landed = own or sorted(inputs, key=lambda batch: batch.landed_at)[-1:]
    return min((batch.landed_at for batch in landed), default=None)


def _stops(tx: Connection, context: Context, case: Case, published: datetime | None) -> list[datetime]:
    """Return when anyone acted against the bad data, by whichever command."""
    incident, holds, events = case.incident, schema.holds, schema.events
    since = published or incident.opened_at
    copies = [reader.name for reader in case.reach.readers]
    covering = {*incident.tables, *context.project.ancestors(incident.subject), *copies}
    in_force = or_(holds.c.lifted_at.is_(None), holds.c.lifted_at >= incident.opened_at)
    held = select(holds.c.placed_at).where(holds.c.subject.in_(covering), holds.c.placed_at >= since, in_force)
    found_bad = select(events.c.at).where(
        events.c.kind == "found bad", events.c.batch_id.in_([batch.id for batch in case.bad_batches if batch.found_bad])
    )
    made, changes = schema.releases, schema.changes
    taken_back = select(made.c.made_at).join(changes).where(changes.c.product.in_(incident.tables))
    taken_back = taken_back.where(made.c.kind.in_(evidence.TAKING_BACK), made.c.made_at >= since)
    chosen = [entry.at for entry in case.entries(Topic.CONTAINMENT)]
    return [*chosen, *(row[0] for query in (held, found_bad, taken_back) for row in tx.execute(query))]
