"""All that is known of one incident: its record, read together with what the ledger says now."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from tidegate.incidents.facts import correction, reach, shared_input
from tidegate.incidents.facts.correction import Correction
from tidegate.incidents.facts.reach import Reach
from tidegate.pipeline.labels import incident_data
from tidegate.project.project import Project
from tidegate.project.settings.incidents import Detection
from tidegate.quality.lineage.impact.results import Span
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Batch, Hold, Version
from tidegate.storage.records import incidents, releases
from tidegate.storage.records.incidents import Incident, TimelineEntry, Topic
from tidegate.storage.records.state import LedgerState, read_state


@dataclass(frozen=True)
class Case:
    incident: Incident
    timeline: list[TimelineEntry]
    state: LedgerState
    release: int
    bad_batches: list[Batch]
    bad_versions: list[Version]
    reach: Reach
    correction: Correction
    adopted: list[Hold]
    # For a blocked product: what was published of others, from the same new input.
    beside: Sequence[Version] = ()

    def entries(self, *topics: Topic) -> list[TimelineEntry]:
        return [entry for entry in self.timeline if entry.topic in topics]

    def latest(self, topic: Topic) -> dict[str, TimelineEntry]:
        """Return the last word on each role, step, reader or item."""
        return {entry.about: entry for entry in self.entries(topic)}

    @cached_property
    def round(self) -> int:
        """The entry at which it was last opened. What owners said before that does not count."""
        return self.entries(Topic.OPENED, Topic.REOPENED)[-1].id

    def said_since_correction(self, topic: Topic) -> dict[str, TimelineEntry]:
        return {
            about: entry
            for about, entry in self.latest(topic).items()
            if entry.id > self.round and entry.facts["release"] >= self.correction.release
        }

    @property
    def is_absence(self) -> bool:
        """Readers lack data, and have no bad rows."""
        return self.incident.failure.is_absence and not self.incident.automatic

    @property
    def was_caught(self) -> bool:
        """A check stopped the bad rows themselves before they were published. Such an incident closes itself."""
        return self.incident.detected_by is Detection.CHECK and not self.reach.published and not self.reach.readers

    @property
    def reached_nobody(self) -> bool:
        return self.was_caught and not self.beside


def read_case(context: Context, incident_id: int, state: LedgerState | None = None) -> Case:
    """`state` is for a caller that has just read it."""
    with context.ledger.read() as tx:
        incident, timeline = incidents.get(tx, incident_id), incidents.timeline(tx, incident_id)
        state, release = state or read_state(tx), releases.latest_number(tx)
        landed, built = incident_data.called_bad(tx, context.project, incident)
        adopted = incidents.adopted_holds(tx, incident_id)
    if incident.failure.is_absence and not incident.automatic:
        lacking = Span(incident.signalled_at or incident.detected_at, incident.corrected_at)
        found = reach.of_absence(context, state.published, incident.tables, lacking)
    else:
        found = reach.of_bad_data(context, state.published, incident_id, landed, built)
    with context.ledger.read() as tx:
        beside = shared_input.published_beside(tx, context.project, built) if incident.automatic else []
        judged = correction.assess(tx, context, state, incident, found, timeline[0].facts["release"], built, beside)
    holds = [hold for hold in state.holds if hold.id in adopted]
    return Case(incident, timeline, state, release, landed, built, found, judged, holds, beside)


def root_products(project: Project, case: Case) -> dict[str, tuple[str | None, str | None]]:
    """Return the affected products that are built from no other affected one, each with its range."""
    incident = case.incident
    partition_ids = [*case.reach.partition_ids, *(partition_id for partition_id, _ in case.correction.faults)]
    affected = {name for name, _ in partition_ids if name in project.products}
    affected = affected or {name for name in incident.tables if name in project.products}
    found = {}
    for name in (name for name in project.products if name in affected and not project.ancestors(name) & affected):
        keys = [key for product, key in partition_ids if product == name] or [incident.first, incident.last]
        found[name] = min(keys) or None, max(keys) or None
    return found
