"""The status of the warehouse and the copies: what was written to each, and what was last found in it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from sqlalchemy import Connection, func, select

from tidegate.next_action import REASON, NextAction
from tidegate.pipeline.delivery import ahead, targets
from tidegate.pipeline.delivery.partitions import CopyPartition
from tidegate.pipeline.delivery.records import DeliveryState, last_attempt
from tidegate.pipeline.delivery.resend_decisions import ResendChoice
from tidegate.pipeline.delivery.targets import STRAY_LOG, WAREHOUSE, DueContent, Target, is_behind, read_due
from tidegate.pipeline.labels.snapshots import ReleaseSnapshot
from tidegate.pipeline.status.values import CopyState, CopyStatus
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.schema.copies import verification_findings, verifications

_READ_BACK = "published to copy"
_DIFFERED = "differed from what is published when it was last read"


@dataclass(frozen=True)
class _ReadBack:
    """The last time that one of a copy's tables was compared with what it should hold."""

    outcome: str
    release: int
    matches_release: int | None
    at: datetime


def copy_statuses(
    tx: Connection, context: Context, snapshot: ReleaseSnapshot, products: set[str]
) -> Iterator[CopyStatus]:
    copies = context.project.copies.values()
    unmanaged = [targets.target_of(context, copy) for copy in copies if copy.target and not copy.managed]
    written, found = {target.name for target in targets.delivered_to(context)}, _read_backs(tx, context)
    for target in (*targets.targets_of(context), *unmanaged):
        if not products.isdisjoint(target.products):
            due, seen = read_due(tx, target, snapshot), found.get(target.name, [])
            if target.copy and not target.copy.managed:
                yield _unmanaged(tx, due, seen)
            elif target.name in written:
                yield _managed(tx, due, seen)
            else:
                why = "is not written while Tidegate only observes"
                yield CopyStatus(target.name, target.products, True, due, CopyState.NOT_DUE, reason=why)


def _read_backs(tx: Connection, context: Context) -> dict[str, list[_ReadBack]]:
    each = verification_findings.c
    last = select(each.subject, each.table, func.max(each.verification_id).label("latest"))
    latest = last.where(each.boundary == _READ_BACK).group_by(each.subject, each.table).subquery()
    same = (each.verification_id == latest.c.latest) & (each.subject == latest.c.subject)
    columns = select(verification_findings, verifications.c.release, verifications.c.at)
    rows = columns.select_from(verification_findings.join(verifications)).join(latest, same)
    found: dict[str, list[_ReadBack]] = {}
    for row in tx.execute(rows.where(each.table == latest.c.table, each.boundary == _READ_BACK)):
        if row.table in context.project.products:
            seen = _ReadBack(row.outcome, row.release, row.matches_release, row.at)
            found.setdefault(row.subject, []).append(seen)
    return found


def _verify_action(target: Target) -> NextAction:
    return NextAction("verify", copy=None if target.name == WAREHOUSE else target.name)


def _managed(tx: Connection, due: DueContent, seen: Sequence[_ReadBack]) -> CopyStatus:
    target, name = due.target, due.target.name
    done, last = last_attempt(tx, target.name, DeliveryState.DONE), last_attempt(tx, target.name)
    status = partial(CopyStatus, target.name, target.products, True, due)
    held = done.release_id if done else None
    if (release := ahead.read(tx).get(target.name)) is not None:
        return status(CopyState.FAILED, release or None, ahead.reason(release), ahead.overwrite_action(target.name))
    if is_behind(tx, due):
        if last and last.state in (DeliveryState.FAILED, DeliveryState.BROKEN):
            why = "could not be written, and is out of date"
            return status(CopyState.FAILED, held, why, NextAction("deliver"))
        if target.has_stray_log:
            return status(CopyState.BEHIND, held, STRAY_LOG, NextAction("deliver"))
        if not (due.held and done and _lacks_only_reasons(tx, due, done.holding)):
            why = f"is yet to get release {due.snapshot.release}"
            why = "is on hold, and is yet to get the labels and rollbacks that still reach it" if due.held else why
            return status(CopyState.BEHIND, held, why, NextAction("deliver"))
    if due.held:
        why = f"is on hold{', and lacks rows that are published' if due.lacking else ''}"
        return status(CopyState.HELD, due.release if done else None, why, NextAction("resume", name, reason=REASON))
    if ResendChoice.PENDING in due.stopped.values():
        why = "has side effects, and keeps rows that are no longer published until somebody decides"
        return status(CopyState.HELD, due.release, why, NextAction("resend", name))
    if done is None:
        return status(CopyState.NOT_DUE, reason="has nothing published for it yet")
    # What was found before the last delivery is no longer there.
    since = [each for each in seen if each.release >= done.release_id and each.at >= (done.finished_at or each.at)]
    if gap := next((each for each in since if each.outcome == "gap"), None):
        return status(CopyState.GAP, gap.matches_release, _DIFFERED, NextAction("deliver", again=name))
    if any(each.outcome == "unverified" for each in since):
        return status(CopyState.UNREADABLE, None, "could not be read back", _verify_action(target))
    return status(CopyState.CURRENT, due.release)


def _lacks_only_reasons(tx: Connection, due: DueContent, holding: Sequence[CopyPartition]) -> bool:
    """A hold delivers nothing, but it is a new reason for the rows that the copy went without already."""
    has, should = ([each._replace(reason="") for each in own] for own in (holding, due.partitions))
    return has == should and not is_behind(tx, replace(due, partitions=tuple(holding)))


def _unmanaged(tx: Connection, due: DueContent, seen: Sequence[_ReadBack]) -> CopyStatus:
    target, changes = due.target, schema.changes.c
    status = partial(CopyStatus, target.name, target.products, False, due)
    changed = tx.scalar(select(func.max(changes.release_id)).where(changes.product.in_(target.products)))
    if changed is None:
        return status(CopyState.NOT_DUE, reason="has nothing published for it yet")
    verify, last = _verify_action(target), seen[-1] if seen else None
    if last and last.outcome == "gap":
        return status(CopyState.GAP, last.matches_release, _DIFFERED, verify)
    if last and last.outcome == "unverified":
        return status(CopyState.UNREADABLE, None, "could not be read", verify)
    if last and last.outcome == "matches" and last.release >= changed:
        return status(CopyState.CURRENT, last.release)
    why = f"is written by its owner, and was not read since release {changed}"
    return status(CopyState.UNVERIFIED, None, why, verify)
