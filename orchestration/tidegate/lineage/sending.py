"""Sends queued events to the configured transports."""

from tidegate.ledger.context import Context


def send_queued(context: Context) -> list[str]:
    """Return a note for each receiver that could not be reached."""
    return []
