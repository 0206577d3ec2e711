"""All that the ledger knows for one postmortem, read once."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from tidegate.alerts.records import Alert
from tidegate.incidents.consumers.copy_exposure import CopyExposure, copy_exposures
from tidegate.incidents.facts import figures
from tidegate.incidents.facts.case import Case, read_case
from tidegate.incidents.facts.figures import FigureError
from tidegate.incidents.facts.origins import FaultOrigins, origins
from tidegate.incidents.facts.times import EarlySign, with_times
from tidegate.incidents.postmortem import notes
from tidegate.incidents.postmortem.document import Question
from tidegate.incidents.review import proposals
from tidegate.incidents.review.findings import still_proposed
from tidegate.pipeline.service_levels.budgets import Budget, budget_of
from tidegate.pipeline.service_levels.misses import read_history
from tidegate.quality.classification.classes import Classes, classes_of
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.types import Event
from tidegate.storage.records import findings, journal, restatements
from tidegate.storage.records.findings import ControlFinding
from tidegate.storage.records.incidents import Incident, IncidentState, Topic
from tidegate.storage.records.restatements import Restatement
from tidegate.storage.records.state import LedgerState


@dataclass(frozen=True)
class PostmortemFacts:
    context: Context
    case: Case
    signals: list[EarlySign]
    alerts: list[Alert]
    # But for those of classified columns.
    offsets: list[FigureError]
    # The classified columns whose sums moved, each with its product.
    withheld: list[tuple[str, str]]
    origins: FaultOrigins
    exposures: list[CopyExposure]
    restatements: list[Restatement]
    # What was done to its tables by commands that know nothing of incidents.
    stops: list[Event]
    budgets: list[Budget]
    findings: list[ControlFinding]
    proposed: list[proposals.ProposedFinding]
    answers: dict[str, notes.Note]

    @property
    def incident(self) -> Incident:
        return self.case.incident

    @property
    def is_dismissed(self) -> bool:
        return self.incident.state is IncidentState.DISMISSED

    @property
    def correcting_release(self) -> int:
        """The one that is on record, since later releases of the same partitions did not correct it."""
        since = [each for each in self.case.entries(Topic.MEASURED, Topic.CLOSED) if each.id > self.case.round]
        closed = self.incident.state is IncidentState.CLOSED
        return int(since[-1].facts["release"]) if closed and since else self.case.correction.release

    def when(self, moment: datetime | None, otherwise: str = "not yet") -> str:
        return self.context.project.calendar.shown(moment) if moment else otherwise

    def ask(self, key: str) -> Question:
        return Question(key, notes.QUESTIONS[key], self.answers[key].text if key in self.answers else "")

    def unit_of(self, offset: FigureError) -> str:
        return self.incident.unit if offset.column == self.incident.figure else ""


def read_postmortem_facts(
    context: Context, number: int, state: LedgerState | None = None, known: Classes | None = None
) -> PostmortemFacts:
    """The `state` and the `known` classes are for a caller that has just read them."""
    case, classes = with_times(context, read_case(context, number, state)), (known or classes_of(context)).tables
    hidden = {(table, name) for table, own in classes.items() for name, each in own.items() if each.level.is_classified}
    measured, exposures = figures.recorded(context, case), copy_exposures(context, case)
    offsets = [each for each in measured if (each.product, each.column) not in hidden]
    withheld = sorted(hidden.intersection((each.product, each.column) for each in measured if each.error))
    tables = [context.project.tables[name] for name in case.incident.tables if name in context.project.products]
    with context.ledger.read() as tx:
        began = origins(tx, context, case)
        seen = proposals.signals_from(tx, context, case, began)
        # The window ends with the incident, so that later days do not rewrite the document.
        ends = dict(sorted(case.reach.partition_ids))
        budgets = [
            budget_of(table, read_history(tx, context, table.name), ends.get(table.name, case.incident.last))
            for table in tables
            if table.service.quality
        ]
        return PostmortemFacts(
            context,
            case,
            seen,
            proposals.related_alerts(tx, case, seen),
            offsets,
            withheld,
            began,
            exposures,
            restatements.of_incident(tx, number),
            _stops(tx, case),
            budgets,
            findings.of_incident(tx, number),
            still_proposed(tx, context, case),
            notes.read_notes(tx, number, notes.ANSWER),
        )


def _stops(tx: Connection, case: Case) -> list[Event]:
    incident, events = case.incident, schema.events.c
    during = events.at.between(incident.published_at or incident.detected_at, incident.closed_at or case.state.now)
    subjects = [*incident.tables, *(reader.name for reader in case.reach.readers)]
    return journal.events(tx, during, events.subject.in_(subjects), events.kind.in_(("held", "resumed", "found bad")))
