"""The settings that say how a team is reached, and how loudly."""

import re
from datetime import timedelta
from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from tidegate.errors import suggest

_UNITS = {"s": "seconds", "m": "minutes", "min": "minutes", "h": "hours", "d": "days"}


class AlertLevel(StrEnum):
    """From quietest to loudest."""

    SHOW = "show"
    TELL = "tell"
    PAGE = "page"


class AlertKind(StrEnum):
    QUARANTINE = "quarantine"
    BLOCKED_RULE = "blocked-rule"
    WARNING_RULE = "warning-rule"
    MINOR_RULE = "minor-rule"
    SCHEMA_DRIFT = "schema-drift"
    EMPTY_LOAD = "empty-load"
    MISSED_SERVICE_LEVEL = "missed-service-level"
    EXPOSURE = "exposure"
    DEGRADATION = "degradation"
    VERIFICATION_GAP = "verification-gap"
    FAILED_DELIVERY = "failed-delivery"
    FAILED_RUN = "failed-run"
    FOREIGN_CHECK = "foreign-check"
    DEAD_CHANNEL = "dead-channel"


class Channel(StrEnum):
    CONSOLE = "console"
    SLACK = "slack"
    PAGERDUTY = "pagerduty"
    EMAIL = "email"
    WEBHOOK = "webhook"
    APPRISE = "apprise"


def read_duration(written: object) -> timedelta:
    found = re.fullmatch(r"([0-9]{1,5}) ?(s|m|min|h|d)", str(written).strip())
    if not found or not int(found[1]):
        raise ValueError("Write a length of time like 30m, 4h or 2d")
    return timedelta(**{_UNITS[found[2]]: int(found[1])})


def _wait(written: object) -> timedelta | None:
    return None if written == "never" else read_duration(written)


def _listed(written: object) -> object:
    return [written] if isinstance(written, str | dict) else written


def _check_url(written: str | None) -> None:
    if written is not None and not re.match(r"https?://[^/\s]|\$\{\w+\}", written):
        raise ValueError("Give a URL that starts with https:// or http://")


Wait = Annotated[timedelta | None, BeforeValidator(_wait)]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)


class Route(_Section):
    """Written as `console`, or as `CHANNEL: TARGET`. Any text may still hold a `${NAME}`, filled in when sending."""

    channel: Channel
    target: str = Field(default="", repr=False)
    # PagerDuty's endpoint, where it is not the usual one.
    url: str | None = Field(default=None, repr=False)
    headers: dict[str, str] = Field(default={}, repr=False)

    @model_validator(mode="before")
    @classmethod
    def _as_written(cls, written: object) -> object:
        if written == Channel.CONSOLE:
            return {"channel": written}
        keys = written if isinstance(written, dict) else {}
        named = [key for key in keys if key in set(Channel) - {Channel.CONSOLE}]
        if len(named) != 1 or not isinstance(keys[named[0]], str) or not keys[named[0]].strip():
            hint = f" {suggest(str(next(iter(keys))), Channel)}" if keys and not named else ""
            hint = hint or " Put a #channel in quotes." * (keys.get(Channel.SLACK, "") is None)
            raise ValueError(f"Write `console`, or one channel and its target, like `slack: URL`.{hint}")
        rest = {key: value for key, value in keys.items() if key != named[0]}
        return {**rest, "channel": named[0], "target": keys[named[0]].strip()}

    @model_validator(mode="after")
    def _fits_its_channel(self) -> Self:
        if self.url and self.channel is not Channel.PAGERDUTY:
            raise ValueError("Only a pagerduty route takes `url`")
        if self.headers and self.channel is not Channel.WEBHOOK:
            raise ValueError("Only a webhook route takes `headers`")
        is_url = self.channel in (Channel.SLACK, Channel.WEBHOOK) and not self.is_slack_channel
        _check_url(self.target if is_url else self.url)
        if self.channel is Channel.EMAIL and not re.fullmatch(r"[^@\s,]+@[^@\s,]+|\$\{\w+\}", self.target):
            raise ValueError("Give one address, like payments@example.com")
        return self

    @property
    def is_slack_channel(self) -> bool:
        """It names a channel, or gives its id, for the Slack app to post in."""
        return self.channel is Channel.SLACK and bool(re.fullmatch(r"#\S+|[CGDU][A-Z0-9]{8,}", self.target))


Routes = Annotated[tuple[Route, ...], BeforeValidator(_listed)]


class Escalation(_Section):
    """How long an alert of each level may go unanswered before each next step."""

    page: Wait = timedelta(minutes=15)
    tell: Wait = timedelta(hours=4)

    @model_validator(mode="before")
    @classmethod
    def _one_for_both(cls, written: object) -> object:
        return {"page": written, "tell": written} if isinstance(written, str | int) else written


class Team(_Section):
    # Shown on the site, such as the name of a chat channel.
    contact: str = ""
    notify: Routes = ()
    manager: Routes = ()
    on_call: Routes = ()
    escalate_after: Escalation | None = None


class Smtp(_Section):
    host: str
    # Default: 465 with `tls`, and otherwise 587.
    port: int | None = Field(None, ge=1, le=65535)
    sender: str
    security: Literal["starttls", "tls", "none"] = "starttls"
    user: str | None = None
    password: str = Field(default="", repr=False)


class SlackApp(_Section):
    token: str = Field(repr=False)
    # Either gives its messages buttons: the first over HTTP, and the second in Socket Mode.
    signing_secret: str = Field(default="", repr=False)
    app_token: str = Field(default="", repr=False)
    # The ids of the members who may press them. Default: whoever sees the message.
    responders: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()
    url: str = "https://slack.com/api/"

    @model_validator(mode="after")
    def _has_a_url(self) -> Self:
        _check_url(self.url)
        return self


class LevelChoice(_Section):
    """Sets the level of each cause that meets all its conditions. `table` and `rule` take `*` and `?`."""

    level: AlertLevel
    kind: AlertKind | None = None
    table: str | None = None
    rule: str | None = None
    tier: Literal[1, 2, 3] | None = None


class AlertSettings(_Section):
    # Answers for whatever has no owner that can be reached.
    default_team: str | None = None
    # Teams for Dagster's other assets and jobs, by a pattern of their names.
    owners: dict[str, str] = {}
    # For teams that name none of their own.
    on_call: Routes = ()
    fallback: Routes = ()
    escalate_after: Escalation = Escalation()
    # A further failure is told again once the last message about its alert is this old.
    repeat_after: Wait = timedelta(days=7)
    levels: tuple[LevelChoice, ...] = ()
    smtp: Smtp | None = None
    slack: SlackApp | None = None
    # The secret of each webhook subscription.
    pagerduty_secrets: Annotated[tuple[str, ...], BeforeValidator(_listed)] = Field(default=(), repr=False)
    heartbeat: str | None = Field(default=None, repr=False)

    @model_validator(mode="after")
    def _heartbeat_is_a_url(self) -> Self:
        _check_url(self.heartbeat)
        return self

    @property
    def app_secrets(self) -> tuple[str, ...]:
        app = self.slack
        return (*self.pagerduty_secrets, *((app.token, app.signing_secret, app.app_token) if app else ()))
