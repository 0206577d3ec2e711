"""What follows every change, once its data is where it belongs."""

from tidegate.alerts.sending import send_due
from tidegate.delivery.delivering import drain
from tidegate.governance.backing_up import back_up_if_due
from tidegate.incidents.watching import watch
from tidegate.ledger.context import Context
from tidegate.lineage.sending import send_queued
from tidegate.publishing import labels
from tidegate.service.alerting import sweep


def follow_up(context: Context) -> list[str]:
    """Tell whoever has to know, and return a line for each thing that the one who acted should see."""
    # The page goes first, so that nothing about an incident's record can delay or prevent it.
    alerts = sweep(context)
    incidents = watch(context)
    # An incident that has just opened, reopened or ended changes what readers are told.
    relabelled = [line for each in drain(context) for line in each.lines()] if labels.catch_up(context) else []
    return [*alerts, *incidents, *relabelled, *send_due(context), *send_queued(context), *back_up_if_due(context)]
