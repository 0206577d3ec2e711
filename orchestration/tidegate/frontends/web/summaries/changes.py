"""Which tables the ledger's latest writes concern.

Their history is too long to compare. But whatever changes it adds a row in the same transaction: a batch, a version, an
audit, a refusal, a release, or a line of the journal. What is short is compared whole.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, func, select

from tidegate.pipeline.delivery import ahead
from tidegate.quality.classification import classes
from tidegate.storage.ledger import checkpoints, schema
from tidegate.storage.ledger.checkpoints import Mark
from tidegate.storage.ledger.query_cache import cached_query
from tidegate.storage.ledger.schema import policy
from tidegate.storage.ledger.schema.copies import deliveries, verification_findings
from tidegate.storage.records import incidents, restatements
from tidegate.storage.records.incidents import PinKind

_batches, _versions, _events, _findings = schema.batches.c, schema.versions.c, schema.events.c, verification_findings.c
_AUDITED = schema.audits.outerjoin(schema.batches).outerjoin(schema.versions)
# For each kind of row: its rising number, and the table or copy that it is about.
_ROWS: tuple[tuple[ColumnElement[int], Select[Any]], ...] = (
    (_batches.id, select(_batches.feed)),
    (_versions.id, select(_versions.product)),
    (schema.audits.c.id, select(func.coalesce(_batches.feed, _versions.product)).select_from(_AUDITED)),
    (schema.refusals.c.id, select(_versions.product).join_from(schema.refusals, schema.versions)),
    (schema.changes.c.release_id, select(schema.changes.c.product)),
    (_findings.verification_id, select(_findings.subject)),
)
# After these lines of the journal, any row of any table may be different.
_REWRITES = ("repaired", "finished erasure", ahead.RESTORED)
_HOLDS = ("held", "resumed")
# These change what is said of a table and of those below it, and no input that others have in common with it.
_REMARKS = ("labelled", "incident", "found suspect", "no longer suspect", "missed", "recovered")


@dataclass(frozen=True)
class Position:
    """How far the ledger had got."""

    mark: Mark | None
    last_event: int
    last_rows: tuple[int, ...]
    # By table or copy, the few facts about it that change in place.
    in_place: Mapping[str, list[object]]
    # By table, the products whose versions an open incident calls bad together with its own.
    bad_together: Mapping[str, set[str]]
    # All that columns' classes follow from, besides the project and its versions.
    classifying: tuple[object, ...]


@dataclass(frozen=True)
class Changes:
    """Names of tables and copies."""

    of_data: set[str] = field(default_factory=set)
    of_remarks: set[str] = field(default_factory=set)
    of_holds: set[str] = field(default_factory=set)


@cached_query
def read_position(tx: Connection) -> Position:
    numbers = (select(func.coalesce(func.max(number), 0)) for number in (_events.id, *(each for each, _ in _ROWS)))
    last: Any = tx.execute(select(*(each.scalar_subquery() for each in numbers))).one()
    in_place: dict[str, list[object]] = {}
    for name, fact in _in_place(tx):
        in_place.setdefault(name, []).append(fact)
    bad_together: dict[str, set[str]] = {}
    for incident in incidents.still_open(tx):
        pins = [pin for pin in incidents.pinned(tx, incident.id) if pin.bad]
        products = {pin.name for pin in pins if pin.kind is PinKind.VERSION}
        for name in sorted({*incident.tables, *(pin.name for pin in pins)}):
            in_place.setdefault(name, []).append((incident, len(pins)))
        for name in products:
            bad_together.setdefault(name, set()).update(products)
    classifying = classes.findings(tx), classes.in_force(tx), tx.scalar(select(func.count()).select_from(policy.flows))
    return Position(checkpoints.latest(tx), last[0], tuple(last[1:]), in_place, bad_together, classifying)


def _in_place(tx: Connection) -> Iterator[tuple[str, object]]:
    for (product, key), reservation in sorted(restatements.reservations(tx).items()):
        yield product, (key, reservation)
    sent = deliveries.c
    latest: Any = select(sent.copy, sent.state, func.max(sent.id)).group_by(sent.copy, sent.state)
    yield from ((str(copy), (state, number)) for copy, state, number in sorted(tx.execute(latest)))
    yield from ahead.read(tx).items()


def changes_since(tx: Connection, then: Position, now: Position) -> Changes | None:
    """Return None if anything may have changed."""
    if now is then:
        return Changes()
    if then.mark and not checkpoints.has_passed(tx, then.mark):
        return None
    changes = Changes()
    noted: Any = select(_events.subject, _events.kind).where(_events.id > then.last_event).distinct()
    for subject, kind in (map(str, row) for row in tx.execute(noted)):
        if kind.startswith(_REWRITES):
            return None
        other = changes.of_remarks if kind.startswith(_REMARKS) else changes.of_data
        (changes.of_holds if kind in _HOLDS else other).add(subject)
    for (number, names), last, latest in zip(_ROWS, then.last_rows, now.last_rows, strict=True):
        changes.of_data.update(tx.scalars(names.where(number > last)) if latest != last else ())
    named = {*then.in_place, *now.in_place}
    changes.of_remarks.update(name for name in named if then.in_place.get(name) != now.in_place.get(name))
    return changes
