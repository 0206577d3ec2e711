"""An incident in words and as JSON, for the command line and for Dagster's log alike."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from datetime import datetime

from tidegate import prose
from tidegate.incidents.consumers import copy_wording
from tidegate.incidents.consumers.copy_exposure import CopyExposure, copy_exposures, taken_from_all
from tidegate.incidents.facts import items
from tidegate.incidents.facts.case import Case, read_case
from tidegate.incidents.facts.times import with_times
from tidegate.pipeline.delivery.targets import WAREHOUSE
from tidegate.project.settings.incidents import IncidentRole
from tidegate.storage.context import Context
from tidegate.storage.records import incidents
from tidegate.storage.records.incidents import Incident, IncidentState, PinKind, Topic

TIMES = {
    "landed_at": "Landed",
    "published_at": "Published",
    "signalled_at": "First signal",
    "detected_at": "Detected",
    "opened_at": "Declared",
    "contained_at": "Spread stopped",
    "corrected_at": "Corrected",
    "closed_at": "Closed",
}
TAKEN = "Taken from readers"
# These entries hold only what someone typed, so their topic has to be shown with them.
_IN_OWN_WORDS = {
    *(Topic.OPENED, Topic.SYMPTOM, Topic.EXPECTED, Topic.REPORTED, Topic.REPEAT, Topic.ROOT_CAUSE, Topic.UNKNOWN),
    *(Topic.ANSWERED, Topic.IRREVERSIBLE, Topic.REVIEWED, Topic.DISMISSED, Topic.REOPENED),
}


def summary(incident: Incident) -> dict[str, object]:
    facts = asdict(incident)
    levels = {name: f"SEV{value}" for name, value in facts.items() if name.endswith("severity")}
    unset = {name: None for name in ("first", "last", "figure", "unit", "error_percent") if not facts[name]}
    return {"class": facts.pop("failure")} | facts | levels | unset


def readers_now(exposures: Sequence[CopyExposure]) -> dict[str, object]:
    return {"taken_from_readers_at": taken_from_all(exposures), "copies": list(map(asdict, exposures))}


def details(context: Context, case: Case) -> dict[str, object]:
    case = with_times(context, case)
    with context.ledger.read() as tx:
        pins = incidents.pinned(tx, case.incident.id)
    return {
        **summary(case.incident),
        **readers_now(copy_exposures(context, case)),
        "roles": _roles(case),
        "root_cause": next((entry.text for entry in reversed(case.entries(Topic.ROOT_CAUSE))), None),
        "holds": list(map(asdict, case.adopted)),
        "readers": [
            {"name": r.name, "owner": r.owner, "basis": r.basis, "spans": [span._asdict() for span in r.spans]}
            for r in case.reach.readers
        ],
        "uncorrected": case.correction.lines(),
        "irreversible": list(map(asdict, items.irreversibles(context, case))),
        "unknown": list(map(asdict, items.unknowns(case))),
        "evidence": list(map(asdict, pins)),
        "timeline": [{key: value for key, value in asdict(entry).items() if key != "facts"} for entry in case.timeline],
    }


def listed(context: Context, incident: Incident) -> tuple[dict[str, object], str]:
    """Return an incident for a list, with its readers in a few words. Only an open one's are looked up."""
    if incident.state is not IncidentState.OPEN:
        return summary(incident) | {"taken_from_readers_at": None, "copies": None}, ""
    case = with_times(context, read_case(context, incident.id))
    exposures = copy_exposures(context, case)
    words = "the same input went out elsewhere" if case.beside and not exposures else copy_wording.tally(exposures)
    if not case.is_absence:
        stops = [bool(case.incident.contained_at), *(bool(each.stopped_at) for each in exposures if each.got_at)]
        words = f"spread {'stopped' if all(stops) else 'partly stopped' if any(stops) else 'not stopped'}; {words}"
    return summary(case.incident) | readers_now(exposures), words


def _roles(case: Case) -> dict[str, str | None]:
    given = case.latest(Topic.ROLE)
    return {role: given[role].facts["holder"] if role in given else None for role in IncidentRole}


def headline(incident: Incident) -> str:
    level = f"SEV{incident.severity}{', crisis' if incident.crisis else ''}"
    return f"Incident {incident.id} is {incident.state} ({level}): {incident.title}"


def lines(context: Context, case: Case) -> Iterator[str]:
    case = with_times(context, case)
    exposures = copy_exposures(context, case)
    incident, when = case.incident, context.project.calendar.shown
    yield headline(incident)
    where = prose.subject(incident.subject, prose.span(incident.first, incident.last))
    yield f"Class {incident.failure}, in {where}, found by: {incident.detected_by}. Owner: {incident.owner or 'none'}."
    yield f"Declared as SEV{incident.declared_severity}, and at its peak SEV{incident.peak_severity}."
    yield "Roles: " + ", ".join(f"{role} {holder or 'unassigned'}" for role, holder in _roles(case).items()) + "."
    yield "Root cause: " + next((entry.text for entry in reversed(case.entries(Topic.ROOT_CAUSE))), "not known yet.")
    yield f"\nTimes ({context.project.calendar.timezone})"
    yield from _times(case, exposures, when)
    sections = {
        "Not yet right": case.correction.lines(),
        "Holds": [f"{hold.subject} ({hold.actor}: {hold.reason})" for hold in case.adopted],
        "Readers": [line for each in exposures for line in _reader(context, case, each, when)],
        "Cannot be undone": list(map(_item, items.irreversibles(context, case))),
        "Unknown": list(map(_item, items.unknowns(case))),
        "Evidence": list(_evidence(context, case)),
        "Timeline": [f"{when(e.at)}  {e.kind:11}  {worded(e)} ({e.actor})" for e in case.timeline],
    }
    for title, section in sections.items():
        yield from [f"\n{title}", *(f"  {line}" for line in section)] if section else ()


def _times(case: Case, exposures: Sequence[CopyExposure], when: Callable[[datetime], str]) -> Iterator[str]:
    incident = case.incident
    times = {label: getattr(incident, name) for name, label in TIMES.items()}
    closed = times.pop("Closed")
    times |= {TAKEN: None if case.is_absence else taken_from_all(exposures), "Closed": closed}
    remarks = {}
    if after := incident.signalled_at and incident.opened_at - incident.signalled_at:
        remarks["Declared"] = f", {prose.hours(after)} after the first signal"
    if unstopped := [each.name for each in exposures if each.got_at and not each.stopped_at and not case.is_absence]:
        remarks[TIMES["contained_at"]] = f", but not to {', '.join(unstopped)}"
    for label, moment in sorted(((label, at) for label, at in times.items() if at), key=lambda pair: pair[1]):
        yield f"  {label:20}{when(moment)}{remarks.get(label, '')}"
    if incident.state is IncidentState.OPEN and not incident.contained_at:
        yield f"  {TIMES['contained_at']:20}not yet"
    if not case.is_absence and not all(each.is_clear for each in exposures):
        yield f"  {TAKEN:20}not yet: {copy_wording.tally(exposures)}"


def _reader(context: Context, case: Case, each: CopyExposure, when: Callable[[datetime], str]) -> Iterator[str]:
    start = "without it from" if case.is_absence else "got them" if each.managed else "could take them from"
    moments = {start: each.got_at, "spread stopped": None if case.is_absence else each.stopped_at}
    moments["until" if case.is_absence else "taken away" if each.managed else "found clear"] = each.taken_at
    said = ", ".join(f"{what} {when(at)}" for what, at in moments.items() if at)
    owner = f" ({each.owner or 'no known owner'})" if each.name != WAREHOUSE else ""
    yield f"{each.name}{owner}: {said or 'what it got proved to be right'}"
    yield f"  {copy_wording.state(context, case, each)} {copy_wording.remedy(context, case, each)}".rstrip()


def worded(entry: incidents.TimelineEntry) -> str:
    return f"{entry.topic.capitalize()}: {entry.text}" if entry.topic in _IN_OWN_WORDS else entry.text


def _item(item: items.Item) -> str:
    looked_after = f"{item.owner or 'No owner'}{f', next check {item.next_check}' if item.next_check else ''}."
    return f"{item.key}: {item.text.rstrip('.')}. {f'Settled: {item.outcome}' if item.outcome else looked_after}"


def _evidence(context: Context, case: Case) -> Iterator[str]:
    with context.ledger.read() as tx:
        pins = incidents.pinned(tx, case.incident.id)
    nouns = {PinKind.BATCH: ("batch", "batches"), PinKind.VERSION: ("version",), PinKind.RESULTS: ("audit",)}
    nouns[PinKind.CODE] = ("state of the code", "states of the code")
    counts = {kind: len({pin.ref for pin in pins if pin.kind is kind}) for kind in nouns}
    if any(counts.values()):
        yield ", ".join(prose.count(number, *nouns[kind]) for kind, number in counts.items() if number)
    for pin in (pin for pin in pins if pin.kind is PinKind.COPY):
        kept = ", ".join(context.home.shown(context.store.place(key)) for key in pin.files)
        yield f"{pin.name}: {kept or 'no snapshot. ' + pin.note}"
