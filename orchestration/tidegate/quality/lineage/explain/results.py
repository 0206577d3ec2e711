"""What `explain` says, as frozen values."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any


@dataclass(frozen=True)
class Figure:
    product: str
    column: str
    # Values, as text, that pick out its row.
    where: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class StepRun:
    name: str
    file: str
    # dbt's checksum of that file, and the fingerprint of the whole project as it then stood.
    code: str
    project: str
    sql: str | None
    # Those of its columns that bear on the figure.
    columns: tuple[str, ...]
    # The versions that it was run for.
    versions: tuple[int, ...]
    unknown: str | None


@dataclass(frozen=True)
class SourceBatch:
    id: int
    partition: str
    name: str
    # How many of its rows are behind the figure.
    rows: int


@dataclass(frozen=True)
class SourceRows:
    feed: str
    # The columns that the figure is made of, and those that only choose, join or group its rows.
    value_columns: tuple[str, ...]
    other_columns: tuple[str, ...]
    batches: tuple[SourceBatch, ...]
    count: int
    # If not, the rows are a wider set, for the reasons given.
    narrowed: bool
    wider_because: tuple[str, ...]
    rows: tuple[dict[str, Any], ...]


@dataclass(frozen=True)
class Share:
    code: str
    before: float
    after: float


@dataclass(frozen=True)
class CodeShift:
    """The first batch in which a column's codes took other shares of the rows than they used to."""

    feed: str
    column: str
    batch: int
    partition: str
    name: str
    # The one that grew most comes first.
    shares: tuple[Share, ...]


@dataclass(frozen=True)
class Explanation:
    cell: Figure
    release: int
    partition: str
    version: int
    value: Any
    # From the sources to the product.
    steps: tuple[StepRun, ...]
    sources: tuple[SourceRows, ...]
    # Its steps were run again on these rows alone, and gave the published row.
    recomputed: bool
    shifts: tuple[CodeShift, ...] = ()


@dataclass(frozen=True)
class Shift:
    """A column's sum, or how many rows have one of its coded values."""

    column: str
    code: str | None
    before: Any
    after: Any


@dataclass(frozen=True)
class Repeat:
    """A batch that brought rows which had been loaded before."""

    batch: int
    name: str
    # How many rows repeat, of how many that it added.
    rows: int
    added: int
    # The batches that had them first. There are none if it repeats its own.
    of: tuple[SourceBatch, ...]
    # The columns that were left out of the comparison.
    apart_from: tuple[str, ...]
    is_same_file: bool = False


@dataclass(frozen=True)
class Segment:
    """A figure over the rows that have one value in another column."""

    column: str
    value: str | None
    before: Decimal
    after: Decimal
    # For a new partition: the earlier one that `before` is taken from.
    usual: str | None = None


@dataclass(frozen=True)
class SourceLoad:
    """A feed's batches behind a move, and those that they replaced or are compared with."""

    feed: str
    batches: tuple[SourceBatch, ...]
    replaced: tuple[SourceBatch, ...]
    rows_before: int
    rows_after: int
    sums: tuple[Shift, ...]
    repeats: tuple[Repeat, ...]


@dataclass(frozen=True)
class SourceChange:
    feed: str
    batches_gone: tuple[SourceBatch, ...]
    batches_new: tuple[SourceBatch, ...]
    rows_gone: int
    rows_new: int
    # By column: in how many rows of the same key it differs.
    changed: dict[str, int]
    sums: tuple[Shift, ...]
    codes: tuple[Shift, ...]
    repeats: tuple[Repeat, ...] = ()


@dataclass(frozen=True)
class CodeEdit:
    """A change to a model or to a contract."""

    name: str
    before: str
    after: str
    lines: tuple[str, ...]
    is_seed: bool = False


@dataclass(frozen=True)
class Movement:
    cell: Figure
    # Missing for a release that does not have the row.
    before: Explanation | None
    after: Explanation | None
    sources: tuple[SourceChange, ...]
    code: tuple[CodeEdit, ...]
    contracts: tuple[CodeEdit, ...]
