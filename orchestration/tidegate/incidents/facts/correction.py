"""Whether what is published is right again, as far as the ledger can tell. Copies are another matter."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from tidegate import prose
from tidegate.incidents.facts.reach import Reach
from tidegate.next_action import NextAction
from tidegate.pipeline.alerting.causes import read_causes
from tidegate.pipeline.alerting.waiting import unreplaced, waiting_for
from tidegate.pipeline.gate.readiness import latest_landed
from tidegate.pipeline.gate.timeliness import is_excused
from tidegate.project.partitions import WHOLE, KeyRange
from tidegate.project.project import Project
from tidegate.project.settings.incidents import IncidentClass
from tidegate.quality.classification.exposures import read_exposures
from tidegate.quality.classification.scanning import unscanned
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.types import Label, Published, ReleaseKind, Version
from tidegate.storage.records import audits, misses, releases
from tidegate.storage.records.incidents import Incident
from tidegate.storage.records.releases import PartitionId
from tidegate.storage.records.state import LedgerState


@dataclass(frozen=True)
class Correction:
    # Each partition that falls short, and how. Once there is none, the data is corrected.
    faults: tuple[tuple[PartitionId, str], ...]
    # The latest release that changed the partitions in question.
    release: int
    # The published versions that a reader needs, to have the correction.
    versions: tuple[Version, ...] = ()

    @property
    def done(self) -> bool:
        return not self.faults

    def lines(self) -> list[str]:
        alike: dict[tuple[str, str], list[str]] = {}
        for (table, partition), fault in self.faults:
            alike.setdefault((table, fault), []).append(partition)
        return [f"{prose.subject(table, _listed(keys))} {fault}." for (table, fault), keys in alike.items()]


def _listed(keys: list[str]) -> str:
    return ", ".join(keys) if len(keys) < 4 else f"{keys[0]} to {keys[-1]} ({len(keys)} partitions)"


def keys_of(project: Project, incident: Incident, table: str) -> KeyRange:
    period = project.calendar.between(incident.first or None, incident.last or None)
    return project.calendar.overlapping(project.tables[table].grain, period)


def assess(
    tx: Connection,
    context: Context,
    state: LedgerState,
    incident: Incident,
    reach: Reach,
    opened_on: int,
    blocked: Sequence[Version],
    beside: Sequence[Version],
) -> Correction:
    """`opened_on` is the release that readers had when it went wrong."""
    project = context.project
    in_question = dict.fromkeys([*reach.partition_ids, *_due(project, state, incident)])
    partition_ids = [partition_id for partition_id in in_question if partition_id[0] in project.tables]
    entries = {
        partition_id: entry
        for partition_id in partition_ids
        if (entry := state.published.get(partition_id[0], {}).get(partition_id[1]))
    }
    results = audits.latest_results(tx, context.store, [entry.basis.id for entry in entries.values()])
    rollbacks = {each.id for each in releases.find(tx, schema.releases.c.kind == ReleaseKind.ROLLBACK)}
    unread = incident.automatic and not reach.published
    wrong = {bad.version for bad in reach.wrong}
    faults = list(_in_quarantine(project, state, incident))
    for partition_id in partition_ids:
        if entry := entries.get(partition_id):
            # Where nothing reached a reader, whatever the gate lets through is good enough.
            broken = [r.rule for r in results[entry.basis.id] if r.blocks or (r.warns and not unread)]
            faults += [(partition_id, fault)] if (fault := _fault(entry, wrong, broken, rollbacks)) else []
        elif not is_excused(project, state, *partition_id):
            faults.append((partition_id, "is not published"))
    if incident.automatic and incident.subject in project.products:
        causes = (each for root in read_causes(tx, context) for each in (root, *root.effects))
        own = (cause for cause in causes if cause.version_ids and cause.blocking and cause.table == incident.subject)
        faults += [((incident.subject, key), "is still blocked") for c in own for key in c.partitions or (WHOLE,)]
    if not reach.published and (incident.automatic or not incident.failure.is_absence):
        # That the first cause is gone proves nothing: it may only have moved upstream.
        awaited = unreplaced(state, blocked) if blocked else _first_built(project, state, incident)
        awaited += [(each.product, each.partition) for each in beside]
        waits = {} if faults else waiting_for(tx, project, state, list(dict.fromkeys(awaited)))
        faults += [(partition_id, f"is waiting: {why}") for partition_id, why in waits.items()]
    release = max((entry.release for entry in entries.values()), default=0)
    if incident.failure is IncidentClass.EXPOSURE:
        faults += _still_exposed(tx, project, state, incident)
    needed = list(entries.values())
    if incident.failure is IncidentClass.STALE:
        faults += _still_stale(tx, project, state, incident, opened_on)
        newer = [e for name in incident.tables for e in state.published.get(name, {}).values() if e.release > opened_on]
        release = max(release, min((entry.release for entry in newer), default=0))
        needed += [entry for entry in newer if entry.release <= release]
    return Correction(tuple(faults), release, tuple(entry.version for entry in needed))


def _fault(entry: Published, wrong: set[int], broken: list[str], rollbacks: set[int]) -> str | None:
    if entry.version.id in wrong:
        return "still has the bad rows"
    if entry.release in rollbacks and entry.label is Label.STALE:
        return "is an earlier release, served for the time being"
    if broken:
        return f"does not pass {', '.join(broken)}"
    return f"is labelled suspect: {entry.label_reason}" if entry.label is Label.SUSPECT else None


def _due(project: Project, state: LedgerState, incident: Incident) -> Iterator[PartitionId]:
    """Yield what has to be there in the end. A product of a longer grain has a time of its own."""
    if incident.subject not in project.tables:
        return
    grain = project.tables[incident.subject].grain
    keys = keys_of(project, incident, incident.subject)
    for name in (incident.subject, *project.descendants(incident.subject)):
        if name in project.products and project.tables[name].grain is grain:
            last = keys.last
            if grain and incident.last and project.is_early(name, last, state.now):
                # A misdated batch may have stretched the range over years that no run will build.
                last = latest_landed(project, state, project.products[name]) or ""
            wanted = grain.keys(keys.first, last) if grain and incident.first else [] if grain else [WHOLE]
            yield from ((name, key) for key in wanted if not is_excused(project, state, name, key))


def _first_built(project: Project, state: LedgerState, incident: Incident) -> list[PartitionId]:
    """Return the published partitions that read the incident's feed in its range."""
    if incident.subject not in project.feeds:
        return []
    readers = (name for name, product in project.products.items() if incident.subject in product.feeds)
    ranges = {name: keys_of(project, incident, name) for name in readers}
    return [(name, key) for name, keys in ranges.items() for key in state.published.get(name, ()) if key in keys]


def _in_quarantine(project: Project, state: LedgerState, incident: Incident) -> Iterator[tuple[PartitionId, str]]:
    for feed in (name for name in incident.tables if name in project.feeds):
        keys = keys_of(project, incident, feed)
        held = {batch.partition for batch in state.quarantined.get(feed, ()) if batch.partition in keys}
        yield from (((feed, partition), "is in quarantine") for partition in sorted(held))


def _still_exposed(
    tx: Connection, project: Project, state: LedgerState, incident: Incident
) -> Iterator[tuple[PartitionId, str]]:
    for exposure in read_exposures(tx, project, state):
        for key in exposure.partitions:
            if exposure.table in incident.tables and key in keys_of(project, incident, exposure.table):
                yield (exposure.table, key), "holds personal data in a column that is not marked for it"
    for table, key in unscanned(tx):
        if table in incident.tables and table in project.tables and key in keys_of(project, incident, table):
            yield (table, key), f"has not been scanned for personal data. See: {NextAction('access scan')}"


def _still_stale(
    tx: Connection, project: Project, state: LedgerState, incident: Incident, opened_on: int
) -> list[tuple[PartitionId, str]]:
    way = {incident.subject, *project.ancestors(incident.subject)}
    missed = [miss for miss in misses.open_misses(tx) if miss.kind in misses.STALING and miss.subject in way]
    latest = max((e.release for name in incident.tables for e in state.published.get(name, {}).values()), default=0)
    nothing_new = [((incident.subject, WHOLE), "has had no newer release")] if latest <= opened_on else []
    return [((miss.subject, miss.partition), "misses its service level") for miss in missed] or nothing_new
