"""What follows every change, once its data is where it belongs."""

from tidegate.ledger.context import Context
from tidegate.lineage.sending import send_queued


def follow_up(context: Context) -> list[str]:
    """Tell whoever has to know, and return a line for each thing that the one who acted should see."""
    return send_queued(context)
