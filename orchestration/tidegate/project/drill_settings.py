"""The `drills` settings."""

from pydantic import BaseModel, ConfigDict


class DrillSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")
