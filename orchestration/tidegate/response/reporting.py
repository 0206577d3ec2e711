"""An incident in words and as JSON, for the command line and for Dagster's log alike."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime
from zoneinfo import ZoneInfo

from tidegate import prose
from tidegate.incidents import items
from tidegate.incidents.case import Case
from tidegate.ledger import incidents
from tidegate.ledger.context import Context
from tidegate.ledger.incidents import Incident, Pinned, Topic
from tidegate.project.incident_settings import Role

TIMES = {
    "landed_at": "Landed",
    "published_at": "Published",
    "signalled_at": "First signal",
    "detected_at": "Detected",
    "opened_at": "Declared",
    "contained_at": "Contained",
    "corrected_at": "Corrected",
    "closed_at": "Closed",
}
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


def details(context: Context, case: Case) -> dict[str, object]:
    with context.ledger.read() as tx:
        pins = incidents.pinned(tx, case.incident.id)
    return summary(case.incident) | {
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
        "timeline": [
            {name: value for name, value in asdict(entry).items() if name != "facts"} for entry in case.timeline
        ],
    }


def _roles(case: Case) -> dict[str, str | None]:
    given = case.latest(Topic.ROLE)
    return {role: given[role].facts["holder"] if role in given else None for role in Role}


def headline(incident: Incident) -> str:
    level = f"SEV{incident.severity}{', crisis' if incident.crisis else ''}"
    return f"Incident {incident.id} is {incident.state} ({level}): {incident.title}"


def lines(context: Context, case: Case) -> Iterator[str]:
    incident, zone = case.incident, ZoneInfo(context.project.calendar.timezone)

    def when(moment: datetime) -> str:
        return f"{moment.astimezone(zone):%Y-%m-%d %H:%M}"

    yield headline(incident)
    where = prose.subject(incident.subject, prose.span(incident.first, incident.last))
    yield f"Class {incident.failure}, in {where}, found by: {incident.detected_by}. Owner: {incident.owner or 'none'}."
    yield f"Declared as SEV{incident.declared_severity}, and at its peak SEV{incident.peak_severity}."
    yield "Roles: " + ", ".join(f"{role} {holder or 'unassigned'}" for role, holder in _roles(case).items()) + "."
    yield "Root cause: " + next((entry.text for entry in reversed(case.entries(Topic.ROOT_CAUSE))), "not known yet.")
    yield f"\nTimes ({zone.key})"
    for name, label in TIMES.items():
        if moment := getattr(incident, name):
            after = incident.signalled_at and name == "opened_at" and moment - incident.signalled_at
            yield f"  {label:13}{when(moment)}" + (f", {prose.hours(after)} after the first signal" if after else "")
        elif name == "contained_at":
            yield f"  {label:13}not yet"
    sections = {
        "Not yet right": case.correction.lines(),
        "Holds": [f"{hold.subject} ({hold.actor}: {hold.reason})" for hold in case.adopted],
        "Consumers": [
            f"{reader.name} ({reader.owner or 'no known owner'}, {reader.basis}): from {when(span.since)} "
            f"{'to ' + when(span.until) if span.until else 'until now'}, "
            f"{prose.hours((span.until or case.state.now) - span.since)}"
            for reader in case.reach.readers
            for span in reader.spans
        ],
        "Cannot be undone": list(map(_item, items.irreversibles(context, case))),
        "Unknown": list(map(_item, items.unknowns(case))),
        "Evidence": list(_evidence(context, case)),
        "Timeline": [f"{when(e.at)}  {e.kind:11}  {worded(e)} ({e.actor})" for e in case.timeline],
    }
    for title, section in sections.items():
        yield from [f"\n{title}", *(f"  {line}" for line in section)] if section else ()


def worded(entry: incidents.Entry) -> str:
    return f"{entry.topic.capitalize()}: {entry.text}" if entry.topic in _IN_OWN_WORDS else entry.text


def _item(item: items.Item) -> str:
    looked_after = f"{item.owner or 'No owner'}{f', next check {item.next_check}' if item.next_check else ''}."
    return f"{item.key}: {item.text.rstrip('.')}. {f'Settled: {item.outcome}' if item.outcome else looked_after}"


def _evidence(context: Context, case: Case) -> Iterator[str]:
    with context.ledger.read() as tx:
        pins = incidents.pinned(tx, case.incident.id)
    nouns = {Pinned.BATCH: ("batch", "batches"), Pinned.VERSION: ("version",), Pinned.RESULTS: ("audit",)}
    nouns[Pinned.CODE] = ("state of the code", "states of the code")
    counts = {kind: len({pin.ref for pin in pins if pin.kind is kind}) for kind in nouns}
    if any(counts.values()):
        yield ", ".join(prose.count(number, *nouns[kind]) for kind, number in counts.items() if number)
    for pin in (pin for pin in pins if pin.kind is Pinned.COPY):
        kept = ", ".join(context.home.shown(context.store.place(key)) for key in pin.files)
        yield f"{pin.name}: {kept or 'no snapshot. ' + pin.note}"
