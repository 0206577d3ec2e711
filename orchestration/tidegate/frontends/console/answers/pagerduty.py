"""PagerDuty's v3 webhooks. They say that a person has answered a page, and never that the data is good."""

import hmac
from dataclasses import replace
from http import HTTPStatus

from fastapi import APIRouter, BackgroundTasks, HTTPException, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import AwareDatetime, BaseModel, ValidationError
from sqlalchemy import ColumnElement, Connection, select

from tidegate.alerts import answers, threads
from tidegate.alerts.channels import PAGERDUTY_SUMMARY
from tidegate.alerts.messages import MessageAction, one_line, shortened
from tidegate.alerts.notices import Notice
from tidegate.alerts.records import get_alert
from tidegate.alerts.sending import send_due
from tidegate.alerts.writer import AlertWriter
from tidegate.frontends.console.identity import Denied
from tidegate.frontends.console.visits import Anyone
from tidegate.incidents.consumers.incident_messages import key_prefix
from tidegate.project.settings.settings_file import unset_variables
from tidegate.storage.context import Context
from tidegate.storage.ledger.schema.alerts import alerts, notices
from tidegate.storage.records import incidents
from tidegate.storage.records.incidents import EntryKind, Topic

router = APIRouter(include_in_schema=False)
_ACKNOWLEDGED, _RESOLVED = "incident.acknowledged", "incident.resolved"


class _Agent(BaseModel):
    type: str = ""
    id: str = ""
    summary: str | None = None


class _Data(BaseModel):
    incident_key: str | None = None
    title: str | None = None


class _Event(BaseModel):
    id: str
    event_type: str
    occurred_at: AwareDatetime
    agent: _Agent | None = None
    data: _Data = _Data()


class _Delivery(BaseModel):
    event: _Event


@router.post("/answers/pagerduty")
async def receive(visit: Anyone, afterwards: BackgroundTasks) -> Response:
    secrets = [each for each in visit.home.settings.alerts.pagerduty_secrets if each and not unset_variables(each)]
    body, signed = await visit.request.body(), visit.request.headers.get("X-PagerDuty-Signature", "")
    expected = [f"v1={hmac.new(secret.strip().encode(), body, 'sha256').hexdigest()}".encode() for secret in secrets]
    if not any(hmac.compare_digest(own, each.strip().encode()) for own in expected for each in signed.split(",")):
        raise Denied("The signature matches no secret under `alerts.pagerduty_secrets`.")
    try:
        event = _Delivery.model_validate_json(body).event
    except ValidationError:
        raise HTTPException(HTTPStatus.BAD_REQUEST, "This is no v3 webhook of PagerDuty.") from None
    # What Tidegate sends there comes back too, with an integration or a service as its agent.
    if (
        event.event_type in (_ACKNOWLEDGED, _RESOLVED)
        and event.agent
        and event.agent.type in ("user_reference", "user")
    ):
        actor = one_line(event.agent.summary or event.agent.id)
        context = replace(visit.context, actor=actor, verified="PagerDuty signature")
        await run_in_threadpool(_record, context, event)
        # PagerDuty waits for five seconds at most.
        afterwards.add_task(_tell_the_others, context)
    # Also for what is not ours: after three refusals PagerDuty turns the subscription off.
    return Response(status_code=HTTPStatus.ACCEPTED)


def _record(context: Context, event: _Event) -> None:
    is_resolved = event.event_type == _RESOLVED
    said = f"{'Resolved' if is_resolved else 'Acknowledged'} in PagerDuty."
    with context.ledger.write() as tx:
        standing = notices.c.alert_id.in_(select(alerts.c.id).where(alerts.c.resolved_at.is_(None)))
        if (page := _answered(tx, context, event, standing)) and answers.is_first(tx, "pagerduty", event.id):
            alert = get_alert(tx, page.alert_id or 0)
            # An acknowledgement would end a snooze, and with it the reminder.
            if alert.state == "open" or (is_resolved and alert.state == "acknowledged"):
                AlertWriter(tx, context).acknowledge(alert, f"{said}{' Its cause still stands.' * is_resolved}")
        for incident in () if page else incidents.still_open(tx):
            own = notices.c.key.startswith(key_prefix(incident))
            if (page := _answered(tx, context, event, own)) and answers.is_first(tx, "pagerduty", event.id):
                text = f"The message to {page.team or 'on-call'}: {said}{' The incident stays open.' * is_resolved}"
                incidents.write(tx, context, incident.id, EntryKind.DECISION, Topic.NOTE, text)


def _answered(tx: Connection, context: Context, event: _Event, among: ColumnElement[bool]) -> Notice | None:
    """Return the page that it answers, unless a newer one has gone out since. An event's key can be null."""
    key, title = event.data.incident_key, event.data.title
    pages = [each for each in threads.sent_to_pagerduty(tx, context, among) if each[1].action is MessageAction.TRIGGER]
    titled = {shortened(message.title, PAGERDUTY_SUMMARY): message.thread for _, message in pages}
    own = [notice for notice, message in pages if message.thread == (key or titled.get(title or ""))]
    return own[-1] if own and (len(own) == 1 or event.occurred_at >= own[-1].queued_at) else None


def _tell_the_others(context: Context) -> None:
    send_due(context)
    context.ledger.close()
