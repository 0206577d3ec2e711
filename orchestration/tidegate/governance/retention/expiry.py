"""What retention would remove now, and what it keeps past its time. It reads the ledger, and changes nothing."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from sqlalchemy import Connection, func, select

from tidegate.pipeline.delivery.records import DeliveryState, last_attempt
from tidegate.pipeline.delivery.targets import read_due, targets_of
from tidegate.pipeline.gate.inputs import ProjectedState
from tidegate.pipeline.gate.plan import Scope, is_current, is_sealed, make_plan, partitions_in
from tidegate.pipeline.gate.timeliness import is_excused
from tidegate.pipeline.labels.snapshots import current_snapshot
from tidegate.project.contracts.tables import Load
from tidegate.project.partitions import WHOLE, KeyRange, Period
from tidegate.project.project import Product, Project
from tidegate.storage.context import Context
from tidegate.storage.ledger.schema.governance import audit_log
from tidegate.storage.ledger.schema.incidents import pins
from tidegate.storage.ledger.types import Batch, BatchState, Version
from tidegate.storage.records import batches, releases, restatements, versions
from tidegate.storage.records.audit_log import ChainLink
from tidegate.storage.records.incidents import PinKind
from tidegate.storage.records.state import LedgerState, read_state


@dataclass
class Expiry:
    batches: list[Batch] = field(default_factory=list)
    # Those that were published once, and those that never were.
    replaced: list[Version] = field(default_factory=list)
    abandoned: list[Version] = field(default_factory=list)
    # How many are past their time and stay, by table, noun and reason.
    kept: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    # The last entry of the audit log that is past its time, and how many that makes.
    audit_through: ChainLink | None = None
    audit_entries: int = 0


def find_expired(tx: Connection, context: Context) -> Expiry:
    state, found = read_state(tx), Expiry()
    pinned = {(row.kind, row.ref): f"pinned by incident {row.incident_id}" for row in tx.execute(select(pins))}
    needed = dict(_needed_batches(context.project, state))
    for batch in batches.find(tx):
        if not batch.expired and _is_past(context.project, batch, batch.landed_at, state.now):
            unresolved = "in quarantine, unresolved" if batch.state is BatchState.QUARANTINED else None
            if why := pinned.get((PinKind.BATCH, str(batch.id))) or unresolved or needed.get(batch.id):
                found.kept[batch.feed, "batch", why] += 1
            else:
                found.batches.append(batch)
    _find_versions(tx, context, state, pinned, found)
    _find_audit_entries(tx, context, state.now, found)
    return found


def _retention(project: Project, name: str) -> timedelta | None:
    return project.tables[name].service.retention if name in project.tables else None


def _is_past(project: Project, data: Batch | Version, made: datetime, now: datetime) -> bool:
    """Data is as old as its partition, however late it came."""
    name, partition = data.feed if isinstance(data, Batch) else data.product, data.partition
    if not (retention := _retention(project, name)):
        return False
    table = project.tables[name]
    dated = table.grain and partition and table.can_hold(partition)
    return now - (project.calendar.ends(table.grain, partition) if table.grain and dated else made) > retention


def _needed_batches(project: Project, state: LedgerState) -> Iterator[tuple[int, str]]:
    """A later reason outranks an earlier one."""
    projected = ProjectedState(project, state)
    for product in project.products.values():
        if any(_retention(project, feed) for feed in product.feeds):
            for partition in _yet_to_be_built(projected, product):
                why = f"{product.name} has yet to be built from it"
                if not product.table.grain or not product.table.window:
                    why = f"{product.name} reads all history, having no {'inputWindow' if partition else 'partitions'}"
                yield from ((batch.id, why) for batch in projected.inputs(product, partition).batches)
    for name, feed in project.feeds.items():
        if feed.table.load is not Load.APPEND or not feed.table.grain:
            yield from ((batch.id, "part of the table as it is now") for batch in projected.batches(name, KeyRange()))


def _yet_to_be_built(projected: ProjectedState, product: Product) -> list[str]:
    """Include the next partition. Its window reaches further back than that of any later one."""
    project, state, grain = projected.project, projected.state, product.table.grain
    if not grain:
        return [WHOLE]
    known = partitions_in(project, state, product, Period())
    due = [
        key
        for key in known
        if not is_current(state, (product.name, key), projected.inputs(product, key))
        and not is_sealed(projected, product, key)
        and (key in state.published.get(product.name, ()) or not is_excused(project, state, product.name, key))
    ]
    return [*due, grain.shift(known[-1], 1) if known else project.first_key(grain)]


def _find_versions(
    tx: Connection, context: Context, state: LedgerState, pinned: dict[tuple[str, str], str], found: Expiry
) -> None:
    needed, left_at = dict(_needed_versions(tx, context, state)), _when_replaced(tx)
    patience = timedelta(days=context.home.settings.governance.abandoned_days)
    for version in versions.find(tx):
        if version.rows is None or version.expired:
            continue
        why = needed.get(version.id) or pinned.get((PinKind.VERSION, str(version.id)))
        if version.passed_at is None:
            found.abandoned += [version] if not why and state.now - version.built_at >= patience else []
        elif _is_past(context.project, version, left_at.get(version.id, version.passed_at), state.now):
            if why:
                found.kept[version.product, "version", why] += 1
            else:
                found.replaced.append(version)


def _when_replaced(tx: Connection) -> dict[int, datetime]:
    made = {release.id: release.made_at for release in releases.find(tx)}
    in_force: dict[tuple[str, str], int | None] = {}
    left_at = {}
    for change in releases.changes(tx):
        if before := in_force.get((change.product, change.partition)):
            left_at[before] = made[change.release_id]
        in_force[change.product, change.partition] = change.version_id
    return left_at


def _needed_versions(tx: Connection, context: Context, state: LedgerState) -> Iterator[tuple[int, str]]:
    """A later reason outranks an earlier one."""
    project = context.project
    entries = (entry for by_partition in state.published.values() for entry in by_partition.values())
    published = [version for entry in entries for version in (entry.version, entry.basis)]
    waiting = [version for each in restatements.waiting(tx) for version in restatements.candidates(tx, each.id)]
    waiting += make_plan(tx, project, state, Scope(tuple(project.products)), retry_crashed=False).candidates.values()
    withdrawn = [each.version for each in state.withdrawn.values()]
    for members in versions.members_of(tx, {version.inputs for version in (*published, *waiting)}).values():
        yield from ((number, "an input of what is published") for number in members.versions)
    followed = (version.follows for version in (*published, *waiting, *withdrawn))
    yield from ((number, "the history that a published version builds on") for number in followed if number)
    snapshot = current_snapshot(tx, project)
    for target in targets_of(context)[1:]:
        last = last_attempt(tx, target.name, DeliveryState.DONE)
        had = [each.version_id for each in last.holding] if last else []
        held = [*read_due(tx, target, snapshot).version_ids, *had]
        yield from ((number, f"still in the copy {target.name}") for number in held if number)
    yield from ((version.id, "withdrawn, and not replaced yet") for version in withdrawn)
    yield from ((version.id, "waiting at the gate") for version in waiting)
    yield from ((version.id, "published") for version in published)


def _find_audit_entries(tx: Connection, context: Context, now: datetime, found: Expiry) -> None:
    years, log = context.home.settings.governance.audit_years, audit_log.c
    # Leap days only ever make it longer.
    recent = tx.scalar(select(func.min(log.id)).where(log.at >= now - timedelta(days=years * 365 + years // 4 + 1)))
    old = select(log.id, log.hash).where(*([log.id < recent] if recent else []))
    if last := tx.execute(old.order_by(log.id.desc()).limit(1)).first():
        found.audit_through = ChainLink(last.id, last.hash)
        found.audit_entries = tx.scalar(select(func.count()).where(log.id <= last.id)) or 0
