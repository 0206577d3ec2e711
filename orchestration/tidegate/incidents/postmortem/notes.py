"""What only people know: their answers and approvals, kept in the ledger."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, select

from tidegate import clock
from tidegate.errors import TidegateError, suggest
from tidegate.incidents.review.schedule import APPROVAL
from tidegate.storage.context import Context
from tidegate.storage.ledger.rows import add, records
from tidegate.storage.ledger.schema.reviews import postmortem_notes

ANSWER = "answer"
QUESTIONS = {
    "decisions": "Which decisions were taken on the bad data, and what became of them?",
    "causal-chain": "What led to what, from the first change to what a reader saw?",
    "five-whys": "Why did it happen? Ask why of each answer in turn, until you reach something that can be repaired.",
    "contributing-factors": "What made it likelier, larger or slower to find?",
    "went-well": "What went well?",
    "went-badly": "What went badly?",
    "lucky": "Where was it luck that it was no worse?",
}
ABOUT_CAUSES = ("causal-chain", "five-whys", "contributing-factors")


@dataclass(frozen=True)
class Note:
    at: datetime
    actor: str
    kind: str
    # The question, or the team that approves.
    topic: str
    # The answer, or the number of the revision that is approved.
    text: str


def read_notes(tx: Connection, incident_id: int, kind: str) -> dict[str, Note]:
    own = select(postmortem_notes).where(postmortem_notes.c.incident_id == incident_id, postmortem_notes.c.kind == kind)
    return {note.topic: note for note in records(Note, tx, own.order_by(postmortem_notes.c.id))}


def answer(context: Context, incident_id: int, answers: Mapping[str, str]) -> None:
    for key in (key for key in answers if key not in QUESTIONS):
        raise TidegateError(f"{key} is not a question of a postmortem. {suggest(key, QUESTIONS)}")
    _keep(context, incident_id, ANSWER, answers)


def approve(context: Context, incident_id: int, team: str, revision: int) -> None:
    if not team.strip():
        raise TidegateError("Say which team approves the postmortem.")
    _keep(context, incident_id, APPROVAL, {team.strip(): str(revision)})


def _keep(context: Context, incident_id: int, kind: str, texts: Mapping[str, str]) -> None:
    with context.ledger.write() as tx:
        known = {topic: note.text for topic, note in read_notes(tx, incident_id, kind).items()}
        signed = {"incident_id": incident_id, "at": clock.now(), "actor": context.actor, "kind": kind}
        for topic, text in texts.items():
            if text.strip() != known.get(topic, ""):
                add(tx, postmortem_notes, topic=topic, text=text.strip(), **signed)
