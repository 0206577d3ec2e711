"""The sections on what happened, and to whom."""

from collections.abc import Iterator
from datetime import datetime

from tidegate import prose
from tidegate.alerts.records import Step
from tidegate.incidents import figures, items, proposing
from tidegate.incidents.figures import amount
from tidegate.learning.postmortem.document import Block, Bullets, Facts, Graph, Grid, Heading, Paragraph, Place, grid_or
from tidegate.learning.postmortem.dossier import Dossier
from tidegate.ledger.incidents import Topic
from tidegate.lineage.impact.results import Reader
from tidegate.project.incident_settings import Detection
from tidegate.response.reporting import TIMES, worded

_FOUND = {
    Detection.CHECK: "A check stopped it before any reader had it.",
    Detection.ALERT: "An alert found it, after it was published.",
    Detection.CONSUMER: "A consumer found it.",
}
_DURATIONS = {
    "Landed to detected": ("landed_at", "detected_at"),
    "First signal to declared": ("signalled_at", "opened_at"),
    "Detected to contained": ("detected_at", "contained_at"),
    "Published to corrected": ("published_at", "corrected_at"),
    "Declared to closed": ("opened_at", "closed_at"),
}


def _where(known: Dossier) -> str:
    return prose.subject(known.incident.subject, prose.span(known.incident.first, known.incident.last))


def _held_for(known: Dossier, reader: Reader) -> str:
    since, until = reader.spans[0].since, reader.spans[-1].until
    return prose.hours(until - since) if until else f"since {known.when(since)}"


def summary(known: Dossier) -> Iterator[Block]:
    incident, case = known.incident, known.case
    worst = figures.headline(case, known.offsets)
    said = [f"In {_where(known)}, {worst.worded(known.unit_of(worst))}." if worst else f"It concerned {_where(known)}."]
    if case.reach.readers:
        said += [f"It reached {', '.join(f'{r.name} ({_held_for(known, r)})' for r in case.reach.readers)}."]
    said += [_FOUND[incident.detected_by]]
    if incident.signalled_at and incident.signalled_at < incident.opened_at:
        said += [f"It was declared {prose.hours(incident.opened_at - incident.signalled_at)} after the first signal."]
    said += [f"Release {case.correction.release} corrected it." if case.correction.done else "It is not corrected yet."]
    yield Paragraph(" ".join(said))
    yield from (Paragraph(f"Root cause: {entry.text}") for entry in case.entries(Topic.ROOT_CAUSE)[-1:])


def classification(known: Dossier) -> Iterator[Block]:
    incident, case = known.incident, known.case
    accounts = {"Symptom": Topic.SYMPTOM, "Expected": Topic.EXPECTED, "Consumers reported": Topic.REPORTED}
    yield Facts(
        {
            "Class": incident.failure,
            "Severity": f"Declared as SEV{incident.declared_severity}, and SEV{incident.peak_severity} at its peak",
            "Crisis": "Yes: figures were reported outside the company" if incident.crisis else "No",
            "Found in": _where(known),
            "Began in": ", ".join(proposing.origins(known.context, case)),
            "Tables": ", ".join(incident.tables),
            **{
                label: " ".join(entry.text for entry in said)
                for label, topic in accounts.items()
                if (said := case.entries(topic))
            },
        }
    )


def impact(known: Dossier) -> Iterator[Block]:
    case = known.case
    yield Heading("For each business date")
    if worst := figures.headline(case, known.offsets):
        unit = known.unit_of(worst)
        own = [each for each in known.offsets if (each.product, each.column) == (worst.product, worst.column)]
        rows = [
            (
                each.partition or "All",
                *(amount(number, unit) for number in (each.bad, each.right, each.error)),
                "" if each.percent is None else f"{each.percent:.2f}%",
            )
            for each in (*(each for each in own if each.partition), worst)
        ]
        yield Paragraph(f"The sum of {worst.column} in {worst.product}. The share is of the right figure.")
        yield Grid(("Date", "Published", "Right", "Error", "Share"), rows, (1, 2, 3, 4))
    else:
        slots = [(partition or "All", product) for product, partition in case.reach.slots]
        yield Paragraph("No total is known to have moved." if case.correction.done else "The correction will show it.")
        yield from [Grid(("Date", "Product that had bad rows"), sorted(slots))] if slots else ()
    yield Heading("On consumers and decisions")
    readers = [
        (r.name, r.owner or "unknown", r.basis, known.when(r.spans[0].since), _held_for(known, r))
        for r in case.reach.readers
    ]
    yield grid_or("No known consumer had it.", ("Consumer", "Owner", "Known as", "From", "For"), readers)
    if done := items.irreversibles(known.context, case):
        header = ("Cannot be undone", "Owner", "Review")
        yield Grid(header, [(item.text, item.owner or "", item.outcome or "not reviewed") for item in done])
    yield known.ask("decisions")
    yield Heading("On contracts and service levels")
    broken: dict[tuple[str, str, bool], dict[str, None]] = {}
    for signal in known.signals:
        broken.setdefault((signal.table, signal.rule, bool(signal.severity)), {})[signal.partition] = None
    lines = [
        f"{prose.subject(table, prose.span(min(keys), max(keys)))} {'broke' if is_rule else 'missed'} {rule}."
        for (table, rule, is_rule), keys in broken.items()
    ]
    lines += map(str, known.budgets)
    yield Bullets(lines) if lines else Paragraph("No rule and no service level registered it.")


def key_durations(known: Dossier) -> Iterator[Block]:
    ends = {label: [getattr(known.incident, name) for name in names] for label, names in _DURATIONS.items()}
    yield Facts({label: prose.hours(end - start) for label, (start, end) in ends.items() if start and end})


def timeline(known: Dossier) -> Iterator[Block]:
    told_by_entries = ("signalled_at", "opened_at", "closed_at")
    events: list[tuple[datetime, str, str]] = [
        (moment, "ledger", label)
        for name, label in TIMES.items()
        if name not in told_by_entries and (moment := getattr(known.incident, name))
    ]
    events += [(s.at, "ledger", f"{prose.subject(s.table, s.partition)} did not meet {s.rule}") for s in known.signals]
    events += [(e.at, "ledger", f"Alert {alert.id}: {e.step}") for alert in known.alerts for e in alert.history]
    events += [(e.at, "decision", f"{e.subject} was {e.kind}: {e.reason}") for e in known.stops]
    elsewhere = (Topic.EXPECTED, Topic.STEP, Topic.NOTICE, Topic.RETRIED, Topic.AGREED)
    events += [(e.at, e.kind, worded(e)) for e in known.case.timeline if e.topic not in elsewhere]
    rows = [(known.when(at), kind, text) for at, kind, text in sorted(events, key=lambda event: event[0])]
    yield Grid((f"Time ({known.context.project.calendar.timezone})", "Kind", "What"), rows)
    yield Heading("Key durations")
    yield from key_durations(known)


def detection(known: Dossier) -> Iterator[Block]:
    yield Paragraph(_FOUND[known.incident.detected_by])
    rows = [
        (
            str(alert.id),
            known.when(alert.raised_at),
            ", ".join(alert.history[0].rules) or alert.kind,
            f"{alert.history[0].level}, {alert.owner or 'no owner'}",
            str(len(alert.steps(Step.ESCALATED))),
            known.when(alert.first_answer.at) if alert.first_answer else "never",
        )
        for alert in known.alerts
    ]
    yield grid_or("No alert was raised.", ("Alert", "Raised", "About", "Level, team", "Escalations", "Answered"), rows)


def blast_radius(known: Dossier) -> Iterator[Block]:
    case, project = known.case, known.context.project
    flows = list(case.reach.impact.flows)
    # What a reader reads is a table, or another reader.
    flows += [(source, reader.name) for reader in case.reach.readers for source in reader.reads]
    missed = [reader.name for reader in case.reach.readers if proposing.was_missed(case, reader.name)]
    names = list(dict.fromkeys([*proposing.origins(known.context, case), *(name for flow in flows for name in flow)]))
    places = [
        Place(name, "feed" if name in project.feeds else "product")
        if name in project.tables
        else Place(name, "missed by lineage" if name in missed else "consumer")
        for name in names
    ]
    yield Graph(places, sorted({(names.index(source), names.index(target)) for source, target in flows}))
    yield Paragraph(f"Readers that lineage missed: {', '.join(missed) or 'none is known'}.")
    if unknown := items.unknowns(case):
        rows = [(item.text, item.outcome or "open", item.owner or "", str(item.next_check or "")) for item in unknown]
        yield Grid(("Unknown", "Answer", "Owner", "Next check"), rows)
