"""Restatements: backfills that are written and audited, and wait for `publish`."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, select, update

from tidegate import clock
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.query_cache import cached_query
from tidegate.storage.ledger.rows import add, add_all, record
from tidegate.storage.ledger.schema.restatements import restated_versions, restatements
from tidegate.storage.ledger.types import Version
from tidegate.storage.records import differences, versions
from tidegate.storage.records.differences import Difference
from tidegate.storage.records.releases import PartitionId


class RestatementState(StrEnum):
    WAITING = "waiting"
    PUBLISHED = "published"
    # By a later backfill of some of the same partitions.
    REPLACED = "replaced"
    DISCARDED = "discarded"


@dataclass(frozen=True)
class Restatement:
    id: int
    product: str
    # Both are empty for a product without partitions.
    first: str
    last: str
    state: RestatementState
    reason: str
    actor: str
    prepared_at: datetime
    as_of: int
    # One for each partition that was rebuilt, downstream ones and unchanged ones included.
    differences: tuple[Difference, ...] = ()
    incident: int | None = None
    inputs_of: int | None = None
    code_of: int | None = None
    ended_at: datetime | None = None
    # Missing until it is published, and afterwards if it only confirmed the published rows.
    release: int | None = None


class ExpectedInputs(NamedTuple):
    """The fingerprints that must still be today's for a candidate to be released."""

    inputs: str
    code: str


class Reservation(NamedTuple):
    restatement: int
    product: str
    incident: int | None


_WAITING = restatements.c.state == RestatementState.WAITING


def find(tx: Connection, *conditions: ColumnElement[bool]) -> list[Restatement]:
    rows = tx.execute(select(restatements).where(*conditions).order_by(restatements.c.id)).mappings()
    return [replace(record(Restatement, row), differences=differences.from_json(row["differences"])) for row in rows]


def get(tx: Connection, number: int) -> Restatement:
    return find(tx, restatements.c.id == number)[0]


@cached_query
def of_incident(tx: Connection, incident: int) -> list[Restatement]:
    return find(tx, restatements.c.incident == incident)


def waiting(tx: Connection) -> list[Restatement]:
    return find(tx, _WAITING)


def candidates(tx: Connection, number: int) -> dict[Version, ExpectedInputs]:
    rows = tx.execute(select(restated_versions).where(restated_versions.c.restatement_id == number)).all()
    known = versions.by_id(tx, (row.version_id for row in rows))
    return {known[row.version_id]: ExpectedInputs(row.inputs, row.code) for row in rows}


@cached_query
def reservations(tx: Connection) -> dict[PartitionId, Reservation]:
    """Return the partitions whose next version is waiting for `publish`."""
    built, own = schema.versions.c, restatements.c
    joined = restatements.join(restated_versions).join(schema.versions)
    query = select(built.product, built.partition, own.id, own.product, own.incident).select_from(joined)
    return {(row[0], row[1]): Reservation(row[2], row[3], row[4]) for row in tx.execute(query.where(_WAITING))}


def save(tx: Connection, draft: Restatement, members: Mapping[Version, ExpectedInputs]) -> Restatement:
    values = asdict(draft) | {"differences": differences.to_json(draft.differences)}
    number = add(tx, restatements, **{key: value for key, value in values.items() if key != "id"})
    rows = [{"restatement_id": number, "version_id": each.id, **on._asdict()} for each, on in members.items()]
    add_all(tx, restated_versions, rows)
    return replace(draft, id=number)


def end(tx: Connection, restatement: Restatement, state: RestatementState, release: int | None = None) -> Restatement:
    ended = replace(restatement, state=state, release=release, ended_at=clock.now())
    own = update(restatements).where(restatements.c.id == ended.id)
    figures = differences.to_json(ended.differences)
    tx.execute(own.values(state=state, release=release, ended_at=ended.ended_at, differences=figures))
    return ended
