"""What the steps of the way call, each inside its own transaction."""

import json
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, select

from tidegate import clock, digests
from tidegate.next_action import NextAction
from tidegate.quality.lineage import copy_history, names
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.rows import add, add_all
from tidegate.storage.ledger.schema import lineage
from tidegate.storage.ledger.types import Batch, BatchState, Release, Result, Version
from tidegate.storage.records import audits, outbox, releases, versions
from tidegate.storage.records.audits import ByContext

if TYPE_CHECKING:
    from tidegate.quality.lineage.events import LineageJob


def emit(tx: Connection, context: Context, works: Iterable["LineageJob"]) -> None:
    """The run itself starts with its first piece of work, so one with nothing to do leaves no event."""
    from tidegate.quality.lineage import events

    namespace = context.home.settings.lineage.namespace
    for work in works:
        if not _is_open(tx, context.run):
            add_all(tx, lineage.open_runs, [{"run": context.run}])
            record(tx, context, events.of_parent(namespace, context.run, "START", work.started))
        for event in events.of_work(namespace, context.run, work):
            record(tx, context, event)


def record(tx: Connection, context: Context, event: dict[str, Any]) -> None:
    """Keep one of Tidegate's own events in the ledger, and queue it for every transport."""
    digest = digests.of(event)
    # On a simulated clock, two steps of one Dagster run give the same START.
    if tx.scalar(select(lineage.events.c.id).where(lineage.events.c.digest == digest)):
        return
    at = datetime.fromisoformat(event["eventTime"])
    number = add(tx, lineage.events, digest=digest, at=at, body=json.dumps(event, sort_keys=True))
    for transport in context.home.settings.lineage.transports:
        outbox.queue(tx, outbox.OutboxTopic.LINEAGE, transport, {"event": number})


def _is_open(tx: Connection, run: str) -> bool:
    return bool(tx.scalar(select(lineage.open_runs.c.run).where(lineage.open_runs.c.run == run)))


def batch_audited(tx: Connection, context: Context, batch: Batch, started: datetime) -> None:
    from tidegate.quality.lineage.events import DatasetUse, LineageJob

    results = audits.get(tx, batch.audit_id).results if batch.audit_id else ()
    place = names.landed(context, batch)
    file = DatasetUse(names.by_convention(place), version=batch.sha256, results=results, other_names=[place])
    feed, columns = names.own(context, batch.feed), columns_of(context, batch.feed)
    if batch.state is BatchState.ACCEPTED:
        error = None
        taken = DatasetUse(feed, columns, f"batch-{batch.id}", {batch.partition: batch.id}, rows=batch.row_count)
    else:
        error = f"Batch {batch.id} is {batch.state}. See: {NextAction('quarantine show', batch.id)}"
        taken = DatasetUse(feed, columns, partitions={batch.partition: batch.id})
    emit(tx, context, [LineageJob("intake", batch.feed, started, clock.now(), [file], [taken], error)])


def released(tx: Connection, context: Context, release: Release, audits_read: ByContext | None = None) -> None:
    """One run for each product: a single one would say that each is made from all the others."""
    from tidegate.quality.lineage.events import DatasetUse, LineageJob

    changes = releases.changes(tx, schema.changes.c.release_id == release.id)
    known = versions.by_id(tx, (change.version_id for change in changes if change.version_id))
    for product in dict.fromkeys(change.product for change in changes):
        partitions = {change.partition: change.version_id for change in changes if change.product == product}
        published = [known[number] for number in partitions.values() if number]
        dataset, rows = names.own(context, product), sum(version.row_count for version in published)
        audited = DatasetUse(dataset, partitions=partitions, results=_results(tx, published, audits_read))
        made = DatasetUse(dataset, columns_of(context, product), f"release-{release.id}", partitions, rows=rows)
        emit(tx, context, [LineageJob("publication", product, release.made_at, clock.now(), [audited], [made])])


def refused(tx: Connection, context: Context, version: Version, objections: Sequence[str]) -> None:
    """`objections` are the names of the rules and gate conditions, never their messages."""
    from tidegate.quality.lineage.events import DatasetUse, LineageJob

    dataset, now = names.own(context, version.product), clock.now()
    audited = DatasetUse(dataset, partitions={version.partition: version.id}, results=_results(tx, [version]))
    error = f"The gate refused version {version.id}: {', '.join(objections)}."
    emit(tx, context, [LineageJob("publication", version.product, now, now, [audited], [DatasetUse(dataset)], error)])


def delivered(
    tx: Connection,
    context: Context,
    *,
    copy: str,
    location: str,
    release: int,
    version_ids: list[int],
    columns: list[str] | None,
    started: datetime,
    error: str | None = None,
) -> None:
    """`version_ids` are all that the copy now holds. The event lists only the partitions that are new to it."""
    from tidegate.quality.lineage.events import DatasetUse, LineageJob

    place, held = names.located(context, location), versions.by_id(tx, version_ids).values()
    new = set() if error else copy_history.move(tx, copy, place, version_ids, columns)
    products, number = sorted({version.product for version in held}), f"release-{release}"
    inputs = [
        DatasetUse(
            names.own(context, product),
            version=number,
            partitions={v.partition: v.id for v in held if v.product == product and v.id in new},
            other_names=names.in_warehouse(context, place, product),
        )
        for product in products
    ]
    whole = columns_of(context, products[0]) if len(products) == 1 else []
    taken = [each for each in whole if not columns or each[0] in columns]
    written = DatasetUse(names.by_convention(place), taken, None if error else number, other_names=[place])
    # A database's own words can quote a row or a password.
    failure = f"Release {release} could not be delivered to {copy}. See: {NextAction('status')}" if error else None
    emit(tx, context, [LineageJob("delivery", copy, started, clock.now(), inputs, [written], failure)])


def columns_of(context: Context, name: str) -> list[tuple[str, str]]:
    table = context.project.tables.get(name)
    return [(column.name, column.type) for column in table.columns] if table else []


def _results(tx: Connection, audited: Sequence[Version], read: ByContext | None = None) -> list[Result]:
    ids = {version.id for version in audited}
    own = (audit for audit in (read or audits.of_versions(tx, sorted(ids))).values() if audit.version_id in ids)
    found = sorted(own, key=lambda audit: audit.id)
    return list({(audit.version_id, result.rule): result for audit in found for result in audit.results}.values())
