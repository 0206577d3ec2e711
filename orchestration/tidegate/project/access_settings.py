"""The `access` settings."""

from pydantic import BaseModel, ConfigDict


class AccessSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")
