"""The settings that say how a team is reached."""

from typing import Literal

from pydantic import BaseModel, ConfigDict


class Team(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    notify: tuple[Literal["console"], ...] = ()


class AlertSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")
