"""Seeing and answering what monitors found."""

from typing import Annotated

from tidegate.operations.definitions.fields import AnyTable, Reason, TableName
from tidegate.operations.operation import Argument, Effect, Input, operation

SECTION = "Containing"


@operation("monitor list", "monitors:list_findings", Effect.READS, "sales")
class ListMonitorFindings(Input):
    """List what monitors found in the loads that are published or waiting."""

    table: AnyTable = None


@operation(
    "monitor once",
    "monitors:expected_once",
    Effect.DELIVERS,
    'sales 2026-03-22 --reason "a snowstorm"',
    job="expected_once",
)
class ExpectedOnce(Input):
    """Let an unusual load through, and learn nothing from it."""

    table: TableName
    partition: Annotated[str | None, Argument("Default: the only one with a finding.", "[PARTITION]")] = None
    reason: Reason


@operation(
    "monitor normal", "monitors:new_normal", Effect.DELIVERS, 'sales 2026-03-22 --reason "new shops"', job="new_normal"
)
class NewNormal(ExpectedOnce):
    """Let an unusual load through, and expect later ones to be like it."""


@operation(
    "monitor fault", "monitors:real_fault", Effect.DELIVERS, 'sales 2026-03-22 --reason "cents"', job="real_fault"
)
class RealFault(ExpectedOnce):
    """Confirm a finding. The load stays stopped, or what is published from it is labelled suspect."""
