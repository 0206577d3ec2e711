"""Checking and comparing files, which needs no project."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from annotated_types import Interval

from tidegate.operations.definitions.fields import AS_SIZE, AS_ZONE, First, Last, Unmasked
from tidegate.operations.operation import Argument, Effect, Input, Option, operation

SECTION = "No project needed"
_EQUAL, _READING = "What counts as equal", "Reading the sides"


@operation(
    "check",
    "check:check",
    Effect.READS,
    "contracts/sales.odcs.yaml 2026-03-02.csv --junit results.xml",
    in_dagster=False,
    project=None,
)
class Check(Input):
    """Hold files to a contract, as a producer's own CI would before sending them."""

    contract: Annotated[Path, Argument("An ODCS contract.")]
    files: Annotated[Sequence[Path], Argument("The files to hold to it.", "FILE...")]
    table: Annotated[str | None, Option("Which of the contract's tables the files hold.")] = None
    partition: Annotated[str | None, Option("Their partition. Default: from each file's name.")] = None
    timezone: Annotated[str, AS_ZONE, Option("The zone in which a day begins.")] = "UTC"
    junit: Annotated[Path | None, Option("Also write the results as JUnit XML.", "FILE")] = None
    memory: Annotated[str | None, AS_SIZE, Option("Spill to disk beyond this. Default: 2GB.", "SIZE")] = None
    unmasked: Unmasked = False


@operation("diff", "diff.handler:diff", Effect.READS, "daily_sales@published out.csv --key day,store", in_dagster=False)
class Diff(Input):
    """Compare two files, database tables, releases or candidates by key."""

    left: Annotated[str, Argument("A file, DATABASE#TABLE, or PRODUCT@published, @candidate or @RELEASE.", "LEFT")]
    right: Annotated[str, Argument("The same. Missing means absent here.", "RIGHT")]
    key: Annotated[Sequence[str], Option("The key. Default: the contract's, or else whole rows count.", "A,B")] = ()
    columns: Annotated[Sequence[str], Option("Compare only these columns.", "A,B")] = ()
    ignore: Annotated[Sequence[str], Option("Leave these columns out.", "A,B")] = ()
    first: First = None
    last: Last = None
    period_column: Annotated[str | None, Option("The column that --from and --to look at.", "COLUMN")] = None
    tolerance: Annotated[
        Sequence[str], Option("Forgive a gap of up to X, or of X% of the left value.", "[COLUMN=]X", panel=_EQUAL)
    ] = ()
    places: Annotated[Sequence[str], Option("Round to N places first.", "[COLUMN=]N", ["--round"], _EQUAL)] = ()
    factor: Annotated[
        Sequence[str],
        Option("Multiply by X on the side that is no release, or else on the right.", "COLUMN=X", panel=_EQUAL),
    ] = ()
    timezone: Annotated[str | None, AS_ZONE, Option("The zone of times without one.", "ZONE", panel=_EQUAL)] = None
    exact: Annotated[bool, Option("Set the contract's tolerances aside, and trust no hash.", panel=_EQUAL)] = False
    contract: Annotated[Path | None, Option("Take key, types and settings from it.", "FILE", panel=_READING)] = None
    table: Annotated[str | None, Option("The contract's table, if it has several.", "NAME", panel=_READING)] = None
    text: Annotated[Sequence[str], Option("Keep these columns of a file as text.", "A,B", panel=_READING)] = ()
    read: Annotated[
        Sequence[str], Option("A file setting, such as right.dateOrder=dmy.", "NAME=VALUE", panel=_READING)
    ] = ()
    left_query: Annotated[str | None, Option("A SELECT to run on the LEFT database.", "SQL", panel=_READING)] = None
    right_query: Annotated[str | None, Option("A SELECT to run on the RIGHT database.", "SQL", panel=_READING)] = None
    limit: Annotated[int, Interval(ge=0), Option("How many samples to show of each kind.")] = 10
    export: Annotated[Path | None, Option("Write every difference to this .csv or .parquet file.", "FILE")] = None
    memory: Annotated[
        str | None, AS_SIZE, Option("Spill to disk beyond this. Default: the setting, or 2GB.", "SIZE")
    ] = None
    unmasked: Unmasked = False
