"""An incident as its page tells it."""

from dataclasses import dataclass, fields, is_dataclass, replace
from datetime import datetime
from typing import Any

from sqlalchemy import select

from tidegate.frontends.web.facts import SiteFacts
from tidegate.incidents.consumers.copy_exposure import CopyExposure, taken_from_all
from tidegate.incidents.facts import items
from tidegate.incidents.facts.case import Case
from tidegate.incidents.facts.items import Item
from tidegate.incidents.lifecycle.report import worded
from tidegate.incidents.postmortem import html, readers, sections
from tidegate.incidents.postmortem.document import Question
from tidegate.incidents.postmortem.facts import read_postmortem_facts
from tidegate.pipeline.labels import incident_data
from tidegate.quality.classification.patterns import scrubbed
from tidegate.quality.lineage.impact.search import impact_of
from tidegate.storage.context import Context
from tidegate.storage.ledger.schema import lineage
from tidegate.storage.records.incidents import Incident, IncidentState, TimelineEntry, Topic

_MILESTONES = {
    "published_at": "Reached readers",
    "signalled_at": "First signal",
    "detected_at": "Detected",
    "contained_at": "Spread stopped",
    "corrected_at": "Corrected",
    "closed_at": "Closed",
}


@dataclass(frozen=True)
class IncidentPage:
    case: Case
    exposures: list[CopyExposure]
    cause: str | None
    measured: str | None
    roles: dict[str, str]
    # Each with how long it had the bad data, and how that ended.
    readers: list[tuple[CopyExposure, str, str]]
    taken_at: datetime | None
    irreversible: list[Item]
    unknown: list[Item]
    timeline: list[tuple[TimelineEntry, str]]
    # A whole page, if it was asked for.
    postmortem: str
    # With their answers as they were typed, for the console's form.
    questions: list[Question]


def milestones(incident: Incident, story: IncidentPage | None) -> list[tuple[str, datetime | None]]:
    """Those that were reached, in their order, and then those that an open incident still has ahead."""
    times = [(label, getattr(incident, name)) for name, label in _MILESTONES.items()]
    if story and story.readers and not story.case.is_absence:
        times.insert(-1, ("Taken from readers", story.taken_at))
    if incident.state is IncidentState.DISMISSED:
        times = [*times[:3], ("Dismissed", incident.closed_at)]
    ahead = [] if incident.closed_at else [(label, None) for label, moment in times[3:] if not moment]
    return [*sorted(((label, moment) for label, moment in times if moment), key=lambda pair: pair[1]), *ahead]


def read_incident_page(
    context: Context, site: SiteFacts, incident: Incident, *, with_postmortem: bool = False
) -> IncidentPage | None:
    """Its record names tables upstream and has figures over whole ones, so a role that sees only part gets none."""
    project, audience = context.project, site.audience
    if incident.subject not in project.tables or project.tables.keys() - audience.views.keys():
        return None
    if audience.role and not audience.sees_whole(*(name for name in incident.tables if name in project.products)):
        return None
    with site.summary.only(context, tables_in_reach(context, site, incident)) as part:
        return _read(part, site, incident, with_postmortem)


def tables_in_reach(context: Context, site: SiteFacts, incident: Incident) -> set[str]:
    project, families, names = context.project, site.summary.families, set(incident.tables)
    if incident.automatic and incident.subject in project.products:
        names |= families.siblings(incident.subject)
    with context.ledger.read() as tx:
        landed, built = incident_data.called_bad(tx, project, incident)
        # Only other tools' runs can take bad data out through a copy, and back in through another feed.
        can_return = tx.scalar(select(lineage.runs.c.id).limit(1)) is not None
    if can_return:
        names |= {table for _, table in impact_of(context, landed, built).flows}
    return names.union(project.descendants(incident.subject))


def _read(context: Context, site: SiteFacts, incident: Incident, with_postmortem: bool) -> IncidentPage:
    facts = read_postmortem_facts(context, incident.id, site.state, site.audience.classes)
    case, document = facts.case, sections.compose(facts, None) if with_postmortem else None
    causes, measured = case.entries(Topic.ROOT_CAUSE), case.entries(Topic.MEASURED)
    return IncidentPage(
        case,
        facts.exposures,
        causes[-1].text if causes else None,
        measured[-1].text if measured else None,
        {role: entry.facts["holder"] for role, entry in case.latest(Topic.ROLE).items()},
        [(r, readers.held_for(facts, r), readers.taken_away(facts, r)) for r in readers.reached(facts)],
        taken_from_all(facts.exposures),
        items.irreversibles(context, case),
        items.unknowns(case),
        [(entry, worded(entry)) for entry in case.timeline],
        html.render(_without_people(document)) if document else "",
        document.questions if document else [],
    )


def _without_people(part: Any) -> Any:
    """What people have typed can name a customer."""
    if is_dataclass(part) and not isinstance(part, type):
        return replace(part, **{each.name: _without_people(getattr(part, each.name)) for each in fields(part)})
    if isinstance(part, dict):
        return {key: _without_people(each) for key, each in part.items()}
    if isinstance(part, list | tuple):
        return [_without_people(each) for each in part]
    return scrubbed(part) if isinstance(part, str) else part
