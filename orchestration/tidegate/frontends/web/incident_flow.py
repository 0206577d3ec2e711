"""An incident's lineage in rows, from its sources down to its copies, with what is bad marked. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from tidegate import prose
from tidegate.frontends.web.facts import SiteFacts
from tidegate.incidents.consumers.copy_exposure import CopyContent, CopyExposure
from tidegate.incidents.facts.case import Case
from tidegate.pipeline.delivery.targets import WAREHOUSE
from tidegate.storage.ledger.types import BatchState
from tidegate.storage.records.incidents import Incident, IncidentState


@dataclass(frozen=True)
class Place:
    name: str
    kind: str
    # Those of the rows above that it reads.
    sources: Sequence[str]
    # What the incident has to say of it, if anything.
    mark: str = ""
    tone: str = "idle"


def flow_of(
    facts: SiteFacts, incident: Incident, case: Case | None, exposures: Sequence[CopyExposure]
) -> list[list[Place]]:
    """Without a case, which a role may not be shown, nothing is marked but by its own state."""
    reached = {*incident.tables, *(bad.product for bad in case.reach.impact.versions)} if case else {*incident.tables}
    reached |= {batch.feed for batch in case.bad_batches} if case else set()
    above = facts.tables[incident.subject].sources if incident.subject in facts.tables else ()
    shown = facts.tables.keys() & {*reached, *above}
    depths, places = dict[str, int](), list[Place]()
    for name in (name for name in facts.summary.tables if name in shown):
        listed = facts.tables[name]
        sources = [source for source in listed.sources if source in depths]
        depths[name] = max((depths[source] + 1 for source in sources), default=0)
        kind = "product" if listed.measures.is_product else "feed"
        places.append(Place(name, kind, sources, *(_mark(case, name) if case else ())))
    places.sort(key=lambda place: (depths[place.name], place.tone != "bad"))
    rows = [list(row) for _, row in groupby(places, key=lambda place: depths[place.name])]
    reads = {name: each.copy.products for name, each in facts.consumers.items() if reached & {*each.copy.products}}
    reads |= {reader.name: reader.reads for reader in case.reach.readers} if case else {}
    had = {each.name: (each.has.value, exposure_tone(each)) for each in exposures if each.got_at}
    readers = [
        Place(
            name,
            "copy" if name in facts.consumers or name == WAREHOUSE else "reader",
            [source for source in reads.get(name, ()) if source in shown],
            *had.get(name, ()),
        )
        for name in dict.fromkeys([*had, *reads])
    ]
    return [row for row in (*rows, sorted(readers, key=lambda place: place.tone != "bad")) if row]


def exposure_tone(exposure: CopyExposure) -> str:
    return "good" if exposure.is_clear else "warn" if exposure.has is CopyContent.UNKNOWN else "bad"


def _mark(case: Case, name: str) -> tuple[str, str]:
    if case.incident.state is IncidentState.DISMISSED:
        return "", "idle"
    if case.is_absence:
        lacks = any(product == name for (product, _), _ in case.correction.faults)
        return ("lacks data", "bad") if lacks else ("", "idle")
    if batches := [batch for batch in case.bad_batches if batch.feed == name]:
        in_force = sum(batch.state in (BatchState.ACCEPTED, BatchState.QUARANTINED) for batch in batches)
        is_open = in_force and case.incident.state is IncidentState.OPEN
        return (prose.count(in_force, "bad batch", "bad batches"), "bad") if is_open else ("had bad data", "idle")
    wrong = [bad for bad in case.reach.wrong if bad.product == name]
    if published := {bad.partition for bad in wrong if bad.published[-1].until is None}:
        return "bad rows" + (f" in {prose.count(len(published), 'partition')}" if any(published) else ""), "bad"
    if wrong:
        return "had bad rows", "idle"
    stopped = any(bad.product == name and not bad.published for bad in case.reach.impact.versions)
    return ("bad rows were not published", "wait") if stopped else ("", "idle")
