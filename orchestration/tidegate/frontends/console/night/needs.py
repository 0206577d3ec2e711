"""What needs a person now, worst first, each with its one next action. Pure, and it decides no status."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto

from tidegate import prose
from tidegate.alerts.records import Alert
from tidegate.frontends.web.facts import SiteFacts
from tidegate.frontends.web.formats import address
from tidegate.frontends.web.table_status import TableHeading
from tidegate.next_action import REASON, NextAction
from tidegate.operations.runs.restatement_wording import publish_action
from tidegate.operations.runs.wording import spans
from tidegate.pipeline.status.values import CopyState
from tidegate.project.settings.routes import AlertKind, AlertLevel
from tidegate.quality.classification.patterns import scrubbed
from tidegate.storage.records.incidents import Incident, IncidentState
from tidegate.storage.records.restatements import Restatement


class Urgency(IntEnum):
    SEV1 = auto()
    PAGED = auto()
    SEV2 = auto()
    SEV3 = auto()
    SEV4 = auto()
    # Readers have something that is wrong, and no incident is open for it.
    IN_DOUBT = auto()
    UNANSWERED = auto()
    STOPPED = auto()
    LATE = auto()
    WAITING = auto()


@dataclass(frozen=True)
class Need:
    urgency: Urgency
    # In a word or two, such as "SEV2" or "quarantined".
    state: str
    title: str
    detail: str
    owner: str | None
    # The page that says more.
    page: str
    action: NextAction | None = None
    # Default: the action's own. Without an action, the button leads to the page.
    label: str = ""

    @property
    def tone(self) -> str:
        return {Urgency.LATE: "late", Urgency.WAITING: "wait"}.get(self.urgency, "bad")


def needs_of(facts: SiteFacts, waiting: Sequence[Restatement], teams: Collection[str]) -> list[Need]:
    """One cause is listed once: what only follows from it, or says the same, is left out."""
    still_open = [each for each in facts.incidents if each.state is IncidentState.OPEN]
    declared = [each for each in still_open if not each.automatic or each.published_at]
    in_hand = {name for each in declared for name in each.tables}
    told = [each for each in facts.alerts if each.level is not AlertLevel.SHOW]
    alerts = [each for each in told if each.state == "open" or each.table not in in_hand]
    stopped = {each.table for each in alerts if each.kind is AlertKind.QUARANTINE}
    quarantines = {name: need for name in facts.tables if name not in stopped and (need := _quarantine(facts, name))}
    blocked = {*quarantines, *(name for each in alerts if each.blocking for name in each.tables)}
    late = {name for each in alerts if each.kind is AlertKind.MISSED_SERVICE_LEVEL for name in each.tables}
    incidents = [each for each in still_open if each in declared or each.subject not in blocked]
    restated = [each for each in waiting if each.product in facts.tables]
    found = [
        *(_incident(facts, each, restated) for each in incidents),
        *map(_alert, alerts),
        *quarantines.values(),
        *(_restatement(facts, each) for each in restated if each.incident not in {one.id for one in incidents}),
        *_holds(facts, in_hand),
        *_copies(facts),
        *_tables(facts, {*blocked, *late}),
    ]
    return sorted(found, key=lambda need: (need.urgency, need.owner not in teams))


def _incident(facts: SiteFacts, incident: Incident, waiting: Sequence[Restatement]) -> Need:
    # A hold returns at once, so the incident's record may not have it yet.
    is_held = all(facts.tables[name].trust.held for name in incident.tables if name in facts.tables)
    if incident.corrected_at:
        detail, label = "The data is corrected.", "See what is left"
    elif any(each.incident == incident.id for each in waiting):
        detail, label = "A restatement is waiting.", "Read the difference"
    elif incident.contained_at or is_held or incident.failure.is_absence:
        detail, label = "The data is not corrected yet.", "Take the next step"
    else:
        detail, label = "The spread is not stopped.", "Contain it"
    where = prose.subject(incident.subject, prose.span(incident.first, incident.last))
    detail = f"Incident {incident.id}{where and ', in '}{where}. {detail}"
    page = address("incident", incident.id) if incident.subject else "incidents.html"
    level = f"SEV{incident.severity}"
    return Need(Urgency[level], level, incident.title, detail, incident.owner, page, None, label)


def _alert(alert: Alert) -> Need:
    page = f"alert-{alert.id}"
    if alert.state == "open":
        paged, detail = alert.level is AlertLevel.PAGE, f"Nobody has answered alert {alert.id}."
        urgency, state = (Urgency.PAGED, "paged") if paged else (Urgency.UNANSWERED, "alert")
        return Need(urgency, state, alert.title, detail, alert.owner, page, NextAction("alert ack", alert.id))
    is_snoozed = alert.state == "snoozed"
    detail = f"Alert {alert.id} is snoozed." if is_snoozed else f"{alert.acknowledged_by} has taken alert {alert.id}."
    urgency = Urgency.WAITING if is_snoozed else Urgency.STOPPED if alert.blocking else Urgency.LATE
    rows = NextAction("quarantine show", alert.batch_ids[-1]) if alert.batch_ids and alert.blocking else None
    return Need(urgency, alert.state, alert.title, detail, alert.owner, page, rows, "" if rows else "See the alert")


def _quarantine(facts: SiteFacts, feed: str) -> Need | None:
    if not (held := facts.quarantined([feed])):
        return None
    title = f"{prose.subject(feed, spans(each.partition for each in held))} is quarantined"
    detail, rows = f"{prose.count(len(held), 'batch', 'batches')} to answer.", NextAction("quarantine show", held[0].id)
    return Need(Urgency.STOPPED, "quarantined", title, detail, facts.tables[feed].owner, address("table", feed), rows)


def _restatement(facts: SiteFacts, restatement: Restatement) -> Need:
    name, action = restatement.product, publish_action(restatement)
    title = f"A restatement of {prose.subject(name, prose.span(restatement.first, restatement.last))} is waiting"
    detail, owner = "It is built and audited. Readers do not have it yet.", facts.tables[name].owner
    return Need(Urgency.STOPPED, "waiting", title, detail, owner, address("table", name), action, "Read the difference")


def _holds(facts: SiteFacts, in_hand: Collection[str]) -> Iterator[Need]:
    latest = {hold.subject: hold for hold in facts.holds_on(facts.tables) if hold.subject in facts.tables}
    for name, hold in latest.items():
        if name not in in_hand:
            detail, lift = (
                prose.ended(f"{hold.actor}{hold.reason and ': '}{scrubbed(hold.reason)}"),
                NextAction("resume", name, reason=REASON),
            )
            yield Need(
                Urgency.WAITING,
                "on hold",
                f"{name} is on hold",
                detail,
                facts.tables[name].owner,
                address("table", name),
                lift,
            )


def _copies(facts: SiteFacts) -> Iterator[Need]:
    owned = [(each.copy.name, each.copy.owner, each.status) for each in facts.consumers.values()]
    for name, owner, copy in [("The warehouse", None, facts.warehouse), *owned]:
        if copy and copy.needs_attention:
            urgency = {CopyState.HELD: Urgency.WAITING, CopyState.BEHIND: Urgency.LATE}.get(
                copy.state, Urgency.IN_DOUBT
            )
            yield Need(urgency, copy.state, f"{name} {copy.reason}", "", owner, "operations.html", copy.next_action)


def _tables(facts: SiteFacts, stopped: Collection[str]) -> Iterator[Need]:
    """Those in trouble for which nothing else is listed."""

    def is_in_doubt(trust: TableHeading) -> bool:
        return trust.state in ("suspect", "withdrawn")

    for name, listed in reversed(facts.tables.items()):
        trust = listed.trust
        if trust.incidents or trust.tone not in ("bad", "late"):
            continue
        above = [facts.tables[source].trust for source in listed.sources if source in facts.tables]
        if is_in_doubt(trust):
            urgency, follows = Urgency.IN_DOUBT, any(map(is_in_doubt, above))
        else:
            urgency, follows = (
                Urgency.LATE,
                name in stopped or trust.held or any(t.tone in ("bad", "late") for t in above),
            )
        if not follows:
            state = trust.state if trust.state in ("suspect", "withdrawn", "stale") else "late"
            detail, page = scrubbed(" ".join(trust.remarks[:1])), address("table", name)
            yield Need(urgency, state, f"{name}: {trust.sentence}", detail, listed.owner, page, None, "See the table")
