"""Accepted batches that have a column which only a later version of their contract takes in."""

from sqlalchemy import Connection

from tidegate.project.contracts.tables import Table
from tidegate.project.partitions import KeyRange
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.rows import in_chunks
from tidegate.storage.ledger.types import Batch, BatchState, Caveat, Outcome
from tidegate.storage.records import audits, batches
from tidegate.storage.records.audits import Audit


def to_read_again(tx: Connection, table: Table, keys: KeyRange) -> list[Batch]:
    """Leave out those that a person released, whose decision would be lost, and those with a later file."""
    current = {each.contract_version for each in (table, *table.earlier)}
    held = batches.in_force(tx, table.name)
    waiting = {batch.partition for batch in held if batch.state is BatchState.QUARANTINED}
    older = {
        batch.audit_id: batch
        for batch in held
        if batch.contract_version not in current and batch.partition in keys and batch.partition not in waiting
        if not batch.expired and batch.caveat is not Caveat.WAIVER
    }
    found = (audit for chunk in in_chunks(list(older)) for audit in audits.find(tx, schema.audits.c.id.in_(chunk)))
    chosen = [older[audit.id] for audit in found if _would_give_more(table, audit)]
    latest = batches.latest_by_name(tx, table.name) if chosen else {}
    return [batch for batch in chosen if latest[batch.name].id == batch.id]


def _would_give_more(table: Table, audit: Audit) -> bool:
    outcomes = {result.rule: result.outcome for result in audit.results}
    left_some_out = outcomes.get("no_new_columns") is Outcome.FAILED
    for column in table.columns:
        found = outcomes.get(f"{column.name}.present")
        is_renamed = found is None and any(f"{alias}.present" in outcomes for alias in column.aliases)
        if is_renamed or (left_some_out and (found is None or (found is Outcome.FAILED and column.aliases))):
            return True
    return False
