"""Rebuilding, publishing, delivering and proving data after a fault."""

from collections.abc import Sequence
from typing import Annotated

from tidegate.operations.definitions.fields import (
    First,
    ForIncident,
    IncidentId,
    Last,
    Preview,
    ProductName,
    Reason,
    Unmasked,
)
from tidegate.operations.operation import Argument, Effect, Input, Option, operation

SECTION = "Recovering"
SETTLE = "Leave files that changed this recently. Default: the setting for a schedule or a sensor, and else 0."


@operation(
    "backfill",
    "runs:backfill",
    Effect.WRITES,
    "daily_sales --from 2026-03-01 --to 2026-03-07",
    job="backfill",
    is_long=True,
)
class Backfill(Input):
    """Rebuild a product's range and what depends on it, and release all of it or nothing."""

    product: ProductName
    first: First = None
    last: Last = None
    outdated: Annotated[bool, Option("Only what `status` lists as outdated.")] = False
    preview: Preview = False
    no_publish: Annotated[bool, Option("Stop at an audited candidate.")] = False
    incident: Annotated[int | None, Option("Restate for this incident: audit, and wait for `publish`.", "ID")] = None
    inputs_of: Annotated[int | None, Option("Use that release's inputs. Default: today's.", "RELEASE")] = None
    code_of: Annotated[int | None, Option("Use that release's code. Default: today's.", "RELEASE")] = None
    reason: Reason = ""
    settle_seconds: Annotated[float | None, Option(SETTLE, on_command_line=False)] = None


@operation("restate", "runs:restate_incident", Effect.WRITES, on_command_line=False, in_dagster=False)
class RestateIncident(Input):
    """A playbook's backfill: rebuild and audit all the products and ranges of an incident together."""

    incident: IncidentId


@operation("publish", "runs:publish", Effect.WRITES, "--incident 3", job="publish", is_long=True)
class Publish(Input):
    """Release a waiting restatement all at once, through the gate."""

    product: Annotated[str | None, Argument("Default: the only restatement that is waiting.")] = None
    incident: ForIncident = None
    discard: Annotated[bool, Option("Drop it instead, with a reason.")] = False
    reason: Reason = ""
    preview: Preview = False


@operation("deliver", "copies:deliver", Effect.NOTIFIES, "--again finance_export", job="deliver")
class Deliver(Input):
    """Write the warehouse and the managed copies that are behind, and retry their hooks."""

    again: Annotated[Sequence[str], Option("Write this copy even if it is on record as up to date.", "COPY")] = ()


@operation(
    "resend",
    "copies:resend",
    Effect.WRITES,
    'invoices --send --reason "credit notes"',
    job="decide_resend",
    is_long=True,
)
class Resend(Input):
    """Decide whether a copy with side effects gets changes to rows that it has. Alone, it lists the decisions."""

    copy_name: Annotated[str | None, Argument("A copy with `side_effects: true`.", "[COPY]")] = None
    send: Annotated[bool | None, Option("Send it the change, or leave its rows.", flags=["--send/--keep"])] = None
    reason: Reason = ""


@operation("verify", "verify:verify", Effect.WRITES, "daily_sales --rebuild", job="verify", is_long=True)
class Verify(Input):
    """Reconcile sources, products and the real copies. It fails on a gap, and on what cannot be read."""

    product: Annotated[str | None, Argument("Only this product, what it is built from, and its copies.")] = None
    copy: Annotated[Sequence[str], Option("Only this copy or consumer. Can be repeated.")] = ()
    first: First = None
    last: Last = None
    rebuild: Annotated[bool, Option("Also build each version again, from its recorded inputs and code.")] = False
    unmasked: Unmasked = False
