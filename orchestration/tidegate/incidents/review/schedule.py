"""Whether an incident needs a review, its agenda, and chasing the reviews and actions that are overdue."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta

from sqlalchemy import Connection, select

from tidegate import clock
from tidegate.alerts.links import incident_page
from tidegate.alerts.notices import find_notice, queue_notice
from tidegate.incidents.consumers import incident_messages
from tidegate.incidents.facts.case import Case
from tidegate.incidents.facts.origins import origins
from tidegate.next_action import NextAction, Placeholder
from tidegate.storage.context import Context
from tidegate.storage.ledger.schema.incidents import entries
from tidegate.storage.ledger.schema.incidents import incidents as incidents_table
from tidegate.storage.ledger.schema.reviews import findings as findings_table
from tidegate.storage.ledger.schema.reviews import postmortem_notes
from tidegate.storage.records import findings, incidents
from tidegate.storage.records.incidents import Incident, IncidentState, Topic

APPROVAL = "approval"
WITHIN = timedelta(days=7)
AGENDA = (
    (5, "The timeline, as the ledger has it"),
    (10, "Each control on the way: was it missing, did it not fire, or was it not routed?"),
    (10, "One action for each finding, with an owner and a day"),
    (5, "What consumers still need, and approval of the postmortem"),
)


@dataclass(frozen=True)
class ReviewPlan:
    # Why it needs none. Empty if it needs one.
    excused: str
    # Missing until the incident is closed.
    due: date | None
    attendees: tuple[str, ...]

    def lines(self) -> list[str]:
        if self.excused:
            return [f"This incident needs no review: {self.excused}."]
        when = f"by {self.due}" if self.due else "within a week of its closure"
        return [
            f"Its review is due {when}, with {', '.join(self.attendees)}. Half an hour:",
            *(f"{minutes} min: {item}" for minutes, item in AGENDA),
        ]


def is_severe(incident: Incident) -> bool:
    return incident.peak_severity == 1 or incident.crisis


def review_of(context: Context, case: Case) -> ReviewPlan:
    incident, project = case.incident, context.project
    declared = (copy for copy in project.copies.values() if not set(copy.products).isdisjoint(incident.tables))
    consumers = {each.name: each.owner for each in declared} | {each.name: each.owner for each in case.reach.readers}
    excuses = {
        "it was dismissed": incident.state is IncidentState.DISMISSED,
        "the gate caught it": case.reached_nobody and not is_severe(incident),
        "its data has a single consumer": len(consumers) == 1 and not is_severe(incident),
    }
    with context.ledger.read() as tx:
        began = origins(tx, context, case).tables
    feeds = [name for name in project.feeds if name in began or any(name in project.ancestors(at) for at in began)]
    parties = {
        "the producer": [project.tables[name].owner for name in feeds],
        "the platform team": [incident.owner if incident.subject in project.products else None],
        "a consumer": list(consumers.values()),
    }
    named = {party: " or ".join(sorted(set(filter(None, owners)))) for party, owners in parties.items()}
    return ReviewPlan(
        next((why for why, holds in excuses.items() if holds), ""),
        (incident.closed_at + WITHIN).date() if incident.closed_at else None,
        tuple(f"{party} ({owners})" if owners else party for party, owners in named.items()),
    )


def announce(tx: Connection, context: Context, case: Case, review: ReviewPlan) -> None:
    incident = case.incident
    if not review.excused:
        lines = [*review.lines(), f"Prepare the review with: {NextAction('postmortem', incident.id)}"]
        title = f"Incident {incident.id} is closed, and needs a review: {incident.title}"
        key = f"incident/{incident.id}/{case.round}/review"
        incident_messages.tell(tx, context, incident, key, title, lines, is_over=True)


def remind(context: Context) -> None:
    """Remind of an overdue review once, and of an overdue action each week."""
    with context.ledger.read() as tx:
        due = [each for each in (*_reviews(tx), *_actions(tx, context)) if not find_notice(tx, each[0])]
    if due:
        with context.ledger.write() as tx:
            for key, team, title, lines, number in due:
                queue_notice(tx, context, key, team, title, lines, link=incident_page(number))


_Reminder = tuple[str, str | None, str, list[str], int]


def _reviews(tx: Connection) -> Iterator[_Reminder]:
    approved = select(postmortem_notes.c.incident_id).where(postmortem_notes.c.kind == APPROVAL)
    closings = select(entries, incidents_table.c.owner).join(incidents_table).where(entries.c.topic == Topic.CLOSED)
    closings = closings.where(incidents_table.c.state == IncidentState.CLOSED, entries.c.incident_id.not_in(approved))
    for number, row in {row.incident_id: row for row in tx.execute(closings.order_by(entries.c.id))}.items():
        if (due := row.facts["review_due"]) and date.fromisoformat(due) < clock.now().date():
            title = f"The review of incident {number} was due by {due}"
            lines = [f"After the review meeting: {NextAction('postmortem', number, approve=Placeholder('TEAM'))}"]
            yield f"incident/{number}/review-overdue/{row.id}", row.owner, title, lines, number


def _actions(tx: Connection, context: Context) -> Iterator[_Reminder]:
    today = clock.now().date()
    for each in findings.find(tx, findings_table.c.done_at.is_(None), findings_table.c.action_due < today):
        assert each.action_due
        incident = incidents.get(tx, each.incident_id)
        # A person has no route, so the incident's team chases them.
        team = each.action_owner if each.action_owner in context.home.settings.teams else incident.owner
        key = f"finding/{each.id}/{each.action_due}/{((today - each.action_due).days - 1) // 7}"
        title = f"Action {each.id} of incident {incident.id} was due by {each.action_due}"
        finish = f"When the action is done: {NextAction('finding done', each.id)}"
        if incident.state is not IncidentState.DISMISSED:
            yield key, team, title, [f"{each.action_owner}: {each.action}", finish], incident.id
