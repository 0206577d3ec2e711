"""Whom a message goes to. Pure. Routes go by names such as `payments.notify.slack`, which hold no secret."""

from collections import Counter
from dataclasses import dataclass
from datetime import timedelta

from tidegate.project.settings.routes import AlertLevel, Channel, Route, Routes, Team
from tidegate.project.settings.settings_file import Settings

CONSOLE = "console"


@dataclass(frozen=True)
class Recipients:
    routes: tuple[str, ...]
    # Neither the owner nor the default team has a route, so it goes to the fallback or the console.
    unrouted: bool = False


def _named(prefix: str, routes: Routes) -> dict[str, Route]:
    named, seen = {}, Counter[Channel]()
    for route in routes:
        seen[route.channel] += 1
        number = f".{seen[route.channel]}" if seen[route.channel] > 1 else ""
        named[CONSOLE if route.channel is Channel.CONSOLE else f"{prefix}.{route.channel}{number}"] = route
    return named


def all_routes(settings: Settings) -> dict[str, Route]:
    found = {CONSOLE: Route.model_validate(CONSOLE)} | _named("on_call", settings.alerts.on_call)
    for name, team in settings.teams.items():
        for role, routes in (("notify", team.notify), ("manager", team.manager), ("on_call", team.on_call)):
            found |= _named(f"{name}.{role}", routes)
    return found | _named("fallback", settings.alerts.fallback)


def answering_team(settings: Settings, owner: str | None) -> str | None:
    known = (name for name in (owner, settings.alerts.default_team) if name and name in settings.teams)
    return next((name for name in known if settings.teams[name].notify), None)


def team_of_route(settings: Settings, route: str) -> str | None:
    return max((name for name in settings.teams if route.startswith(f"{name}.")), key=len, default=None)


def _role(settings: Settings, owner: str | None, role: str) -> tuple[str, ...]:
    """Return the owner's routes of one role, or else those of the team that answers for it."""
    for name in (owner, answering_team(settings, owner)):
        if routes := getattr(settings.teams.get(name or "", Team()), role):
            return tuple(_named(f"{name}.{role}", routes))
    return ()


def on_call(settings: Settings, owner: str | None) -> tuple[str, ...]:
    return _role(settings, owner, "on_call") or tuple(_named("on_call", settings.alerts.on_call))


def fallback(settings: Settings) -> tuple[str, ...]:
    return tuple(_named("fallback", settings.alerts.fallback))


def audience(settings: Settings, owner: str | None, *, page: bool) -> Recipients:
    told = _role(settings, owner, "notify")
    paged = on_call(settings, owner) if page else ()
    return Recipients(tuple(dict.fromkeys((*paged, *(told or fallback(settings) or (CONSOLE,))))), not told)


def escalation_steps(settings: Settings, owner: str | None) -> list[tuple[str, tuple[str, ...]]]:
    """Return who hears of an unanswered alert, in order, with their routes."""
    steps = (("the manager", _role(settings, owner, "manager")), ("on-call", on_call(settings, owner)))
    return [(who, routes) for who, routes in steps if routes]


def escalation_delay(settings: Settings, owner: str | None, level: AlertLevel) -> timedelta | None:
    team = settings.teams.get(answering_team(settings, owner) or "", Team())
    waits = team.escalate_after or settings.alerts.escalate_after
    return {AlertLevel.PAGE: waits.page, AlertLevel.TELL: waits.tell}.get(level)
