"""What every reader gives back."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from tidegate.errors import TidegateError


class RowFilter(NamedTuple):
    # A row is in doubt where this holds for any of its columns.
    condition: str
    # Whether the caller has a use for the column's values in the other rows too.
    is_needed: bool


RowFilters = Mapping[str, RowFilter]


class UnreadableFile(TidegateError):
    """No rows can be taken from the file with confidence. The message names the cause and the remedy."""


class AmbiguousColumn(UnreadableFile):
    """A column's values can be read in two ways."""

    def __init__(self, message: str, column: str) -> None:
        super().__init__(message)
        self.column = column


@dataclass(frozen=True)
class Outline:
    """A file's columns, before any is given a type."""

    headers: tuple[str, ...]
    # Whether the format can tell empty text from no value.
    has_nulls: bool
    # The rows, if the file has types of its own.
    relation: str | None = None
    # In a text file or a sheet: the line that was taken for the header, and whether it looks like a row of data.
    header_line: int = 0
    lacks_header: bool = False


@dataclass(frozen=True)
class TypedRelation:
    """Rows in a contract's types.

    `relation` can follow `from`. It has each of the contract's columns, in order and in its type, and then:

    - `sql.LINE`, a BIGINT that is distinct for each row: the line on which the row starts, or its position from 1 in
      a format without lines;
    - `sql.MISTYPED`, a MAP(VARCHAR, VARCHAR) from column name to original text for the values that could not be
      converted exactly, and NULL in a row without any. Those values are NULL in their own columns.
    """

    relation: str
    # Contract columns that the source lacks. They read as NULL.
    absent: tuple[str, ...] = ()
    # Source columns that the contract lacks. They are left out.
    unexpected: tuple[str, ...] = ()
    # Columns to which a typed source gives another kind of type than the contract does, with that type.
    retyped: tuple[tuple[str, str], ...] = ()
    # With row filters: the columns whose filter was applied, and the rows in doubt, as a relation like the other.
    # Outside those rows, such a column may read as NULL unless it is needed.
    sieved: tuple[str, ...] = ()
    doubted: str = ""
    # The lines of the notes below the table, which are left out.
    footnotes: tuple[int, ...] = ()
    # Columns whose own values were searched for a decimal separator or a date order, and those that gave one.
    surveyed: tuple[str, ...] = ()
    inferred: tuple[str, ...] = ()
