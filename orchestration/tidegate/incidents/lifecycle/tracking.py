"""Keeps an open incident's record level with the ledger: its readers, times, figures, severity and notices."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from datetime import timedelta

from sqlalchemy import Connection

from tidegate.incidents.breaches import decisions
from tidegate.incidents.breaches.scope import touched_columns
from tidegate.incidents.consumers import copy_wording, incident_messages, notices
from tidegate.incidents.consumers.copy_exposure import CopyContent, CopyExposure, copy_exposures
from tidegate.incidents.facts import evidence, figures, severity, spread
from tidegate.incidents.facts.case import Case
from tidegate.incidents.facts.times import with_times
from tidegate.next_action import NextAction
from tidegate.project.settings.incidents import IncidentClass
from tidegate.quality.lineage.impact.added_readers import with_added_copies
from tidegate.storage.context import Context
from tidegate.storage.records import incidents, releases
from tidegate.storage.records.incidents import EntryKind, Incident, IncidentState, Pin, TimelineEntry, Topic


def bring_up_to_date(context: Context, case: Case) -> list[str]:
    """Return a line for each thing that is new. Doing it again changes nothing."""
    context, number = with_added_copies(context), case.incident.id
    case = with_times(context, case)
    with context.ledger.read() as tx:
        kept = {pin.name for pin in incidents.pinned(tx, number) if pin.kind is incidents.PinKind.COPY}
    copies = [context.project.copies.get(reader.name) for reader in case.reach.readers if reader.name not in kept]
    snapshots = [evidence.snapshot(context, copy) for copy in copies if copy and copy.target]
    seen = {copy.name: evidence.compared(context, copy) for copy in copies if copy and copy.target and not copy.managed}
    measured = _measure(context, case)
    check = decisions.due_start(context, case)
    with context.ledger.write_if_needed() as tx:
        if (incident := incidents.get(tx, number)).state is not IncidentState.OPEN:
            return []
        times = {name: value for name, value in asdict(case.incident).items() if name.endswith("_at")}
        incident = incidents.change(tx, incident, **times)
        lines = _note_readers(tx, context, case, snapshots, seen)
        if measured and not _is_measured(case, incidents.timeline(tx, number, Topic.MEASURED)):
            text, percent, key = measured
            facts = {"release": case.correction.release, "offsets": key}
            incidents.write(tx, context, number, EntryKind.OBSERVATION, Topic.MEASURED, text, "", **facts)
            incident = incidents.change(tx, incident, error_percent=percent or incident.error_percent)
        lines += _raise_severity(tx, context, case, incident)
        lines += decisions.keep_up(tx, context, incident, check)
        # The snapshots are evidence of what the copies have.
        case = replace(case, timeline=incidents.timeline(tx, number))
    return [f"Incident {number}: {line}" for line in (*lines, *_tell_readers(context, case))]


def _tell_readers(context: Context, case: Case) -> list[str]:
    exposures = copy_exposures(context, case)
    drafts = notices.due(context, case, exposures)
    if not drafts and not _changed(case, exposures):
        return []
    with context.ledger.write() as tx:
        # Whoever has released or recorded something meanwhile tells them, from newer facts.
        if has_moved_on(tx, case):
            return []
        note_copies(tx, context, case, exposures)
        return notices.queue(tx, context, case, drafts)


def has_moved_on(tx: Connection, case: Case) -> bool:
    latest = incidents.timeline(tx, case.incident.id)[-1].id, releases.latest_number(tx)
    return latest != (case.timeline[-1].id, case.release)


def _changed(case: Case, exposures: Sequence[CopyExposure]) -> list[CopyExposure]:
    """The first entry of a reader, which says that it is affected, stands until something is done for it."""
    said = {name: (e.facts["has"], e.facts["spread_stopped"]) for name, e in case.latest(Topic.COPY).items()}
    noted = (each for each in exposures if each.name in said or each.stopped_at or each.has is CopyContent.CORRECTION)
    return [each for each in noted if said.get(each.name) != (each.has, bool(each.stopped_at))]


def note_copies(tx: Connection, context: Context, case: Case, exposures: Sequence[CopyExposure]) -> None:
    for each in _changed(case, exposures):
        text, facts = copy_wording.state(context, case, each), copy_wording.claims(each)
        incidents.write(tx, context, case.incident.id, EntryKind.OBSERVATION, Topic.COPY, text, each.name, **facts)


def _note_readers(
    tx: Connection, context: Context, case: Case, snapshots: list[Pin], seen: Mapping[str, object]
) -> list[str]:
    number = case.incident.id
    reached = [bad.version for bad in case.reach.impact.versions]
    known = {pin.ref for pin in incidents.pinned(tx, number) if pin.kind is incidents.PinKind.VERSION}
    unpinned = [version for version in reached if str(version) not in known]
    evidence.keep(tx, number, [*snapshots, *evidence.pins_for(tx, [], [], unpinned)])
    listed, lines = {entry.about for entry in incidents.timeline(tx, number, Topic.READER)}, []
    for reader in (reader for reader in case.reach.readers if reader.name not in listed):
        listed.add(reader.name)
        lines.append(f"{reader.name} ({reader.owner or 'no known owner'}) is affected.")
        facts = {
            "owner": reader.owner,
            "basis": reader.basis,
            "missed_by_lineage": reader.kind == "added",
            "snapshot": seen.get(reader.name),
        }
        incidents.write(tx, context, number, EntryKind.OBSERVATION, Topic.READER, lines[-1], reader.name, **facts)
    return lines


def _is_measured(case: Case, measurements: Sequence[TimelineEntry]) -> bool:
    return any(entry.facts["release"] == case.correction.release for entry in measurements)


def _measure(context: Context, case: Case) -> tuple[str, str, str] | None:
    """Return the headline in words that quote no sum, its percentage, and the stored figures."""
    if _is_measured(case, case.entries(Topic.MEASURED)) or not case.correction.done or not case.reach.wrong:
        return None
    offsets = figures.measure(context, case)
    key = figures.store(context, offsets)
    if not offsets:
        return "The bad rows are no longer published, and nothing has taken their place.", "", key
    if (worst := figures.headline(case, offsets)) is None or worst.percent is None:
        return f"Release {case.correction.release} corrected the rows.", "", key
    text = f"Release {case.correction.release} shows that {worst.name} of {worst.product} was off by"
    return f"{text} {worst.percent:.2f}%.", f"{worst.percent:.4f}", key


def _measures(context: Context, case: Case, incident: Incident) -> severity.SeverityInputs:
    tables = [context.project.tables[name] for name in incident.tables if name in context.project.tables]
    began = incident.published_at or (None if case.was_caught else incident.signalled_at or incident.detected_at)
    # Rows may have been replaced long before anybody knew that they were bad.
    replaced = spread.latest(bad.published[-1].until for bad in case.reach.wrong) if incident.corrected_at else None
    shows_people = incident.failure is IncidentClass.EXPOSURE and bool(case.reach.published)
    shows_people = shows_people and bool(touched_columns(context, case))
    return severity.SeverityInputs(
        tier=min((table.tier for table in tables if table.tier), default=None),
        error_percent=float(incident.error_percent) if incident.error_percent else None,
        consumers=len(case.reach.readers),
        duration=(replaced or incident.corrected_at or case.state.now) - began if began else timedelta(),
        personal_data=incident.personal_data or shows_people,
    )


def _note_peak(tx: Connection, context: Context, incident: Incident, met: Sequence[severity.MetCriterion]) -> None:
    """What comes to light once the data is right calls nobody out. It still decides how the incident is reviewed."""
    if met and (level := met[0].level) < incident.peak_severity:
        text = f"Its peak was SEV{level} ({met[0].why}). It is corrected, so it stays SEV{incident.severity}."
        incidents.write(tx, context, incident.id, EntryKind.OBSERVATION, Topic.SEVERITY, text, level=incident.severity)
        incidents.change(tx, incident, peak_severity=level)


def _raise_severity(tx: Connection, context: Context, case: Case, incident: Incident) -> list[str]:
    """A criterion counts once, so that a level which was lowered with a reason stays so until another is met."""
    earlier = incidents.timeline(tx, incident.id, Topic.SEVERITY)
    counted = {key for entry in earlier for key in entry.facts.get("criteria", ())}
    met = severity.criteria_met(_measures(context, case, incident), context.home.settings.incidents)
    new = [each for each in met if each.key not in counted]
    if earlier and case.correction.done and not any(each.criterion == "personal_data" for each in new):
        _note_peak(tx, context, incident, new)
        return []
    level = min([incident.severity, *(each.level for each in new)])
    if earlier and level == incident.severity:
        return []
    why = " and ".join(each.why for each in new if each.level == level)
    text = f"{'Raised to' if earlier else 'Declared as'} SEV{level}{': ' + why if why else ''}."
    criteria = [each.key for each in met]
    incidents.write(tx, context, incident.id, EntryKind.DECISION, Topic.SEVERITY, text, level=level, criteria=criteria)
    declared = incident.declared_severity if earlier else level
    peak = min(level, incident.peak_severity)
    incidents.change(tx, incident, severity=level, declared_severity=declared, peak_severity=peak)
    # The alert of the breach that opened it has told its owner already.
    if earlier or not incident.automatic:
        title = f"Incident {incident.id}, SEV{level}: {incident.title}"
        lines = [text, f"Next: {NextAction('incident next', incident.id)}"]
        key = f"incident/{incident.id}/{case.round}/SEV{level}"
        incident_messages.tell(tx, context, incident, key, title, lines, page=level == 1)
    return [text] if earlier else []
