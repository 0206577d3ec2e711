"""Reading and changing batches."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, select

from tidegate.errors import TidegateError
from tidegate.next_action import NextAction
from tidegate.project.contracts.landing_paths import name_order
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.query_cache import cached_query, in_scope
from tidegate.storage.ledger.rows import change_all, in_chunks, recalled
from tidegate.storage.ledger.types import Batch, BatchState

_batches = schema.batches


def find(tx: Connection, *conditions: ColumnElement[bool]) -> list[Batch]:
    return in_order(recalled(Batch, tx, _batches, *conditions))


def in_order(found: Iterable[Batch]) -> list[Batch]:
    """Return batches in the order in which they are judged and read."""
    # Sorted here, because a database's collation would be its own.
    return sorted(found, key=lambda batch: (batch.partition, name_order(batch.name), batch.id))


@cached_query
def in_force(tx: Connection, *feeds: str) -> list[Batch]:
    """Return the accepted and the quarantined batches of some feeds, or of all."""
    current = _batches.c.state.in_([BatchState.ACCEPTED, BatchState.QUARANTINED])
    return find(tx, current, *([_batches.c.feed.in_(feeds)] if feeds else in_scope(tx, _batches.c.feed)))


def accepted(tx: Connection, feed: str) -> list[Batch]:
    return find(tx, _batches.c.feed == feed, _batches.c.state == BatchState.ACCEPTED)


def quarantined(tx: Connection) -> list[Batch]:
    return find(tx, _batches.c.state == BatchState.QUARANTINED)


def get(tx: Connection, batch_id: int) -> Batch:
    found = find(tx, _batches.c.id == batch_id) if 0 < batch_id < 2**31 else []
    if not found:
        listing = NextAction("quarantine list", all=True)
        raise TidegateError(f"There is no batch {batch_id}. See them all with: {listing}")
    return found[0]


def latest_by_name(tx: Connection, feed: str, *names: str) -> dict[str, Batch]:
    named = [_batches.c.name.in_(names)] if names else []
    latest = select(func.max(_batches.c.id)).where(_batches.c.feed == feed, *named).group_by(_batches.c.name)
    return {batch.name: batch for batch in find(tx, _batches.c.id.in_(latest))}


def change(tx: Connection, batch: Batch, **values: Any) -> Batch:
    change_all(tx, _batches, ["id"], [{"id": batch.id, **values}])
    return replace(batch, **values)


@cached_query
def by_id(tx: Connection, ids: Sequence[int]) -> list[Batch]:
    return [batch for chunk in in_chunks(ids) for batch in find(tx, _batches.c.id.in_(chunk))]
