"""Waits for deliveries that other processes have under way. `hold` does, so the writers are loaded only if need be."""

import time
from typing import TYPE_CHECKING

from tidegate import clock
from tidegate.pipeline.delivery.records import DeliveryState, last_attempt
from tidegate.storage.context import Context
from tidegate.storage.records import outbox

if TYPE_CHECKING:
    from tidegate.pipeline.delivery.targets import Target


def wait_for(context: Context, products: set[str], seconds: float = 0.5) -> "list[Target]":
    """Wait briefly for other processes' deliveries of these products or copies, and return the ones that remain."""
    deadline = clock.steady_seconds() + seconds
    while True:
        with context.ledger.read() as tx:
            queued = [each for each in outbox.pending(tx, outbox.OutboxTopic.DELIVER) if each.subject in products]
            last = {name: last_attempt(tx, name) for name in products & context.project.copies.keys()}
        claimed = {name for name, attempt in last.items() if attempt and attempt.state is DeliveryState.CLAIMED}
        # One that has failed before is waiting for a retry, not under way.
        if (all(message.attempts for message in queued) and not claimed) or clock.steady_seconds() > deadline:
            break
        time.sleep(0.1)
    if not (queued or claimed):
        return []
    from tidegate.pipeline.delivery.deliver import behind

    return [target for target in behind(context) if target.name in claimed or products.intersection(target.products)]
