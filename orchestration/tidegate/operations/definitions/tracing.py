"""Following data forwards to its readers, and backwards to its sources."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from annotated_types import Interval

from tidegate.operations.definitions.fields import AS_ZONE, PORT, First, Last, ProductName, Reason, Unmasked
from tidegate.operations.operation import Argument, Effect, Input, Option, operation
from tidegate.project.settings.console import Right

SECTION = "Tracing"
Namespace = Annotated[str | None, Option("The dataset's namespace, if several have its name.")]


@operation("impact", "tracing.impact:impact", Effect.READS, "sales --column amount --from 2026-03-01 --to 2026-03-02")
class FindImpact(Input):
    """List the versions, copies and readers that some bad data reached, and when."""

    dataset: Annotated[str | None, Argument("A feed, model or product, or another tool's dataset.")] = None
    column: Annotated[str | None, Option("Only this column is bad.")] = None
    batch: Annotated[Sequence[int], Option("This batch is bad. Can be repeated.")] = ()
    version: Annotated[Sequence[str], Option("This version is bad. Can be repeated.")] = ()
    first: First = None
    last: Last = None
    since: Annotated[str | None, Option("Only what was written from this time on.", "TIME")] = None
    until: Annotated[str | None, Option("Only what was written up to this time.", "TIME")] = None
    namespace: Namespace = None
    mermaid: Annotated[bool, Option("Print a Mermaid flowchart.")] = False
    confirm: Annotated[str | None, Option("Record that it had this data.", "READER", needs=Right.RESPOND)] = None
    deny: Annotated[str | None, Option("Record that it did not.", "READER", needs=Right.RESPOND)] = None
    reason: Reason = ""


@operation("explain", "tracing.explain:explain", Effect.READS, "daily_sales revenue")
class Explain(Input):
    """Say what moved a column's total, or trace one row's figure to its SQL, batches and source rows."""

    product: ProductName
    column: Annotated[str, Argument("The figure's column.", "COLUMN")]
    where: Annotated[Sequence[str], Option("Pick one row. Repeat for each part of the key.", "COLUMN=VALUE")] = ()
    release: Annotated[int | None, Option("As it was in this release. Default: the latest.")] = None
    since: Annotated[int | None, Option("Say why it moved since this release.", "RELEASE")] = None
    limit: Annotated[int, Interval(ge=0, le=10**9), Option("How many source rows to show for each feed.")] = 10
    export: Annotated[Path | None, Option("Write all source rows as CSV files.", "FOLDER")] = None
    unmasked: Unmasked = False


@operation("lineage import", "tracing.events:import_events", Effect.WRITES, "airflow-events.jsonl", in_dagster=False)
class ImportLineage(Input):
    """Take in OpenLineage events of Airflow, Spark, dbt and others, in any order and any number of times."""

    paths: Annotated[Sequence[Path], Argument("JSON or JSON Lines files, or folders.", "PATH...")]
    timezone: Annotated[str | None, AS_ZONE, Option("The zone of event times that have no offset.")] = None


@operation("lineage export", "tracing.events:export", Effect.READS, "events.jsonl", in_dagster=False)
class ExportLineage(Input):
    """Give back every event, Tidegate's own and imported, as JSON Lines."""

    file: Annotated[Path | None, Argument("A new file. Default: standard output.")] = None


@operation("lineage serve", "tracing.events:serve", Effect.WRITES, "--port 5000", in_dagster=False)
class ServeLineage(Input):
    """Take in events over HTTP, as Marquez does, until stopped with Ctrl-C."""

    host: Annotated[str, Option("Any but loopback needs a token in tidegate.yaml.")] = "127.0.0.1"
    port: Annotated[int, PORT, Option("0 picks a free one.")] = 5000


@operation(
    "lineage add-reader",
    "tracing.events:add_reader",
    Effect.NOTIFIES,
    'campaign_export --reads daily_sales --owner marketing --reason "pulls nightly"',
)
class AddReader(Input):
    """Add a reader that lineage missed. Every later `impact` lists it."""

    name: Annotated[str, Argument("What to call the reader.", "NAME")]
    reads: Annotated[str, Option("A product or feed, or another tool's dataset.", "DATASET")]
    owner: Annotated[str, Option("Who answers for it.")]
    reason: Reason
    copy: Annotated[
        str, Option("The file or table that it keeps, so that it can be verified.", in_dagster=False, needs=None)
    ] = ""
    columns: Annotated[str, Option("The columns of that copy. Default: all.", "A,B", in_dagster=False, needs=None)] = ""
    namespace: Namespace = None
