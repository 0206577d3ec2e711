"""The `drills` settings."""

from pydantic import BaseModel, ConfigDict, Field


class DrillSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    target_minutes: float = Field(default=30, gt=0, le=10**6)
    # Where the copies are made. Only on the store's own volume can they link to its files.
    folder: str | None = None
    quarterly: bool = True
    # Who is invited. Default: the owners of the products.
    team: str | None = None
    # Tidegate writes this into a drill's copy, whose project is then confined to its folder.
    is_copy: bool = False
