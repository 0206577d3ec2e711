"""The `console` settings: where it is, who may sign in, and with which rights."""

import os
from datetime import timedelta
from enum import StrEnum
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, ConfigDict, Field, field_validator, model_validator

from tidegate.listening import is_loopback
from tidegate.project.documents import Section, matching
from tidegate.project.settings.routes import read_duration

# `ui` sets both for what it starts, so that Dagster and the console find each other with nothing set up.
CONSOLE_VARIABLE, DAGSTER_VARIABLE = "TIDEGATE_CONSOLE_URL", "TIDEGATE_DAGSTER_URL"
_Url = Annotated[str, matching(r"https?://[^\s?#@]+|\$\{\w+\}", "Give a URL that starts with https:// or http://")]


class Right(StrEnum):
    """Each includes those before it."""

    READ = "read"
    RESPOND = "respond"
    ADMIN = "admin"

    @property
    def rank(self) -> int:
        return list(Right).index(self)

    def includes(self, other: "Right") -> bool:
        return self.rank >= other.rank


class Oidc(Section):
    model_config = ConfigDict(hide_input_in_errors=True, coerce_numbers_to_str=True)

    issuer: _Url
    client_id: str = Field(min_length=1)
    client_secret: str = Field(min_length=1, repr=False)
    scopes: str = "openid email profile"
    groups_claim: str = "groups"

    @field_validator("issuer")
    @classmethod
    def _cannot_be_overheard(cls, issuer: str) -> str:
        if issuer.startswith("http://") and not is_loopback(urlsplit(issuer).hostname or ""):
            raise ValueError("Give the provider's https:// address")
        return issuer


class GroupAccess(Section):
    """What the members of one of the provider's groups get."""

    can: Right = Right.READ
    team: str | None = None
    role: str | None = Field(default=None, min_length=1)

    @model_validator(mode="after")
    def _admin_has_no_role(self) -> Self:
        if self.can is Right.ADMIN and self.role:
            raise ValueError("An admin can unmask any value, so a role would not hold. Remove `role`, or lower `can`")
        return self


class ConsoleSettings(Section):
    # Where people reach it. Alerts and notices link there.
    url: _Url | None = None
    port: int = Field(default=3100, ge=1, le=65535)
    dagster_url: _Url | None = None
    oidc: Oidc | None = None
    groups: dict[str, GroupAccess] = {}
    session_length: Annotated[timedelta, BeforeValidator(read_duration)] = timedelta(hours=12)
    requests_per_minute: int = Field(default=1200, ge=1)

    @field_validator("url")
    @classmethod
    def _has_no_path(cls, url: str | None) -> str | None:
        if url and "://" in url and urlsplit(url).path.strip("/"):
            raise ValueError("The console needs a host or a port of its own. Leave out the path")
        return url

    @model_validator(mode="after")
    def _lets_someone_in(self) -> Self:
        if self.oidc and not self.groups:
            raise ValueError("Nobody could sign in. Under `groups`, give one of the provider's groups a right")
        return self

    @property
    def address(self) -> str | None:
        """The base of links to it, if it is known."""
        return _known(self.url, CONSOLE_VARIABLE)

    @property
    def dagster_address(self) -> str | None:
        return _known(self.dagster_url, DAGSTER_VARIABLE)


def _known(url: str | None, variable: str) -> str | None:
    return (url if url and "${" not in url else os.environ.get(variable, "")).rstrip("/") or None
