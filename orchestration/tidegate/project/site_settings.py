"""The `site` settings."""

from pydantic import BaseModel, ConfigDict


class SiteSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")
