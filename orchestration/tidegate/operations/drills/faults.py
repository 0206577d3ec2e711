"""The kinds of fault, what is known of the rows that they alter, and one alteration."""

from dataclasses import dataclass
from enum import StrEnum

from tidegate.errors import TidegateError, suggest
from tidegate.project.contracts.tables import Column, Table

# The clean rows, which an alteration reads, and their numbers from 0.
ROWS, NUMBER = "_tidegate_clean", "_tidegate_number"


class Fault(StrEnum):
    CODE = "code"
    REPLAY = "replay"
    MISSING = "missing"
    LATE = "late"
    SWAP = "swap"
    UNIT = "unit"
    TYPE = "type"
    PERSONAL = "personal-data"
    ROWS_LOST = "rows-lost"
    DOUBLED = "doubled"
    OLD_BATCH = "old-batch"
    SEGMENT = "segment"
    EMPTY = "empty"
    CONSTANT = "constant"
    ZERO = "zero"
    SIGN = "sign"
    UNIT_PART = "unit-part"
    CASE = "case"
    SHAPE = "shape"
    LENGTH = "length"
    NEW_CODE = "new-code"
    LOST_CODE = "lost-code"


def fault_named(name: str) -> Fault:
    if name not in list(Fault):
        raise TidegateError(f"{name} is not a fault that a drill can make. {suggest(name, Fault)}")
    return Fault(name)


@dataclass(frozen=True)
class Values:
    """What one column holds in the clean rows."""

    column: Column
    filled: int
    distinct: int
    # The two most frequent, as text.
    commonest: tuple[str, ...] = ()
    # The largest absolute value of a number.
    largest: float = 0
    has_fractions: bool = False
    has_spaces: bool = False
    has_lower_case: bool = False
    has_upper_case: bool = False
    median_length: int = 0

    @property
    def name(self) -> str:
        return self.column.name


@dataclass(frozen=True)
class EarlierRows:
    partition: str
    # A query for its rows, numbered, and moved in time into the partition that is drilled.
    query: str


@dataclass(frozen=True)
class FeedProfile:
    table: Table
    rows: int
    # Those that the models make most use of come first.
    columns: tuple[Values, ...]
    earlier: EarlierRows | None = None
    # The columns that no model names.
    unnamed: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Alteration:
    fault: Fault
    words: str
    # The altered rows. Without a query, nothing lands.
    query: str | None = None
    columns: tuple[str, ...] = ()
    # The code that vanishes.
    code: str | None = None

    @property
    def arises_at_the_source(self) -> bool:
        """If so, the source's own totals are as wrong as its rows."""
        return self.fault not in (Fault.REPLAY, Fault.DOUBLED, Fault.ROWS_LOST)


@dataclass(frozen=True)
class Inapplicable:
    fault: Fault
    reason: str


FaultPlan = Alteration | Inapplicable
