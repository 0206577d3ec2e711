"""Recording that a product's column no longer gives away what it is made from, and taking that back."""

from sqlalchemy import Connection, update

from tidegate import clock
from tidegate.errors import Refusal
from tidegate.next_action import NextAction
from tidegate.project.data_classes import DataClass, level_of
from tidegate.quality.classification.classes import current_classes
from tidegate.quality.classification.propagation import columns_of
from tidegate.storage.context import Context
from tidegate.storage.ledger.rows import add
from tidegate.storage.ledger.schema.policy import declassifications
from tidegate.storage.records import journal, outbox


def declassify(context: Context, product: str, name: str, level: DataClass, reason: str) -> dict[str, DataClass]:
    """Return the classified columns that it now covers."""
    column, reason = context.project.product(product).table.column(name), journal.required_reason(reason)
    if (stated := level_of(column.classification)) and stated.exceeds(level):
        file = context.project.tables[product].file
        raise Refusal(f"{file}:{column.line} itself says that {name} is {stated}. Change the classification there.")
    with context.ledger.write() as tx:
        classes = current_classes(tx, context.project)
        inherited = columns_of(context.project, product, classes.flows.get(product, ()), {}, classes.marked)[name]
        origins = {origin: inherited.origins[origin] for origin in inherited.above(level)}
        if not origins:
            raise Refusal(
                f"{product}.{name} inherits nothing above {level}, as far as its builds show. "
                f"See: {NextAction('access show', product)}"
            )
        in_force = classes.marked[product][name].declassification
        if not in_force or (in_force.level, in_force.origins) != (level, origins):
            _revoke(tx, product, name)
            signed = {"reason": reason, "actor": context.actor, "at": clock.now()}
            add(tx, declassifications, product=product, column=name, level=level, origins=origins, **signed)
            _note(tx, context, f"declassified {name} to {level}", product, reason)
    return origins


def reclassify(context: Context, product: str, name: str, reason: str) -> None:
    context.project.product(product).table.column(name)  # Raises if there is none.
    reason = journal.required_reason(reason)
    with context.ledger.write() as tx:
        if not _revoke(tx, product, name):
            raise Refusal(f"{product}.{name} is not declassified. See: {NextAction('access show', product)}")
        _note(tx, context, f"reclassified {name}", product, reason)


def _revoke(tx: Connection, product: str, name: str) -> int:
    own = declassifications.c
    in_force = update(declassifications).where(own.product == product, own.column == name, own.revoked_at.is_(None))
    return tx.execute(in_force.values(revoked_at=clock.now())).rowcount


def _note(tx: Connection, context: Context, kind: str, product: str, reason: str) -> None:
    journal.note(tx, context, kind, product, reason=reason)
    # The masks of copies follow from the classes.
    for name in (product, *context.project.descendants(product)):
        outbox.queue(tx, outbox.OutboxTopic.DELIVER, name)
