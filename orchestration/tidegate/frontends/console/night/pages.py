"""The first page, and those of an alert and of a batch."""

from http import HTTPStatus

from fastapi import APIRouter, HTTPException
from fastapi.responses import HTMLResponse

from tidegate.alerts.records import find_alerts
from tidegate.alerts.writer import words_of
from tidegate.frontends.console.night import links
from tidegate.frontends.console.night.offers import step_of
from tidegate.frontends.console.night.panels import Panels
from tidegate.frontends.console.visits import Reader
from tidegate.frontends.web.table_page import monitor_findings
from tidegate.next_action import REASON, NextAction, recording
from tidegate.operations.definitions.containment import ShowBatch
from tidegate.operations.runs import wording
from tidegate.pipeline.intake.quarantine import correction
from tidegate.project.contracts.rules import FINDING_PREFIX
from tidegate.storage.ledger.schema.alerts import alerts
from tidegate.storage.ledger.types import BatchState, Outcome
from tidegate.storage.records import batches

router = APIRouter(include_in_schema=False)


@router.get("/")
def now(visit: Reader) -> HTMLResponse:
    return visit.page("console/now.html", needs=Panels(visit).needs())


@router.get("/alert-{number:int}")
def alert_page(visit: Reader, number: int) -> HTMLResponse:
    context, facts, panels = visit.context, visit.facts, Panels(visit)
    with context.ledger.read() as tx:
        alert = next(iter(find_alerts(tx, alerts.c.id == min(number, 2**31 - 1))), None)
    # One answer for an alert that the role may not see and one that does not exist.
    if alert is None or (facts.redaction.tables and facts.tables.keys().isdisjoint([alert.table, *alert.tables])):
        raise HTTPException(HTTPStatus.NOT_FOUND)
    words = words_of(alert, context) if visit.sees_all_tables else {"lines": []}
    stored = words.get("next_command", "")
    remedy = links.read_command(stored)
    is_unusual = visit.sees_all_tables and any(rule.startswith(FINDING_PREFIX) for rule in alert.rules)
    findings = (
        monitor_findings(context, facts, alert.table, alert.partitions) if is_unusual and not alert.resolved_at else []
    )
    values = {
        "alert": facts.redaction.alert(alert),
        "said": panels.said(words["lines"], {stored: remedy} if remedy else {}),
        "incidents": facts.open_incidents([alert.table]),
        "findings": findings,
    }
    if alert.resolved_at:
        return visit.page("console/alert.html", **values, taking=None, opening=None, others=[])
    taking = [] if alert.state == "acknowledged" else [step_of(NextAction("alert ack", number))]
    opening, held = panels.opening(alert), facts.tables.get(alert.table)
    others = [NextAction("alert snooze", number, for_="1h", reason=REASON)] if alert.told_at else []
    if held and not held.trust.held:
        others.append(NextAction("hold", alert.table, reason=f"alert {number}"))
    label = "Acknowledge and open an incident" if taking else ""
    return visit.page(
        "console/alert.html",
        **values,
        taking=panels.form(*taking),
        opening=opening and panels.form(*taking, opening, label=label),
        others=panels.links(*others),
    )


@router.get("/batch-{number:int}")
def batch_page(visit: Reader, number: int) -> HTMLResponse:
    context, panels = visit.context, Panels(visit)
    with recording() as actions:
        shown = visit.look_up(ShowBatch(batch=number))
    with context.ledger.read() as tx:
        batch = batches.get(tx, number)
    broken = [each for each in shown.value["results"] if each["outcome"] is not Outcome.PASSED]
    is_unusual = any(each["rule"].startswith(FINDING_PREFIX) for each in broken)
    findings = monitor_findings(context, visit.facts, batch.feed, [batch.partition]) if is_unusual else []
    said, answers = [], []
    if batch.state is BatchState.QUARANTINED and batch.is_early:
        said = list(shown.lines)[-1:]
    elif batch.state is BatchState.QUARANTINED:
        said = [f"{correction(context, batch.feed, batch.name)}, and the next run checks it. Or decide about this one:"]
        if not batch.found_bad and wording.is_only_unusual(wording.batch_results(context, batch)):
            answers = panels.answers(batch.feed, batch.partition)
        else:
            answers = panels.described(
                NextAction("quarantine release", number, reason=REASON),
                NextAction("quarantine reject", number, reason=REASON),
            )
            if not batch.found_bad and any(each["failed_rows"] for each in broken):
                without = NextAction("quarantine release", number, without_failing_rows=True, reason=REASON)
                answers[1:1] = filter(None, [panels.link(without, "Accept it without the failing rows")])
    elif batch.state is BatchState.ACCEPTED:
        answers = panels.answers(batch.feed, batch.partition) if findings else []
        answers += panels.described(NextAction("quarantine add", number, reason=REASON))
    values = {"batch": shown.value, "broken": broken, "findings": findings, "answers": answers}
    return visit.page("console/batch.html", **values, said=panels.said(said, actions))
