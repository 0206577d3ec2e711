"""An incident as its page tells it."""

from dataclasses import dataclass
from datetime import datetime

from tidegate.incidents import items
from tidegate.incidents.case import Case, read_case
from tidegate.incidents.items import Item
from tidegate.ledger.context import Context
from tidegate.ledger.incidents import Entry, Incident, Topic
from tidegate.response.reporting import worded
from tidegate.site.audience import Audience

_MILESTONES = {
    "published_at": "Reached readers",
    "signalled_at": "First signal",
    "detected_at": "Detected",
    "contained_at": "Contained",
    "corrected_at": "Corrected",
    "closed_at": "Closed",
}


@dataclass(frozen=True)
class Story:
    case: Case
    cause: str | None
    measured: str | None
    roles: dict[str, str]
    irreversible: list[Item]
    unknown: list[Item]
    timeline: list[tuple[Entry, str]]


def milestones(incident: Incident) -> list[tuple[str, datetime | None]]:
    """Those that were reached, in their order, and then those that an open incident still has ahead."""
    times = [(label, getattr(incident, name)) for name, label in _MILESTONES.items()]
    ahead = [] if incident.closed_at else [(label, None) for label, moment in times[-3:] if not moment]
    return [*sorted(((label, moment) for label, moment in times if moment), key=lambda pair: pair[1]), *ahead]


def read_story(context: Context, audience: Audience, incident: Incident) -> Story | None:
    """Its record has figures over whole tables, so a role that sees only part of them gets none."""
    project = context.project
    if incident.subject not in project.tables:
        return None
    if audience.role and not audience.sees_whole(*(name for name in incident.tables if name in project.products)):
        return None
    case = read_case(context, incident.id)
    causes, measured = case.entries(Topic.ROOT_CAUSE), case.entries(Topic.MEASURED)
    return Story(
        case,
        causes[-1].text if causes else None,
        measured[-1].text if measured else None,
        {role: entry.facts["holder"] for role, entry in case.latest(Topic.ROLE).items()},
        items.irreversibles(context, case),
        items.unknowns(case),
        [(entry, worded(entry)) for entry in case.timeline],
    )
