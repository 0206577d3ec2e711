"""The sections on what happened, and to whom."""

from collections.abc import Iterator
from datetime import datetime

from tidegate import prose
from tidegate.alerts.records import AlertStep
from tidegate.incidents.consumers.copy_exposure import taken_from_all
from tidegate.incidents.facts import figures, items
from tidegate.incidents.lifecycle.report import TIMES, worded
from tidegate.incidents.postmortem import readers
from tidegate.incidents.postmortem.document import (
    Block,
    Bullets,
    FactList,
    Graph,
    GraphNode,
    Grid,
    Heading,
    Paragraph,
    grid_or,
)
from tidegate.incidents.postmortem.facts import PostmortemFacts
from tidegate.incidents.review import proposals
from tidegate.project.settings.incidents import Detection
from tidegate.quality.lineage.impact.results import Basis
from tidegate.storage.records.incidents import Topic

_DURATIONS = {
    "Landed to detected": ("landed_at", "detected_at"),
    "First signal to declared": ("signalled_at", "opened_at"),
    "Detected to spread stopped": ("detected_at", "contained_at"),
    "Published to corrected": ("published_at", "corrected_at"),
}


def _where(known: PostmortemFacts) -> str:
    return prose.subject(known.incident.subject, prose.span(known.incident.first, known.incident.last))


def _found(known: PostmortemFacts) -> str:
    if known.case.reached_nobody:
        return "A check stopped it before any reader had it."
    who = {Detection.CHECK: "A check", Detection.ALERT: "An alert", Detection.CONSUMER: "A consumer"}
    return f"{who[known.incident.detected_by]} {'reported' if known.is_dismissed else 'found'} it."


def _moved_unseen(known: PostmortemFacts) -> list[str]:
    return [
        f"The figures of {column} in {product} moved. The column is classified, so they are left out."
        for product, column in known.withheld
    ]


def outcome(known: PostmortemFacts) -> str:
    case, release = known.case, known.correcting_release
    if known.is_dismissed:
        return f"It was dismissed: {case.entries(Topic.DISMISSED)[-1].text}"
    if not case.correction.done:
        was_closed = known.incident.closed_at
        return "It was closed, and its data has fallen short since." if was_closed else "It is not corrected yet."
    if not release:
        return "Nothing that is published had to be corrected."
    if case.reach.wrong:
        return f"Release {release} corrected what is published."
    return f"What is published is right as of release {release}."


def summary(known: PostmortemFacts) -> Iterator[Block]:
    incident, case = known.incident, known.case
    worst = figures.headline(case, known.offsets)
    said = [f"In {_where(known)}, {worst.worded(known.unit_of(worst))}." if worst else f"It concerned {_where(known)}."]
    said += _moved_unseen(known)
    basis = {reader.name: reader.basis for reader in case.reach.readers}
    for words, is_sure in (("It reached", True), ("It may have reached", False)):
        own = [
            f"{each.name} ({readers.held_for(known, each)})"
            for each in readers.reached(known)
            if is_sure == bool(each.seen_at or basis.get(each.name, Basis.OBSERVED) is Basis.OBSERVED)
        ]
        said += [f"{words} {', '.join(own)}."] if own else []
    if beside := sorted({each.product for each in case.beside}):
        said += [f"The same input went out in {', '.join(beside)}."]
    said += [_found(known)]
    if incident.signalled_at and incident.signalled_at < incident.opened_at:
        said += [f"It was declared {prose.hours(incident.opened_at - incident.signalled_at)} after the first signal."]
    said += [outcome(known)]
    yield Paragraph(" ".join(said))
    yield from (Paragraph(f"Root cause: {entry.text}") for entry in case.entries(Topic.ROOT_CAUSE)[-1:])


def classification(known: PostmortemFacts) -> Iterator[Block]:
    incident, case = known.incident, known.case
    accounts = {"Symptom": Topic.SYMPTOM, "Expected": Topic.EXPECTED, "Consumers reported": Topic.REPORTED}
    said = {label: case.entries(topic) for label, topic in accounts.items()}
    facts = {
        "Class": incident.failure,
        "Severity": f"Declared as SEV{incident.declared_severity}, and SEV{incident.peak_severity} at its peak",
        "Crisis": "Yes: figures were reported outside the company" if incident.crisis else "No",
        "Found in": _where(known),
        **({} if known.is_dismissed else {"Began in": str(known.origins)}),
        "Tables": ", ".join(incident.tables),
    }
    yield FactList(facts | {label: " ".join(entry.text for entry in own) for label, own in said.items() if own})


def _without_a_headline(known: PostmortemFacts) -> Iterator[Block]:
    case = known.case
    if known.is_dismissed:
        yield Paragraph("It was dismissed, so nothing was measured.")
        return
    if moved := [each for each in known.offsets if each.error]:
        yield Paragraph("The figures of single dates moved, and cancel out over all of them.")
        rows = [(o.partition or "All", o.product, o.name, prose.amount(o.bad), prose.amount(o.right)) for o in moved]
        yield Grid(("Date", "Product", "Figure", "Published", "Right"), rows, (3, 4))
    elif not case.entries(Topic.MEASURED):
        pending = case.reach.wrong and not case.correction.done
        yield Paragraph("Totals are compared once it is corrected." if pending else "No totals were compared.")
    elif not known.withheld:
        yield Paragraph("No total is known to have moved.")
    if partition_ids := sorted({(bad.partition or "All", bad.product) for bad in case.reach.wrong}):
        yield Grid(("Date", "Product that had bad rows" if case.correction.done else "Product in doubt"), partition_ids)


def _consumers(known: PostmortemFacts) -> Block:
    basis = {reader.name: reader.basis for reader in known.case.reach.readers}
    rows = []
    for each in readers.reached(known):
        who = each.name, each.owner or ("unknown" if each.name in basis else ""), basis.get(each.name, Basis.OBSERVED)
        times = known.when(each.got_at), known.when(each.stopped_at), readers.taken_away(known, each)
        rows.append((*who, *times, readers.held_for(known, each)))
    ended = "Had the data" if known.case.is_absence else "Taken away"
    header = ("Consumer", "Owner", "Known as", "From", "Spread stopped", ended, "For")
    return grid_or("No consumer is known to have had bad rows.", header, rows)


def impact(known: PostmortemFacts) -> Iterator[Block]:
    case = known.case
    yield Heading("For each business date")
    if worst := figures.headline(case, known.offsets):
        unit = known.unit_of(worst)
        own = [each for each in known.offsets if (each.product, each.column) == (worst.product, worst.column)]
        rows = []
        for each in (*(each for each in own if each.partition), worst):
            sums = (prose.amount(number, unit) for number in (each.bad, each.right, each.error))
            rows.append((each.partition or "All", *sums, "" if each.percent is None else f"{each.percent:.2f}%"))
        how = "mean" if worst.is_mean else "sum"
        yield Paragraph(f"The {how} of {worst.column} in {worst.product}. The share is of the right figure.")
        yield Grid(("Date", "Published", "Right", "Error", "Share"), rows, (1, 2, 3, 4))
    else:
        yield from _without_a_headline(known)
    yield from map(Paragraph, _moved_unseen(known))
    yield Heading("On consumers and decisions")
    yield _consumers(known)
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


def key_durations(known: PostmortemFacts) -> Iterator[Block]:
    ends = {label: [getattr(known.incident, name) for name in names] for label, names in _DURATIONS.items()}
    incident = known.incident
    taken = f"Detected to {'every reader had the data' if known.case.is_absence else 'taken from readers'}"
    ends[taken] = [incident.detected_at, taken_from_all(known.exposures)]
    ends[f"Declared to {'dismissed' if known.is_dismissed else 'closed'}"] = [incident.opened_at, incident.closed_at]
    found = {label: readers.length(b - a) for label, (a, b) in ends.items() if a and b and a <= b}
    if waiting := readers.still_waiting(known):
        found[taken] = waiting
    yield FactList({label: found[label] for label in ends if label in found})


def timeline(known: PostmortemFacts) -> Iterator[Block]:
    told_by_entries = ("signalled_at", "opened_at", "closed_at")
    times = {label: getattr(known.incident, name) for name, label in TIMES.items() if name not in told_by_entries}
    events: list[tuple[datetime, str, str]] = [(moment, "ledger", label) for label, moment in times.items() if moment]
    if (taken := taken_from_all(known.exposures)) and not known.case.is_absence:
        events += [(taken, "ledger", "Taken from readers")]
    events += [(s.at, "ledger", f"{prose.subject(s.table, s.partition)} did not meet {s.rule}") for s in known.signals]
    events += [(e.at, "ledger", f"Alert {alert.id}: {e.step}") for alert in known.alerts for e in alert.history]
    events += [(e.at, "decision", f"{e.subject} was {e.kind}: {e.reason}") for e in known.stops]
    elsewhere = (Topic.EXPECTED, Topic.STEP, Topic.NOTICE, Topic.RETRIED, Topic.AGREED)
    events += [(e.at, e.kind, worded(e)) for e in known.case.timeline if e.topic not in elsewhere]
    rows = [(known.when(at), kind, text) for at, kind, text in sorted(events, key=lambda event: event[0])]
    yield Grid((f"Time ({known.context.project.calendar.timezone})", "Kind", "What"), rows)
    yield Heading("Key durations")
    yield from key_durations(known)


def detection(known: PostmortemFacts) -> Iterator[Block]:
    yield Paragraph(_found(known))
    rows = []
    for alert in known.alerts:
        first, escalations = alert.history[0], str(len(alert.steps(AlertStep.ESCALATED)))
        about, sent = ", ".join(first.rules) or alert.kind, f"{first.level}, {alert.owner or 'no owner'}"
        answered = known.when(alert.first_answer.at) if alert.first_answer else "never"
        rows.append((str(alert.id), known.when(alert.raised_at), about, sent, escalations, answered))
    header = ("Alert", "Raised", "About", "Level, team", "Escalations", "Answered")
    yield grid_or("No rule or service level raised an alert for it.", header, rows)


def blast_radius(known: PostmortemFacts) -> Iterator[Block]:
    case, project, began = known.case, known.context.project, known.origins.tables
    flows = list(case.reach.impact.flows)
    # From where it began, to where it was noticed.
    way = {*began, *(name for flow in flows for name in flow), *(v.product for v in case.bad_versions)}
    noticed = [name for name in sorted(way) if name in project.products and all(name != to for _, to in flows)]
    flows += [(source, name) for name in noticed for source in began if source in project.ancestors(name)]
    # What a reader reads is a table, or another reader.
    flows += [(source, reader.name) for reader in case.reach.readers for source in reader.reads]
    missed = [reader.name for reader in case.reach.readers if proposals.was_missed(case, reader.name)]
    names = list(dict.fromkeys([*began, *(name for flow in flows for name in flow)]))
    places = [
        GraphNode(name, "feed" if name in project.feeds else "product")
        if name in project.tables
        else GraphNode(name, "missed by lineage" if name in missed else "consumer")
        for name in names
    ]
    yield Graph(places, sorted({(names.index(source), names.index(target)) for source, target in flows}))
    yield Paragraph(f"Readers that lineage missed: {', '.join(missed) or 'none is known'}.")
    if unknown := items.unknowns(case):
        rows = [(item.text, item.outcome or "open", item.owner or "", str(item.next_check or "")) for item in unknown]
        yield Grid(("Unknown", "Answer", "Owner", "Next check"), rows)
