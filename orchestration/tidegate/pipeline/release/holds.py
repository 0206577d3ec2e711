"""Holds. They are written in the same line of transactions as the gate, which is why they win every race."""

from sqlalchemy import Connection, update

from tidegate import clock
from tidegate.errors import TidegateError, suggest
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.rows import add
from tidegate.storage.ledger.types import Hold
from tidegate.storage.records import journal
from tidegate.storage.records.state import active_holds

# How the reason of a rollback's holds begins. Its release's number follows.
ROLLED_BACK = "rolled back in release"


def hold(context: Context, subject: str, reason: str) -> Hold:
    _check_known(context, subject)
    with context.ledger.write() as tx:
        return place(tx, context, subject, journal.required_reason(reason))


def _check_known(context: Context, subject: str) -> None:
    known = [*context.project.tables, *context.project.copies]
    if subject not in known:
        raise TidegateError(f"{subject} is no feed, product or copy. {suggest(subject, known)}")


def place(tx: Connection, context: Context, subject: str, reason: str) -> Hold:
    for held in active_holds(tx):
        if (held.subject, held.reason) == (subject, reason):
            return held
    now = clock.now()
    hold_id = add(tx, schema.holds, subject=subject, reason=reason, actor=context.actor, placed_at=now)
    journal.note(tx, context, "held", subject, reason=reason)
    return Hold(hold_id, subject, reason, context.actor, now)


def resume(context: Context, subject: str, reason: str) -> tuple[list[Hold], list[Hold]]:
    """Lift the holds on `subject`. Return them, and the holds upstream that still cover it."""
    from tidegate.pipeline.labels import derivation

    reason = journal.required_reason(reason)
    with context.ledger.write() as tx:
        holds = active_holds(tx)
        lifted = [held for held in holds if held.subject == subject]
        # What went back together is resumed together.
        together = {held.reason for held in lifted if held.reason.startswith(ROLLED_BACK)}
        lifted += [held for held in holds if held.reason in together and held.subject != subject]
        if lifted:
            own = schema.holds.c.id.in_([held.id for held in lifted])
            tx.execute(update(schema.holds).where(own).values(lifted_at=clock.now()))
            for name in dict.fromkeys(held.subject for held in lifted):
                journal.note(tx, context, "resumed", name, reason=reason)
            derivation.refresh(tx, context)
        else:
            _check_known(context, subject)
    return lifted, [held for held in holds if held.subject in context.project.ancestors(subject) and held not in lifted]
