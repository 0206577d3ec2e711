"""Publishing, and looking at what is published."""

from typing import Annotated

from tidegate.operations.definitions.fields import (
    AnyProduct,
    AnyTable,
    Export,
    First,
    Last,
    Limit,
    ProductName,
    Reason,
    TableName,
    Unmasked,
)
from tidegate.operations.operation import Argument, Effect, Input, Option, operation
from tidegate.project.settings.console import Right

SECTION = "Every day"


# In Dagster, this is materialising the assets.
@operation(
    "run",
    "runs:run",
    Effect.WRITES,
    "--from 2026-03-01 --to 2026-03-07",
    in_dagster=False,
    needs=Right.RESPOND,
    is_long=True,
)
class Run(Input):
    """Take in landed files, build, audit, and publish each partition that passes."""

    first: First = None
    last: Last = None


@operation("status", "status:status", Effect.READS, "daily_sales 2026-03-02")
class ShowStatus(Input):
    """Show what is published, and what is held, quarantined, blocked, waiting or outdated."""

    product: AnyProduct = None
    partition: Annotated[str | None, Argument("Show this partition's inputs, results and failing rows.")] = None
    limit: Limit = 20
    export: Export = None
    unmasked: Unmasked = False


@operation(
    "query",
    "reading:query",
    Effect.READS,
    '"select * from daily_sales" --release 3',
    in_dagster=False,
    needs=Right.READ,
)
class Query(Input):
    """Query the published tables, read-only."""

    sql: Annotated[str, Argument("One SELECT, in DuckDB's dialect.", "SQL")]
    release: Annotated[int | None, Option("Read the tables as they were in this release.")] = None
    reason: Annotated[str, Option("Why you need these rows. It goes on the audit log.")] = ""
    role: Annotated[str | None, Option("Read only this role's tables and rows, masked.")] = None


@operation("read", "reading:read", Effect.READS, on_command_line=False, in_dagster=False)
class Read(Input):
    """Give a product's published rows as an Arrow table, for `tidegate.read`."""

    product: ProductName
    first: First = None
    last: Last = None
    release: Annotated[int | None, Option()] = None
    reason: Reason = ""
    role: Annotated[str | None, Option()] = None


@operation("history", "history:history", Effect.READS, "daily_sales")
class History(Input):
    """List the releases, and the decisions that people took."""

    product: AnyProduct = None


@operation("gate", "status:gate", Effect.READS, "daily_sales --from 2026-03-03 --to 2026-03-03")
class AskGate(Input):
    """Tell a job that pulls on its own timer whether it may: exit status 0 if so, and 1 if not."""

    product: ProductName
    first: First = None
    last: Last = None
    copy: Annotated[str | None, Option("Answer for this copy's reader. Default: the warehouse's.")] = None
    provisional: Annotated[bool, Option("Accept rows that are provisional.")] = False


@operation("sla", "feeds:sla", Effect.READS, "sales")
class ServiceLevels(Input):
    """Show each table's age, missing partitions, latency, availability and quality, and what it is missing."""

    table: AnyTable = None


@operation("skip", "feeds:skip", Effect.DELIVERS, 'sales 2026-12-25 --reason "shops are closed"', job="skip_partitions")
class Skip(Input):
    """Record an expected absence, so that it is no outage and spoils no baseline."""

    table: TableName
    reason: Reason
    partition: Annotated[str | None, Argument("One partition, in place of a first and a last.")] = None
    first: First = None
    last: Last = None


@operation(
    "lock",
    "runs:lock",
    Effect.DELIVERS,
    'daily_sales --through 2026-03 --reason "closed"',
    job="lock_period",
    needs=Right.ADMIN,
)
class Lock(Input):
    """Close a period for good: from now on it changes only by a backfill, as a numbered revision."""

    product: ProductName
    through: Annotated[str, Option("The end of the period, such as 2026-03.", "PARTITION")]
    reason: Reason = ""
