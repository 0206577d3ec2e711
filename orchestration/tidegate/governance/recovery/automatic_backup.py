"""Backs the ledger up after a change, and tells `doctor` how far the latest backup goes."""

from collections.abc import Iterator
from datetime import UTC, datetime

from tidegate.errors import TidegateError
from tidegate.next_action import NextAction
from tidegate.pipeline.alerting.health import HealthFinding, fault, fine, note
from tidegate.storage import leases
from tidegate.storage.context import Context
from tidegate.storage.ledger import checkpoints
from tidegate.storage.recovery import backups, delivered_releases


def back_up_if_due(context: Context) -> list[str]:
    """Return a line if it failed. The change itself stands."""
    try:
        # So that the next `hold` need not open the warehouse that was just written.
        delivered_releases.warehouse_release(context.home)
        if backups.is_due(context.ledger, context.store):
            # Erasure waits for the lease, and then removes a backup that was begun before it.
            with leases.reading(context):
                backups.make(context.ledger, context.store)
    except (TidegateError, OSError) as error:
        return [f"The ledger was not backed up: {error}"]
    return []


def examine(context: Context) -> Iterator[HealthFinding]:
    marks, made = checkpoints.read_marks(context.store), backups.listed(context.store)
    with context.ledger.read() as tx:
        mark = checkpoints.latest(tx)
    remedy = f"Check that the store can be written, and run: {NextAction('run')}"
    if not mark or not context.ledger.marker:
        yield fine("The ledger has nothing to back up.")
    elif not marks or not marks[-1].number:
        yield fault("The store does not say which ledger it belongs to.", remedy)
    elif not made:
        yield note("The ledger has no automatic backup yet.", remedy)
    else:
        since = ", and the ledger has changed since" if made[-1].checkpoint < mark.number else ""
        yield fine(f"The ledger was backed up at {moment_of(made[-1])}{since}.")


def moment_of(backup: backups.Backup) -> str:
    return f"{datetime.fromtimestamp(backup.made_at, UTC):%Y-%m-%d %H:%M:%S} UTC"
