"""The `governance` settings."""

from pydantic import BaseModel, ConfigDict


class GovernanceSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")
