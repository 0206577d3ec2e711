"""How a team is reached, as far as anyone may know it. Pure."""

from typing import NamedTuple

from tidegate.project.settings.routes import Channel, Route
from tidegate.project.settings.settings_file import Settings

# A route's target is a secret, unless it is an email address.
_CHANNELS = {
    Channel.SLACK: "Slack",
    Channel.PAGERDUTY: "PagerDuty",
    Channel.EMAIL: "email",
    Channel.WEBHOOK: "a webhook",
    Channel.APPRISE: "another service",
}


class Way(NamedTuple):
    text: str
    is_address: bool = False


def contacts_of(settings: Settings, name: str) -> dict[str, list[Way]]:
    """Whoever is on call, or manages it, is a person, whose address stays off the site."""
    if not (team := settings.teams.get(name)):
        return {}
    found = {
        "Contact": [Way(team.contact)] if team.contact else [],
        "Its alerts go to": _ways(team.notify, with_addresses=True),
        "On call, through": _ways(team.on_call or settings.alerts.on_call, with_addresses=False),
    }
    return {occasion: ways for occasion, ways in found.items() if ways}


def _ways(routes: tuple[Route, ...], *, with_addresses: bool) -> list[Way]:
    def way(route: Route) -> Way:
        is_plain = route.channel is Channel.EMAIL and "${" not in route.target
        return Way(route.target, is_address=True) if is_plain and with_addresses else Way(_CHANNELS[route.channel])

    return list(dict.fromkeys(way(route) for route in routes if route.channel in _CHANNELS))
