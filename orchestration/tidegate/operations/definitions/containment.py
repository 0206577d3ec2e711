"""Stopping bad data, and answering a stop or an alert. These need only the settings and the ledger."""

from collections.abc import Sequence
from typing import Annotated

from annotated_types import Interval

from tidegate.operations.definitions.fields import (
    Export,
    First,
    ForIncident,
    Last,
    Limit,
    Preview,
    ProductName,
    Reason,
    TableName,
    Unmasked,
    Yes,
)
from tidegate.operations.operation import Argument, Effect, Input, Option, operation

SECTION = "Containing"
BatchId = Annotated[int, Argument("The batch's number.", "BATCH")]
AlertId = Annotated[int, Argument("The alert's number.", "ID")]
_DAYS = "daily_sales --from 2026-03-04 --to 2026-03-05"


# It delivers nothing itself, because it has to return at once.
@operation(
    "hold", "releases.holds:hold", Effect.WRITES, 'daily_sales --reason "looks doubled"', job="pause_publication"
)
class Hold(Input):
    """Stop new versions of a product, and of all that is built from it. A feed can be held too."""

    product: ProductName
    reason: Reason


@operation("resume", "releases.holds:resume", Effect.DELIVERS, 'daily_sales --reason "fixed"', job="resume_publication")
class Resume(Hold):
    """Lift the holds on a product or a feed."""


@operation(
    "rollback",
    "releases.rollback:roll_back",
    Effect.DELIVERS,
    'daily_sales --to 4 --reason "release 5 doubled revenue"',
    job="roll_back",
)
class RollBack(Input):
    """Revert a product, what was built from it and what has the same cause, in one release, and hold them."""

    product: ProductName
    reason: Reason = ""
    to_release: Annotated[int | None, Interval(ge=0), Option("Default: the last good one.", "RELEASE", ["--to"])] = None
    alone: Annotated[bool, Option("Leave its parents and siblings as they are.")] = False
    preview: Preview = False
    yes: Yes = False
    # For an incident: the release that brought the bad rows, and the column to show.
    before: Annotated[int | None, Option(on_command_line=False, in_dagster=False)] = None
    figure: Annotated[str, Option(on_command_line=False, in_dagster=False)] = ""


@operation("withdraw", "containment:withdraw", Effect.DELIVERS, f'{_DAYS} --reason "it is doubled"', job="withdraw")
class Withdraw(Input):
    """Take partitions, and what was built from them, away from readers and copies, and hold the product."""

    product: ProductName
    first: First = None
    last: Last = None
    reason: Reason = ""
    preview: Preview = False


@operation("suspect", "containment:suspect", Effect.DELIVERS, f'{_DAYS} --reason "rows repeat"', job="label_suspect")
class Suspect(Input):
    """Label published partitions suspect, with what was built from them. Their rows stay readable."""

    product: ProductName
    reason: Reason
    first: First = None
    last: Last = None
    incident: ForIncident = None
    lift: Annotated[bool, Option("Take the label off again.")] = False


@operation(
    "waive",
    "containment:waive",
    Effect.DELIVERS,
    'daily_sales revenue-not-negative --from 2026-03-04 --to 2026-03-04 --reason "a real refund"',
    job="waive_rule",
)
class Waive(Input):
    """Let partitions past one rule that is stopping them now. It never covers new data."""

    product: ProductName
    rule: Annotated[str, Argument("A rule's id, or a gate condition: arrived, quarantine, freshness or sibling.")]
    reason: Reason
    first: First = None
    last: Last = None


@operation("quarantine list", "quarantine:list_batches", Effect.READS, "--all")
class ListBatches(Input):
    """List the batches in quarantine."""

    all: Annotated[bool, Option("List every batch, whatever its state.")] = False


@operation("quarantine show", "quarantine:show", Effect.READS, "17 --export failing.csv")
class ShowBatch(Input):
    """Show a batch's results, its failing rows and its history."""

    batch: BatchId
    limit: Limit = 20
    export: Export = None
    unmasked: Unmasked = False


@operation(
    "quarantine add", "quarantine:add", Effect.DELIVERS, 'sales 2026-03-01 --reason "test data"', job="quarantine_batch"
)
class QuarantineBatch(Input):
    """Quarantine a batch that was found bad after it was accepted, and label what was built from it suspect."""

    batch: Annotated[str, Argument("A batch's number, or a feed's name.", "BATCH|FEED")]
    reason: Reason
    partition: Annotated[str | None, Argument("With a feed: the partition whose batches are bad.")] = None
    # For an incident, whose batches are all marked in one transaction.
    also: Annotated[Sequence[int], Option(on_command_line=False, in_dagster=False)] = ()


@operation("quarantine release", "quarantine:release", Effect.DELIVERS, '17 --reason "agreed"', job="release_batch")
class ReleaseBatch(Input):
    """Accept a quarantined batch as it is. What is built from it is labelled provisional."""

    batch: BatchId
    reason: Reason
    without_failing_rows: Annotated[bool, Option("Leave out the rows that break a rule.")] = False


@operation("quarantine reject", "quarantine:reject", Effect.DELIVERS, '17 --reason "a mistake"', job="reject_batch")
class RejectBatch(Input):
    """Resolve a quarantine without the batch."""

    batch: BatchId
    reason: Reason


@operation(
    "drift accept", "feeds:accept_shift", Effect.DELIVERS, 'sales 2026-03-22 --reason "new shops"', job="accept_shift"
)
class AcceptShift(Input):
    """Accept that the data has really moved. The baseline starts again there."""

    table: TableName
    partition: Annotated[str, Argument("The first partition at the new level.")]
    reason: Reason
    rule: Annotated[str | None, Option("Default: each drift rule that the partition broke.")] = None


@operation("alert list", "alerts:list_alerts", Effect.READS, "--all")
class ListAlerts(Input):
    """List the alerts that stand, and who has answered them."""

    all: Annotated[bool, Option("Also those that are resolved.")] = False


@operation("alert show", "alerts:show", Effect.READS, "4")
class ShowAlert(Input):
    """Show an alert's findings, its history, and what became of each message."""

    alert: AlertId


@operation("alert ack", "alerts:ack", Effect.WRITES, '4 --note "asking for a new file"', job="acknowledge_alert")
class AcknowledgeAlert(Input):
    """Take an alert, so that it escalates no further."""

    alert: AlertId
    note: Annotated[str, Option("For those who were told.", flags=["--note", "--reason"])] = ""


@operation("alert snooze", "alerts:snooze", Effect.WRITES, '4 --for 8h --reason "resent at 9"', job="snooze_alert")
class SnoozeAlert(Input):
    """Quiet an alert for a while. If it still stands then, it is told again."""

    alert: AlertId
    length: Annotated[str, Option("Such as 30m, 4h or 2d.", "LENGTH", ["--for"])]
    reason: Reason
