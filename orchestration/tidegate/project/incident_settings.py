"""The `incidents` settings."""

from pydantic import BaseModel, ConfigDict


class IncidentSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")
