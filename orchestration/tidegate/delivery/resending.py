"""Raises the decisions that a copy with side effects needs, and records them."""

from sqlalchemy import Connection, update

from tidegate import clock
from tidegate.delivery import decisions
from tidegate.delivery.decisions import Choice, Resend, Swap
from tidegate.delivery.rows import rows_for
from tidegate.delivery.targets import Target, read_due, target_of
from tidegate.engine.database import scratch
from tidegate.errors import Refusal, TidegateError, suggest
from tidegate.ledger import journal, outbox, versions
from tidegate.ledger.context import Context
from tidegate.ledger.records import Published
from tidegate.ledger.rows import add
from tidegate.ledger.schema.copies import resends
from tidegate.policy.terms import Terms
from tidegate.project.copies import Copy
from tidegate.publishing.reading import Edition, current_edition


def review(context: Context, target: Target) -> None:
    """Find out which of the versions that are due would change rows that the copy has."""
    if not (copy := target.copy) or not copy.side_effects:
        return
    with context.ledger.read() as tx:
        now = read_due(tx, target, current_edition(tx, context.project))
        stopped, known = dict(now.stopped), decisions.by_swap(tx, copy.name)
    counts = {swap: _rows_lost(context, copy, now.terms, swap) for swap in stopped if swap not in known}
    if not counts and all(swap in stopped for swap, each in known.items() if each.choice is Choice.PENDING):
        return
    with context.ledger.write() as tx:
        stopped, known = _stopped(tx, context, target), decisions.by_swap(tx, copy.name)
        for swap, each in known.items():
            if each.choice is Choice.PENDING and swap not in stopped:
                tx.execute(update(resends).where(resends.c.id == each.id).values(choice=Choice.LAPSED))
        for swap, rows in counts.items():
            if swap in stopped and swap not in known:
                values = dict(zip(("partition", "had", "had_release", "due"), swap, strict=True))
                choice = Choice.PENDING if rows else Choice.HARMLESS
                add(tx, resends, copy=copy.name, rows=rows, choice=choice, raised_at=clock.now(), **values)


def _stopped(tx: Connection, context: Context, target: Target) -> dict[Swap, Choice]:
    return dict(read_due(tx, target, current_edition(tx, context.project)).stopped)


def _rows_lost(context: Context, copy: Copy, terms: Terms, swap: Swap) -> int:
    partition, had, _, due = swap
    with context.ledger.read() as tx:
        known = versions.by_id(tx, filter(None, (had, due)))
    shelves = [{partition: Published(known[n], known[n], 0)} if n else {} for n in (had, due)]
    with scratch(context.home.settings.memory_limit) as space:
        old, new = (
            rows_for(space, context.store, Edition(0, context.project, {copy.product: shelf}), copy, terms)
            for shelf in shelves
        )
        return int(space.value(f"select count(*) from (from {old} except all from {new})"))


def decide(context: Context, name: str, send: bool, reason: str) -> list[Resend]:
    """Decide all that is pending for a copy. With nothing pending, rows that were kept can be sent after all."""
    known = [each.name for each in context.project.copies.values() if each.managed and each.side_effects]
    if name not in known:
        raise TidegateError(f"{name} is no managed copy with `side_effects: true`. {suggest(name, known)}")
    reason, target = journal.required_reason(reason), target_of(context, context.project.copies[name])
    review(context, target)
    with context.ledger.write() as tx:
        stopped = _stopped(tx, context, target)
        standing = [each for swap, each in decisions.by_swap(tx, name).items() if swap in stopped]
        chosen = [each for each in standing if each.choice is Choice.PENDING] or (standing if send else [])
        if not chosen:
            raise Refusal(f"No decision is pending for {name}. See: tidegate resend")
        taken = {"choice": Choice.SEND if send else Choice.KEEP, "actor": context.actor, "reason": reason}
        for each in chosen:
            tx.execute(update(resends).where(resends.c.id == each.id).values(decided_at=clock.now(), **taken))
            kind = "decided to re-send" if send else "decided not to re-send"
            journal.note(tx, context, kind, name, partition=each.partition, reason=reason)
        outbox.queue(tx, outbox.Topic.DELIVER, target.products[0])
        ids = {each.id for each in chosen}
        return [each for each in decisions.of_copies(tx, [name]) if each.id in ids]
