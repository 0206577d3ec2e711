"""The `comparison` custom property: how far two tables of one contract may differ and still count as equal."""

from decimal import Decimal
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from tidegate.project.settings.settings_file import known_zone

# The places to which floats and text are taken in exact arithmetic.
PLACES = 18


class _Settings(BaseModel):
    model_config = ConfigDict(frozen=True, alias_generator=to_camel, populate_by_name=True, extra="forbid")


class Tolerance(_Settings):
    """For a number column. Its factor comes first, then rounding, and then either tolerance may forgive the rest."""

    tolerance: Decimal | None = Field(default=None, ge=0, lt=10**18, decimal_places=PLACES)
    # A share of the left value.
    relative_tolerance: Decimal | None = Field(default=None, ge=0, lt=10**18, decimal_places=PLACES)
    round: int | None = Field(default=None, ge=-PLACES, le=PLACES)
    # Brings the other side into the contract's unit: 0.01 for cents against euros.
    factor: Decimal | None = Field(default=None, gt=0, lt=10**18, decimal_places=12)

    def over(self, other: "Tolerance") -> "Tolerance":
        """Take from `other` whatever is not set here."""
        return other.model_copy(update=self.model_dump(exclude_none=True))


class ComparisonSettings(_Settings):
    # For every number column outside the key.
    numbers: Tolerance = Tolerance()
    columns: dict[str, Tolerance] = {}
    ignore: tuple[str, ...] = ()
    period_column: str | None = None
    timezone: Annotated[str, AfterValidator(known_zone)] | None = None

    def __hash__(self) -> int:
        # A `Table` is hashable, and a dict is not.
        return hash((self.numbers, frozenset(self.columns.items()), self.ignore, self.period_column, self.timezone))


class ComparisonProperty(_Settings):
    comparison: ComparisonSettings = ComparisonSettings()
