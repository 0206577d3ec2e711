"""The actions that the console adds to a page. Templates ask for these."""

from dataclasses import dataclass
from decimal import Decimal

from tidegate import prose
from tidegate.alerts.records import Alert
from tidegate.frontends.console.night import incident_steps, needs
from tidegate.frontends.console.night.forms import Form, Step
from tidegate.frontends.console.night.incident_steps import NextStep
from tidegate.frontends.console.night.links import Link
from tidegate.frontends.console.night.needs import Need
from tidegate.frontends.console.night.offers import Offers, step_of
from tidegate.frontends.web.facts import ListedTable
from tidegate.frontends.web.table_status import TONES
from tidegate.incidents.facts.case import Case
from tidegate.next_action import REASON, NextAction, Placeholder
from tidegate.operations.definitions.incidents import OpenIncident
from tidegate.operations.definitions.learning import Postmortem
from tidegate.project.settings.incidents import Detection, IncidentClass
from tidegate.project.settings.routes import AlertKind
from tidegate.quality.lineage.totals.kinds import figures_of
from tidegate.storage.records import restatements
from tidegate.storage.records.incidents import Incident, IncidentState

_FILL = Placeholder("")


@dataclass(frozen=True)
class PostmortemForms:
    answering: Form | None
    approvals: list[Form]


class Panels(Offers):
    @staticmethod
    def amount(number: Decimal | str | None) -> str:
        """A result that came from another process has its figures as text."""
        return "none" if number is None else prose.amount(Decimal(number))

    def needs(self) -> list[Need]:
        with self.visit.context.ledger.read() as tx:
            waiting = restatements.waiting(tx)
        return needs.needs_of(self.visit.facts, waiting, self.visit.identity.teams)

    def button(self, need: Need) -> Form | Link:
        """An acknowledgement needs no second look, so it takes one tap."""
        if need.action is None:
            return Link(need.label, need.page)
        offered = (
            self.form(step_of(need.action))
            if need.action.operation == "alert ack"
            else self.link(need.action, need.label)
        )
        return offered or Link("See it", need.page)

    def incident(self, number: int, known: Case | None) -> NextStep:
        if self.visit.sees_all_tables:
            return incident_steps.next_step(self, number, known)
        return NextStep("", choices=self.links(NextAction("incident note", number, _FILL)))

    def table(self, listed: ListedTable) -> list[Link]:
        name, cells = listed.name, listed.trust.cells
        troubled = [key for key, cell in cells.items() if TONES[cell.state] == "bad"]
        # An incident is most often about the newest rows.
        keys = troubled or [key for key, cell in cells.items() if cell.rows is not None][-1:]
        days = {"from_": keys[0], "to": keys[-1]} if keys and keys[0] else {}
        is_held = any(hold.subject == name for hold in listed.trust.holds)
        actions = [
            *(NextAction("quarantine show", batch.id) for batch in self.visit.facts.quarantined([name])[:3]),
            NextAction("resume", name, reason=REASON) if is_held else NextAction("hold", name, reason=REASON),
            NextAction("incident open", product=name, **days),
        ]
        if listed.measures.is_product and self.visit.sees_all_tables:
            blocked = [key for key, cell in cells.items() if cell.state in ("blocked", "stale")]
            with self.visit.facts.summary.only(self.context, [name]) as part:
                figures = list(figures_of(part, name))
            actions += [
                *(NextAction("explain", name, column) for column in figures[:1]),
                *(NextAction("status", name, key) for key in blocked[-1:] if key),
                NextAction("suspect", name, reason=REASON, **days),
                NextAction("rollback", name, reason=REASON),
                NextAction("withdraw", name, reason=REASON, **days),
                NextAction("backfill", name, **days),
                NextAction("run"),
            ]
        return self.links(*actions)

    def answers(self, table: str, partition: str) -> list[Link]:
        """The three answers to what a monitor found."""
        return self.described(
            NextAction("monitor once", table, partition or None, reason=REASON),
            NextAction("monitor normal", table, partition or None, reason=REASON),
            NextAction("monitor fault", table, partition or None, reason=REASON),
        )

    def described(self, *actions: NextAction) -> list[Link]:
        offered = (self.link(action, note=step_of(action).operation.summary) for action in actions)
        return [each for each in offered if each]

    def opening(self, alert: Alert) -> Step | None:
        """An incident for what an alert says."""
        if alert.table not in self.visit.facts.tables:
            return None
        failure = IncidentClass.EXPOSURE if alert.kind is AlertKind.EXPOSURE else IncidentClass.WRONG_VALUE
        if alert.kind in (AlertKind.MISSED_SERVICE_LEVEL, AlertKind.EMPTY_LOAD):
            failure = IncidentClass.MISSING_PARTITION if any(alert.partitions) else IncidentClass.STALE
        values = {"product": alert.table, "failure": failure, "title": alert.title, "detected_by": Detection.ALERT}
        if self.visit.context.project.tables[alert.table].grain:
            values |= {"first": min(alert.partitions, default=""), "last": max(alert.partitions, default="")}
        return Step(OpenIncident.operation, values, ("failure", "title", *values.keys() & {"first", "last"}))

    def postmortem(self, incident: Incident) -> PostmortemForms:
        answering = self.form(Step(Postmortem.operation, {"incident": incident.id}, ()), label="Save the answers")
        teams = self.visit.identity.teams or [incident.owner or ""]
        approvals = (
            self.form(
                Step(Postmortem.operation, {"incident": incident.id, "approve": team}, ()), label=f"Approve for {team}"
            )
            for team in teams
            if team and incident.state is not IncidentState.OPEN
        )
        return PostmortemForms(answering, [each for each in approvals if each])
