"""Keeps the ledger's record of missed service levels, and the labels that follow from it, up to date."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, select, update

from tidegate import clock
from tidegate.errors import TidegateError
from tidegate.pipeline.labels import derivation
from tidegate.pipeline.service_levels.measuring import ServiceHistory, ServiceRecord, find_misses, measure
from tidegate.pipeline.service_levels.usual_arrival import lateness
from tidegate.project.partitions import Period
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.rows import add, add_all
from tidegate.storage.ledger.schema.incidents import incidents as incidents_table
from tidegate.storage.ledger.schema.sources import misses, skips
from tidegate.storage.ledger.types import BatchState, Label, Miss
from tidegate.storage.records import batches, incidents, journal
from tidegate.storage.records.allowances import read_allowances
from tidegate.storage.records.misses import AGING, OLD, open_misses
from tidegate.storage.records.state import LedgerState, read_state

_MOST_BATCHES = 500


def read_history(tx: Connection, context: Context, name: str) -> ServiceHistory:
    events = schema.events.c
    kinds = [BatchState.QUARANTINED, "found bad", f"labelled {Label.SUSPECT}"]
    faults = journal.events(tx, events.subject == name, events.kind.in_(kinds))
    # A false alarm spends no error budget.
    dismissed = incidents.find(tx, incidents_table.c.state == incidents.IncidentState.DISMISSED)
    false_alarms = tuple(derivation.incident_calls(incident.id) for incident in dismissed)
    bad = {event.partition for event in faults if not event.reason.startswith(false_alarms)}
    ready_at: dict[str, datetime] = {}
    if name in context.project.feeds:
        landed = batches.find(tx, schema.batches.c.feed == name)
        # Having come early does not count against a partition, once the batch is rejected or accepted.
        settled = {batch.id for batch in landed if batch.accepted_at or batch.state is BatchState.REJECTED}
        bad = {
            event.partition
            for event in faults
            if not (event.batch_id in settled and context.project.is_early(name, event.partition, event.at))
        }
        for batch in landed:
            if batch.accepted_at:
                ready_at[batch.partition] = min(batch.accepted_at, ready_at.get(batch.partition, batch.accepted_at))
        return ServiceHistory(ready_at, frozenset(bad))
    changes = schema.changes.c
    made = select(changes.partition, schema.releases.c.made_at).join(schema.releases).where(changes.product == name)
    in_order: Sequence[Any] = tx.execute(made.order_by(changes.release_id)).all()
    for partition, made_at in in_order:
        # Readers saw other rows before this release, so the first ones were not right.
        if partition in ready_at:
            bad.add(partition)
        ready_at.setdefault(partition, made_at)
    return ServiceHistory(ready_at, frozenset(bad))


def read_records(tx: Connection, context: Context, state: LedgerState, names: Iterable[str]) -> list[ServiceRecord]:
    return [measure(context.project, state, name, read_history(tx, context, name)) for name in names]


def current_misses(tx: Connection, context: Context) -> list[Miss]:
    project = context.project
    watched = [name for name, table in project.tables.items() if table.service.promises_anything]
    found = list(_later_than_usual(tx, context))
    if not watched:
        return found
    state = read_state(tx)
    records = read_records(tx, context, state, watched)
    return [*(miss for record in records for miss in find_misses(project, state, record)), *found]


def _later_than_usual(tx: Connection, context: Context) -> Iterator[Miss]:
    """A contract that says when a feed is due has the last word."""
    for name, feed in context.project.feeds.items():
        if context.home.settings.monitors.of(name)[None].enforces and not feed.table.service.promises_anything:
            latest = (
                select(schema.batches.c.id).where(schema.batches.c.feed == name).order_by(schema.batches.c.id.desc())
            )
            landed = batches.find(tx, schema.batches.c.id.in_(latest.limit(_MOST_BATCHES)))
            if miss := lateness(context.project.calendar, feed.table, landed, read_allowances(tx), clock.now()):
                yield miss


def _identity(miss: Miss) -> tuple[str, str, str]:
    return miss.subject, miss.kind, miss.partition


def watch(context: Context) -> list[Miss]:
    """Return what is being missed now. Nothing is written unless a miss has begun or ended."""
    with context.ledger.read() as tx:
        found = current_misses(tx, context)
        if set(map(_identity, found)) == set(map(_identity, open_misses(tx))):
            return found
    with context.ledger.write() as tx:
        found = current_misses(tx, context)
        known = {_identity(miss): miss for miss in open_misses(tx)}
        for miss in found:
            if known.pop(_identity(miss), None) is None:
                add(tx, misses, **{key: value for key, value in asdict(miss).items() if key != "id"})
                kind = "missed a service level"
                journal.note(tx, context, kind, miss.subject, partition=miss.partition, reason=miss.message)
        for ended in known.values():
            tx.execute(update(misses).where(misses.c.id == ended.id).values(ended_at=clock.now()))
            if ended.kind != AGING or (ended.subject, OLD, "") not in map(_identity, found):
                journal.note(tx, context, "recovered", ended.subject, partition=ended.partition, reason=ended.message)
        derivation.refresh(tx, context)
    return found


def skip(context: Context, name: str, period: Period, reason: str) -> list[str]:
    """Record that nothing is expected of a table in a period, and return its partitions."""
    table, reason = context.project.table(name), journal.required_reason(reason)
    if table.grain is None:
        raise TidegateError(f"{name} has no partitions to skip.")
    keys = context.project.calendar.overlapping(table.grain, period)
    partitions = list(table.grain.keys(keys.first, keys.last))
    with context.ledger.write() as tx:
        known = read_allowances(tx).skips
        for key in partitions:
            if (name, key) not in known:
                add_all(tx, skips, [{"subject": name, "partition": key}])
                journal.note(tx, context, "skipped", name, partition=key, reason=reason)
    watch(context)
    return partitions
