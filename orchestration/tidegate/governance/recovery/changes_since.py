"""What happened after a backup was made, as far as the store, the warehouse and the copies can tell."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from operator import attrgetter
from typing import Any

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import Connection, func, select

from tidegate.errors import TidegateError
from tidegate.pipeline.delivery.targets import delivered_to
from tidegate.project.project import Project
from tidegate.storage.context import Context
from tidegate.storage.ledger import checkpoints, schema
from tidegate.storage.ledger.checkpoints import Mark
from tidegate.storage.ledger.schema.copies import deliveries
from tidegate.storage.ledger.schema.incidents import incidents
from tidegate.storage.ledger.types import Hold
from tidegate.storage.records import releases
from tidegate.storage.records.releases import PartitionId
from tidegate.storage.records.state import active_holds
from tidegate.storage.recovery import backups, delivered_releases
from tidegate.storage.store.files import Store

_ID = attrgetter("id")


@dataclass(frozen=True)
class LaterRelease:
    id: int
    kind: str
    made_at: datetime
    actor: str
    reason: str


@dataclass(frozen=True)
class TakenBack:
    """One partition of a withdrawal or a rollback, and the version that this left readers with."""

    release_id: int
    product: str
    partition: str
    version_id: int | None = None


@dataclass(frozen=True)
class LaterHold(Hold):
    lifted_at: datetime | None = None


@dataclass(frozen=True)
class LaterIncident:
    id: int
    title: str
    subject: str
    state: str


@dataclass(frozen=True)
class _Delivered:
    id: int
    copy: str
    release_id: int


@dataclass(frozen=True)
class _Summary:
    """What `checkpoints.summary` wrote."""

    releases: list[LaterRelease] = field(default_factory=list)
    taken_back: list[TakenBack] = field(default_factory=list)
    holds: list[LaterHold] = field(default_factory=list)
    incidents: list[LaterIncident] = field(default_factory=list)
    legal_holds: list[dict[str, int]] = field(default_factory=list)
    deliveries: list[_Delivered] = field(default_factory=list)


@dataclass(frozen=True)
class ChangesSince:
    # The backup's latest release, and the latest that anything knows of.
    release: int
    reached: int
    # Whether the store has a mark, and how many checkpoints the backup is behind it.
    is_recorded: bool
    checkpoints: int
    releases: list[LaterRelease]
    taken_back: list[TakenBack]
    # Those that were placed later, and those of the backup that were lifted later.
    holds: list[LaterHold]
    lifted: list[Hold]
    # Those that were opened, closed or reopened later.
    incidents: list[LaterIncident]
    legal_holds: list[int]
    # By the warehouse's or a copy's name, the release that it holds. Zero if that cannot be told.
    ahead: dict[str, int]


def find_changes_since(tx: Connection, context: Context, mark: Mark | None) -> ChangesSince:
    """`tx` is on the backup."""
    release, own = releases.latest_number(tx), checkpoints.latest(tx)
    is_behind = mark is not None and not checkpoints.has_passed(tx, mark)
    summary = _read_summary(context.store, mark) if mark and is_behind else _Summary()
    last_delivery = tx.scalar(select(func.max(deliveries.c.id))) or 0
    ahead = {each.copy: each.release_id for each in sorted(summary.deliveries, key=_ID) if each.id > last_delivery}
    taken_back = {(each.product, each.partition): each for each in summary.taken_back if each.release_id > release}
    reached = max(release, mark.release if mark else 0)
    for target in delivered_to(context):
        address = target.copy.address if target.copy else delivered_releases.warehouse_of(context.home)
        held = delivered_releases.read(context.home, address)
        # A kill can come between a delivery and its record, so what cannot be read may be ahead.
        if (held.release or 0) > release or (held.release is None and (not mark or mark.release > release)):
            ahead[target.name] = held.release or ahead.get(target.name, 0)
        reached = max(reached, held.release or 0)
        for product, partition, number in held.withdrawn:
            if number > release:
                taken_back.setdefault((product, partition), TakenBack(number, product, partition))
    # By time too, since the backup may be from before an earlier restore, after which numbers were used again.
    known = {(row.id, row.placed_at) for row in tx.execute(select(schema.holds))}
    in_force = {(hold.id, hold.placed_at) for hold in summary.holds if not hold.lifted_at}
    states = {row.id: row.state for row in tx.execute(select(incidents))}
    return ChangesSince(
        release,
        reached,
        mark is not None,
        max(mark.number - (own.number if own else 0), 1) if mark and is_behind else 0,
        [each for each in summary.releases if each.id > release],
        sorted(taken_back.values(), key=lambda each: (each.release_id, each.product, each.partition)),
        sorted((hold for hold in summary.holds if (hold.id, hold.placed_at) not in known), key=_ID),
        [hold for hold in active_holds(tx) if is_behind and (hold.id, hold.placed_at) not in in_force],
        sorted((each for each in summary.incidents if states.get(each.id) != each.state), key=_ID),
        [each["incident_id"] for each in summary.legal_holds if each["incident_id"] in states],
        ahead,
    )


def _read_summary(store: Store, mark: Mark) -> _Summary:
    note = f"{checkpoints.FOLDER}/{mark.name}"
    try:
        return TypeAdapter(_Summary).validate_json(store.note(note) or b"")
    except ValidationError:
        raise TidegateError(
            f"{store.place(note)} is damaged, so Tidegate cannot tell what a restore would undo. "
            "Delete that file to go by the releases that the warehouse and the copies hold."
        ) from None


def to_withdraw(tx: Connection, later: ChangesSince) -> list[PartitionId]:
    """Return the partitions in which the backup has rows that were taken from readers since."""
    published = releases.published(tx)
    return [
        (each.product, each.partition)
        for each in later.taken_back
        if (entry := published.get(each.product, {}).get(each.partition)) and entry.version.id != each.version_id
    ]


def to_hold(later: ChangesSince, project: Project) -> dict[tuple[str, str], str | None]:
    """Return each subject and reason, and who had placed that hold. The landed files would publish it all again."""
    holds: dict[tuple[str, str], str | None] = {(h.subject, h.reason): h.actor for h in later.holds if not h.lifted_at}
    causes = {each.product: f"release {each.release_id} had taken rows of it back" for each in later.taken_back}
    causes |= {each.subject: f"incident {each.id} was open" for each in later.incidents if each.state == "open"}
    held = {subject for subject, _ in holds}
    for subject in sorted(causes.keys() & project.tables.keys() - held):
        # A hold covers what is built from its subject.
        if not (held | causes.keys()) & set(project.ancestors(subject)):
            holds[subject, f"before the ledger was restored, {causes[subject]}"] = None
    return holds


def read_erasures(store: Store) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """Return the rows of the requests, and of their marks."""
    noted = json.loads(store.note(backups.ERASURES) or b"{}")
    return noted.get("requests", []), noted.get("marks", [])
