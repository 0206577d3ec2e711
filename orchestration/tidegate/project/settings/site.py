"""The `site` settings: the pages, and the scores, costs and logs behind them."""

from enum import StrEnum
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, field_validator

Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Dimension(StrEnum):
    COMPLETENESS = "completeness"
    ACCURACY = "accuracy"
    CONSISTENCY = "consistency"
    TIMELINESS = "timeliness"
    VALIDITY = "validity"
    UNIQUENESS = "uniqueness"


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


class ScoreSettings(_Section):
    weights: dict[Dimension, Amount] = {
        Dimension.COMPLETENESS: 0.3,
        Dimension.ACCURACY: 0.3,
        Dimension.TIMELINESS: 0.2,
        Dimension.CONSISTENCY: 0.2,
    }
    # How many of the latest partitions a score covers.
    window: int = Field(default=7, ge=1, le=1000)

    @field_validator("weights")
    @classmethod
    def _weigh_something(cls, weights: dict[Dimension, float]) -> dict[Dimension, float]:
        if not any(weights.values()):
            raise ValueError("Give at least one dimension a weight above 0")
        return weights


class CostSettings(_Section):
    days: int = Field(default=7, ge=1, le=366)
    warn_above_percent: Amount = 20
    compute_hour: Amount | None = None
    gb_month: Amount | None = None
    currency: str = ""


class LogSettings(_Section):
    # Default: `logs` in the state folder.
    folder: str | None = None
    keep_days: int = Field(default=90, ge=1, le=36500)
    # Default: the name of the project's folder.
    pipeline: str | None = None


class SiteSettings(_Section):
    title: str = "Tidegate"
    folder: str = Field(default="site", min_length=1)
    role: str | None = None
    sample_rows: int = Field(default=5, ge=0, le=100)
    glossary: dict[str, str] = {}
    scores: ScoreSettings = ScoreSettings()
    cost: CostSettings = CostSettings()
    logs: LogSettings = LogSettings()
