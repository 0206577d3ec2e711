"""The findings that an incident's own record suggests. People accept them, or not."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from tidegate import prose
from tidegate.alerts.notices import find_notice
from tidegate.alerts.records import Alert, AlertStep, find_alerts
from tidegate.incidents.facts.case import Case
from tidegate.incidents.facts.origins import FaultOrigins, origins
from tidegate.incidents.facts.times import EarlySign, signals
from tidegate.project.contracts.rules import Severity
from tidegate.project.settings.incidents import Control, FailureMode
from tidegate.project.settings.routes import AlertLevel
from tidegate.storage.context import Context
from tidegate.storage.ledger.schema.alerts import alerts
from tidegate.storage.ledger.types import Caveat
from tidegate.storage.records.incidents import Topic


@dataclass(frozen=True)
class ProposedFinding:
    key: str
    control: Control
    failure_mode: FailureMode
    text: str


def proposals(tx: Connection, context: Context, case: Case) -> list[ProposedFinding]:
    if case.was_caught:
        return [upstream_gap(context, case)]
    began = origins(tx, context, case)
    seen = signals_from(tx, context, case, began)
    about_rules = [*_unseen(context, case, began, seen), *_let_through(case, seen)]
    return [*about_rules, *_unheard(tx, case, seen), *_untold(tx, case)]


def upstream_gap(context: Context, case: Case) -> ProposedFinding:
    """The gate did its work, so all that is left to say is that nothing before it did."""
    subject = case.incident.subject
    if subject in context.project.feeds:
        control, text = Control.SOURCE_CONTRACT, f"Nothing at the producer held {subject} to its contract."
    else:
        control, text = Control.LOAD_CHECK, f"Nothing before the gate caught the fault in {subject}."
    return ProposedFinding("upstream-gap", control, FailureMode.MISSING, text)


def signals_from(tx: Connection, context: Context, case: Case, began: FaultOrigins) -> list[EarlySign]:
    """Return its signals, with those of the batches in which it turned out to have begun."""
    return signals(tx, context, replace(case, bad_batches=[*case.bad_batches, *began.batches]))


def related_alerts(tx: Connection, case: Case, seen: list[EarlySign]) -> list[Alert]:
    """Return the alerts that the incident's signals raised."""
    return [
        alert
        for alert in find_alerts(tx, alerts.c.table.in_({signal.table for signal in seen}))
        if any(
            signal.table == alert.table
            and alert.since <= signal.at <= (alert.resolved_at or case.state.now)
            and (not signal.severity or any(signal.rule in event.rules for event in alert.history))
            for signal in seen
        )
    ]


def _unseen(context: Context, case: Case, began: FaultOrigins, seen: list[EarlySign]) -> Iterator[ProposedFinding]:
    if case.incident.failure.is_absence:
        if not seen:
            text = f"No deadline or freshness target noticed that {case.incident.subject} was behind."
            yield ProposedFinding("no-service-level", Control.LOAD_CHECK, FailureMode.MISSING, text)
        return
    heard = {signal.table for signal in seen}
    # Where a rule of the product that was called bad did fail, the gap is in what came of that.
    called_bad = heard & {version.product for version in case.bad_versions}
    behind = {name for each in called_bad for name in context.project.ancestors(each)}
    heard |= behind - {batch.feed for batch in case.bad_batches} - {version.product for version in case.bad_versions}
    for name in (name for name in began.tables if name not in heard):
        control = Control.SOURCE_CONTRACT if name in context.project.feeds else Control.LOAD_CHECK
        where = "began" if name in began.known else "may have begun"
        text = f"The fault {where} in {name}, and none of its rules failed."
        yield ProposedFinding(f"no-rule-{name}", control, FailureMode.MISSING, text)


def _let_through(case: Case, seen: list[EarlySign]) -> Iterator[ProposedFinding]:
    warned = dict.fromkeys((s.table, s.rule) for s in seen if s.severity == Severity.WARNING and case.reach.published)
    for table, rule in warned:
        text = f"{rule} failed on {table}, and only warned, so the gate let the rows through."
        yield ProposedFinding(f"only-warned-{table}-{rule}", Control.PUBLISH_GATE, FailureMode.DID_NOT_FIRE, text)
    waived = {batch.feed for batch in case.bad_batches if batch.caveat is Caveat.WAIVER}
    for table in sorted(waived | {each.product for each in case.bad_versions if each.caveat is Caveat.WAIVER}):
        text = f"{table} broke a blocking rule, and was let through by hand."
        yield ProposedFinding(f"waived-{table}", Control.PUBLISH_GATE, FailureMode.DID_NOT_FIRE, text)


def _unheard(tx: Connection, case: Case, seen: list[EarlySign]) -> Iterator[ProposedFinding]:
    declared = case.incident.opened_at
    for alert in related_alerts(tx, case, seen):
        answer = alert.first_answer
        # Whoever declares an incident on an alert has heard it.
        if (answer and answer.at <= declared) or case.incident.detected_by != "consumer" or alert.raised_at > declared:
            continue
        if alert.history[0].level is AlertLevel.SHOW:
            how = "was only shown, and sent to nobody"
        elif alert.notices and alert.notices[0].unrouted:
            how = "had no route to an owner"
        else:
            escalated = any(event.at <= declared for event in alert.steps(AlertStep.ESCALATED))
            how = f"went to {alert.owner or 'the default team'}{'' if escalated else ', and was never escalated'}"
        waited = prose.hours(declared - alert.raised_at)
        text = f"Alert {alert.id}, on {alert.table}, {how}. Nobody had acknowledged it after {waited}."
        yield ProposedFinding(f"alert-{alert.id}", Control.ALERT_ROUTING, FailureMode.NOT_ROUTED, text)


def _untold(tx: Connection, case: Case) -> Iterator[ProposedFinding]:
    sent = {entry.about: find_notice(tx, entry.facts["key"]) for entry in case.entries(Topic.NOTICE)}
    for reader in case.reach.readers:
        if was_missed(case, reader.name):
            text = f"{reader.name} was not registered as a consumer, so lineage missed it."
            yield ProposedFinding(f"missed-{reader.name}", Control.CONSUMER_NOTICE, FailureMode.MISSING, text)
        if not reader.owner or ((notice := sent.get(reader.name)) and notice.unrouted):
            text = f"Notices for {reader.name} had no way to its owner."
            yield ProposedFinding(f"unrouted-{reader.name}", Control.CONSUMER_NOTICE, FailureMode.NOT_ROUTED, text)


def was_missed(case: Case, reader: str) -> bool:
    """A reader that was added before the incident began is one that lineage knew."""
    entry = case.latest(Topic.READER).get(reader)
    declared = case.entries(Topic.SEVERITY)[:1]
    return bool(entry and entry.facts["missed_by_lineage"] and declared and entry.id > declared[0].id)
