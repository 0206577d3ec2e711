"""What follows every change, once its data is where it belongs."""

from tidegate import prose
from tidegate.alerts.sending import send_due
from tidegate.errors import TidegateError
from tidegate.governance.recovery.automatic_backup import back_up_if_due
from tidegate.incidents.lifecycle.automatic import watch
from tidegate.pipeline.alerting.sweep import sweep
from tidegate.pipeline.delivery.deliver import drain
from tidegate.pipeline.labels import derivation
from tidegate.pipeline.release import change_notices
from tidegate.quality.lineage.sending import send_queued
from tidegate.storage.context import Context


def follow_up(context: Context) -> list[str]:
    """Tell whoever has to know, and return a line for each thing that the one who acted should see."""
    # The page goes first, so that nothing about an incident's record can delay or prevent it.
    alerts = sweep(context)
    change_notices.of_edits(context)
    incidents = watch(context)
    # An incident that has just opened, reopened or ended changes what readers are told.
    relabelled = [line for each in drain(context) for line in each.lines()] if derivation.catch_up(context) else []
    lines = [*alerts, *incidents.lines, *relabelled, *send_due(context), *send_queued(context)]
    lines += back_up_if_due(context)
    if incidents.failures:
        said = [f"{what}: {prose.ended(_cause(error))}" for what, error in incidents.failures]
        rest = "All else was done, and the next run tries again."
        raise TidegateError("\n".join([*lines, *said, rest])) from incidents.failures[0][1]
    return lines


def _cause(error: Exception) -> str:
    return str(error) if isinstance(error, TidegateError) else f"{type(error).__name__}: {error}"
