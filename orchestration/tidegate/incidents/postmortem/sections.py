"""Puts the sections together, under the document's control, approvals and revisions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from functools import partial

from sqlalchemy import Connection, select

from tidegate import clock, digests
from tidegate.incidents.postmortem import what_happened, what_was_done
from tidegate.incidents.postmortem.document import Block, Bullets, FactList, Paragraph, Postmortem, Section, grid_or
from tidegate.incidents.postmortem.facts import PostmortemFacts
from tidegate.incidents.postmortem.notes import read_notes
from tidegate.incidents.review.schedule import APPROVAL, is_severe, review_of
from tidegate.storage.ledger.rows import add, records
from tidegate.storage.ledger.schema.reviews import postmortem_revisions
from tidegate.storage.records.incidents import IncidentState

_Sections = dict[str, Callable[[PostmortemFacts], Iterator[Block]]]
_FULL: _Sections = {
    "Summary": what_happened.summary,
    "Classification and scope": what_happened.classification,
    "Impact": what_happened.impact,
    "Timeline": what_happened.timeline,
    "Detection": what_happened.detection,
    "Blast radius": what_happened.blast_radius,
    "Response and communication": what_was_done.response,
    "Restatement and backfill": what_was_done.restatement,
    "Personal data check": what_was_done.personal_data,
    "Root cause": what_was_done.root_cause,
    "Quality rule gaps": what_was_done.rule_gaps,
    "What went well, badly and luckily": what_was_done.lessons,
    "Actions": what_was_done.actions,
    "Glossary": what_was_done.glossary,
    "Standards used": what_was_done.standards,
}
_SHORT: _Sections = {
    "Summary": what_happened.summary,
    "Classification and scope": what_happened.classification,
    "Key durations": what_happened.key_durations,
    "Personal data check": what_was_done.personal_data,
    "Root cause": partial(what_was_done.root_cause, short=True),
    "Actions": what_was_done.actions,
}
_DIGEST = 8


@dataclass(frozen=True)
class DocumentRevision:
    number: int
    at: datetime
    actor: str
    # One short fingerprint for each section of the full form.
    digest: str
    changed: str


def revisions(tx: Connection, number: int) -> list[DocumentRevision]:
    own = select(postmortem_revisions).where(postmortem_revisions.c.incident_id == number)
    return records(DocumentRevision, tx, own.order_by(postmortem_revisions.c.number))


def revise(known: PostmortemFacts) -> int:
    """Record a revision if any section differs from the last one's, and return the current number."""
    context, number = known.context, known.incident.id
    marks = {each.title: digests.of(asdict(each))[:_DIGEST] for each in _body(known, _FULL)}
    with context.ledger.write() as tx:
        earlier = revisions(tx, number)
        before = earlier[-1].digest.split() if earlier else []
        if changed := [title for title, mark in marks.items() if mark not in before]:
            said = {"digest": " ".join(marks.values()), "changed": "; ".join(changed) if earlier else "First draft"}
            signed = {"at": clock.now(), "actor": context.actor}
            add(tx, postmortem_revisions, incident_id=number, number=len(earlier) + 1, **signed, **said)
        return len(earlier) + bool(changed)


def _body(known: PostmortemFacts, sections: _Sections) -> list[Section]:
    return [Section(title, list(write(known))) for title, write in sections.items()]


def status_of(known: PostmortemFacts, approved: bool) -> str:
    if known.incident.state is IncidentState.OPEN or not known.findings:
        return "Draft"
    pending = [each for each in known.findings if each.is_open]
    # Findings that nobody has looked at for actions yet have none open either.
    settled = approved or known.case.reached_nobody or any(each.action for each in known.findings)
    return "Actions open" if pending else "Actions complete" if settled else "Draft"


def compose(known: PostmortemFacts, short: bool | None) -> Postmortem:
    """Compose it as the ledger stands, and record nothing. Incidents below SEV2 get the short form."""
    incident = known.incident
    if short is None:
        short = not is_severe(incident) and (incident.peak_severity > 2 or known.case.reached_nobody)
    with known.context.ledger.read() as tx:
        approvals, made = read_notes(tx, incident.id, APPROVAL).values(), revisions(tx, incident.id)
    status = status_of(known, bool(approvals))
    control = {
        "Incident": f"{incident.id}, {incident.state}",
        "Status": status,
        "Revision": str(len(made)) if made else "not issued yet",
        "Owner": incident.owner or "none",
        "Form": "Short" if short else "Full",
    }
    signed = [(note.topic, note.actor, known.when(note.at), note.text) for note in approvals]
    history = [(str(each.number), known.when(each.at), each.changed) for each in made]
    is_reviewed = approvals and incident.state is not IncidentState.OPEN
    front = [
        Section("Document control", [FactList(control), *(() if is_reviewed else _review(known))]),
        Section("Approvals", [grid_or("Nobody has approved it.", ("Team", "By", "Time", "Revision"), signed)]),
        Section("Revisions", [grid_or("None is issued.", ("Revision", "Time", "What changed"), history)]),
    ]
    title = f"Postmortem of incident {incident.id}: {incident.title}"
    return Postmortem(title, status, short, front, _body(known, _SHORT if short else _FULL))


def _review(known: PostmortemFacts) -> Sequence[Block]:
    first, *agenda = review_of(known.context, known.case).lines()
    return [Paragraph(first), *([Bullets(agenda)] if agenda else [])]
