"""The `lineage` section of `tidegate.yaml`."""

from pydantic import BaseModel, ConfigDict


class LineageSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")
