"""What a comparison found."""

from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum


class DifferenceKind(StrEnum):
    MISSING = "missing"
    EXTRA = "extra"
    CHANGED = "changed"
    DUPLICATE = "duplicate"


@dataclass(frozen=True)
class ValueChange:
    """One column's two values, as text."""

    column: str
    left: str | None
    right: str | None


@dataclass(frozen=True)
class DifferenceSample:
    kind: DifferenceKind
    # As text. Without a key, the whole row.
    key: dict[str, str | None]
    left_rows: int
    right_rows: int
    changes: tuple[ValueChange, ...] = ()


@dataclass(frozen=True)
class ColumnSummary:
    name: str
    left_type: str
    right_type: str
    # Keys whose value differs here.
    changed: int
    left_nulls: int
    right_nulls: int
    # For a number column outside the key: after its factor, and before rounding.
    left_sum: Decimal | None = None
    right_sum: Decimal | None = None


@dataclass(frozen=True)
class Comparison:
    """Counts are of keys, or of rows where there is no key. Missing means absent on the right."""

    left_rows: int
    right_rows: int
    missing: int
    extra: int
    changed: int
    # Keys that either side holds more than once. Their rows cannot be paired, so they never count as changed.
    duplicate_keys: int
    # Those of them for which the two sides do not hold the same rows equally often.
    unequal_duplicates: int
    key: tuple[str, ...]
    columns: tuple[ColumnSummary, ...]
    missing_columns: tuple[str, ...]
    extra_columns: tuple[str, ...]
    # Columns whose types differ. Their values decide whether the sides are equal.
    retyped_columns: tuple[str, ...]
    samples: tuple[DifferenceSample, ...]

    @property
    def equal(self) -> bool:
        rows = self.missing or self.extra or self.changed or self.unequal_duplicates
        return not (rows or self.missing_columns or self.extra_columns)

    def column(self, name: str) -> ColumnSummary:
        return {column.name: column for column in self.columns}[name]
