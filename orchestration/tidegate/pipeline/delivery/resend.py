"""Raises the decisions that a copy with side effects needs, and records them."""

from dataclasses import replace

from sqlalchemy import Connection, update

from tidegate import clock
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.near_files import near_files
from tidegate.errors import Refusal, TidegateError, suggest
from tidegate.next_action import NextAction
from tidegate.pipeline.delivery import resend_decisions
from tidegate.pipeline.delivery.resend_decisions import Resend, ResendChoice, Swap
from tidegate.pipeline.delivery.rows import rows_for
from tidegate.pipeline.delivery.targets import Target, read_due, target_of
from tidegate.pipeline.labels.snapshots import ReleaseSnapshot, current_snapshot
from tidegate.project.contracts.copies import Copy
from tidegate.quality.classification.copy_access import CopyAccess
from tidegate.storage.context import Context
from tidegate.storage.ledger.rows import add
from tidegate.storage.ledger.schema.copies import resends
from tidegate.storage.ledger.types import Published
from tidegate.storage.records import journal, outbox, versions


def review(context: Context, target: Target) -> None:
    """Find out which of the versions that are due would change rows that the copy has."""
    if not (copy := target.copy) or not copy.side_effects:
        return
    with context.ledger.read() as tx:
        now = read_due(tx, target, current_snapshot(tx, context.project))
        stopped, known = dict(now.stopped), resend_decisions.by_swap(tx, copy.name)
    as_read, copy = replace(context, project=now.snapshot.project), now.target.copy or copy
    counts = {swap: _rows_lost(as_read, copy, now.terms, swap) for swap in stopped if swap not in known}
    if not counts and all(swap in stopped for swap, each in known.items() if each.choice is ResendChoice.PENDING):
        return
    with context.ledger.write() as tx:
        stopped, known = _stopped(tx, context, target), resend_decisions.by_swap(tx, copy.name)
        for swap, each in known.items():
            if each.choice is ResendChoice.PENDING and swap not in stopped:
                tx.execute(update(resends).where(resends.c.id == each.id).values(choice=ResendChoice.LAPSED))
        for swap, rows in counts.items():
            if swap in stopped and swap not in known:
                values = dict(zip(("partition", "had", "had_release", "due"), swap, strict=True))
                choice = ResendChoice.PENDING if rows else ResendChoice.HARMLESS
                add(tx, resends, copy=copy.name, rows=rows, choice=choice, raised_at=clock.now(), **values)


def _stopped(tx: Connection, context: Context, target: Target) -> dict[Swap, ResendChoice]:
    return dict(read_due(tx, target, current_snapshot(tx, context.project)).stopped)


def _rows_lost(context: Context, copy: Copy, terms: CopyAccess, swap: Swap) -> int:
    partition, had, _, due = swap
    with context.ledger.read() as tx:
        known = versions.by_id(tx, filter(None, (had, due)))
    by_product = [{partition: Published(known[n], known[n], 0)} if n else {} for n in (had, due)]
    store, snapshots = context.store, [ReleaseSnapshot(0, context.project, {copy.product: each}) for each in by_product]

    def count(space: LocalWorkspace) -> int:
        old, new = (rows_for(space, store, snapshot, copy, terms) for snapshot in snapshots)
        return int(space.value(f"select count(*) from (from {old} except all from {new})"))

    with near_files(context.home) as near:
        return near.run(count)


def decide(context: Context, name: str, send: bool, reason: str) -> list[Resend]:
    """Decide all that is pending for a copy. With nothing pending, rows that were kept can be sent after all."""
    known = [each.name for each in context.project.copies.values() if each.managed and each.side_effects]
    if name not in known:
        raise TidegateError(f"{name} is not a managed copy with `side_effects: true`. {suggest(name, known)}")
    reason, target = journal.required_reason(reason), target_of(context, context.project.copies[name])
    review(context, target)
    with context.ledger.write() as tx:
        stopped = _stopped(tx, context, target)
        in_force = [each for swap, each in resend_decisions.by_swap(tx, name).items() if swap in stopped]
        chosen = [each for each in in_force if each.choice is ResendChoice.PENDING] or (in_force if send else [])
        if not chosen:
            raise Refusal(f"No decision is pending for {name}. See: {NextAction('resend')}")
        taken = {"choice": ResendChoice.SEND if send else ResendChoice.KEEP, "actor": context.actor, "reason": reason}
        for each in chosen:
            tx.execute(update(resends).where(resends.c.id == each.id).values(decided_at=clock.now(), **taken))
            kind = "decided to re-send" if send else "decided not to re-send"
            journal.note(tx, context, kind, name, partition=each.partition, reason=reason)
        outbox.queue(tx, outbox.OutboxTopic.DELIVER, target.products[0])
        ids = {each.id for each in chosen}
        return [each for each in resend_decisions.of_copies(tx, [name]) if each.id in ids]
