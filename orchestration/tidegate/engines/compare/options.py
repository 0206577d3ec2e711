"""What a caller can ask of a comparison. The defaults compare every column exactly."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from tidegate.project.contracts.comparison_settings import Tolerance
from tidegate.project.contracts.tables import Column, Table


@dataclass(frozen=True)
class PeriodFilter:
    """The rows of some partitions, both ends included. A missing end is open."""

    column: str
    first: str | None = None
    last: str | None = None
    # Where a day begins, for a column of instants.
    timezone: str = "UTC"


@dataclass(frozen=True)
class CompareOptions:
    # Compare only these, beside the key. None stands for all.
    columns: tuple[str, ...] | None = None
    ignore: tuple[str, ...] = ()
    # For every number column outside the key, and for single ones.
    numbers: Tolerance = field(default_factory=Tolerance)
    tolerance: Mapping[str, Tolerance] = field(default_factory=dict)
    # The side that factors multiply.
    scaled: Literal["left", "right"] = "right"
    # A contract's columns. They say how to read text, and the zone of wall times.
    declared: tuple[Column, ...] = ()
    # The zone of all wall times, in place of the declared ones.
    timezone: str | None = None
    period: PeriodFilter | None = None
    # Whether rows of large sides may count as equal for their hashes. No proof allows it.
    may_narrow: bool = False
    # How many to keep of each kind of difference.
    samples: int = 10
    # A .csv or .parquet file that gets every difference.
    export: Path | None = None
    # By column: the text that the export has in place of its values, if any.
    mask: Callable[[str], str | None] | None = None

    @staticmethod
    def of(table: Table) -> "CompareOptions":
        """Return what a contract asks for."""
        settings = table.comparison
        return CompareOptions(
            ignore=settings.ignore,
            numbers=settings.numbers,
            tolerance=settings.columns,
            declared=table.columns,
            timezone=settings.timezone,
        )


EXACTLY = CompareOptions()
