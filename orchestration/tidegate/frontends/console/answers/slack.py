"""The buttons of an alert in Slack, over HTTP or in Socket Mode."""

import re
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from http import HTTPStatus
from typing import Any

from fastapi import APIRouter, FastAPI, HTTPException, Response
from fastapi.concurrency import run_in_threadpool
from slack_bolt import Ack, App, BoltRequest
from slack_bolt.adapter.socket_mode import SocketModeHandler
from slack_bolt.authorization import AuthorizeResult
from slack_sdk import WebClient

from tidegate.alerts import answers
from tidegate.alerts.channels.slack import ACKNOWLEDGE, HOLD, SNOOZE, SNOOZES, escaped
from tidegate.alerts.messages import one_line
from tidegate.alerts.records import Alert, get_alert
from tidegate.alerts.redaction import redacted
from tidegate.alerts.sending import send_due
from tidegate.alerts.writer import AlertWriter, hold_effect, thread_of
from tidegate.errors import Refusal, TidegateError
from tidegate.frontends.console.identity import Denied
from tidegate.frontends.console.served_project import ServedProject
from tidegate.frontends.console.visits import Anyone
from tidegate.operations.definitions.containment import AcknowledgeAlert, Hold, SnoozeAlert
from tidegate.operations.execution import Call, Caller, calling
from tidegate.project.settings.routes import SlackApp
from tidegate.project.settings.settings_file import unset_variables
from tidegate.storage.context import Context

_ACTIONS = re.compile(f"^({ACKNOWLEDGE}|{HOLD}|{SNOOZE}({'|'.join(SNOOZES)}))$")
_RECONNECT_SECONDS = 30


def _is_set(secret: str) -> bool:
    return bool(secret.strip()) and not unset_variables(secret)


def _bolt(served: ServedProject, settings: SlackApp, verified: str) -> App:
    def authorized() -> AuthorizeResult:
        return AuthorizeResult(enterprise_id=None, team_id=None, bot_token=settings.token.strip())

    app = App(
        signing_secret=settings.signing_secret.strip(), authorize=authorized, client=WebClient(base_url=settings.url)
    )

    @app.action(_ACTIONS)
    def pressed(ack: Ack, action: dict[str, Any], body: dict[str, Any], client: WebClient) -> None:
        # Slack waits for three seconds at most.
        ack()
        user = body["user"]
        actor = one_line(f"{user.get('username') or 'Slack member'} ({user['id']})")
        context = replace(served.context(), actor=actor, verified=verified)
        try:
            lines = _answer(context, user["id"], action)
        except TidegateError as error:
            lines = [str(error)]
        finally:
            served.release_ledger()
        if lines:
            text = escaped("\n".join(redacted(context.home, lines)))
            client.chat_postEphemeral(channel=body["channel"]["id"], user=user["id"], text=text, parse="none")

    return app


def _answer(context: Context, user: str, action: dict[str, Any]) -> list[str]:
    """Return what to tell the one who pressed the button."""
    app = context.home.settings.alerts.slack
    if app is None or (app.responders and user not in app.responders):
        raise Denied("Nothing was done: you are not under `alerts.slack.responders` in tidegate.yaml.")
    pressed, (number, _, thread) = action["action_id"], action["value"].partition(" ")
    with context.ledger.write() as tx:
        if not answers.is_first(tx, "slack", user, pressed, action["action_ts"]):
            return []
        alert = get_alert(tx, int(number))
    if thread != thread_of(alert):
        raise Refusal("Nothing was done: another project or environment sent this alert. Give each a Slack app.")
    with calling(Caller(context.home.root, context.actor, verified=context.verified), context) as call:
        if pressed == HOLD:
            return _hold(call, alert)
        if pressed == ACKNOWLEDGE:
            return list(call.execute(AcknowledgeAlert(alert=alert.id, note="")).lines)
        snooze = SnoozeAlert(alert=alert.id, length=pressed.removeprefix(SNOOZE), reason="by its button in Slack")
        return list(call.execute(snooze).lines)


def _hold(call: Call, alert: Alert) -> list[str]:
    context = call.context
    if alert.resolved_at or not hold_effect(alert, context):
        raise Refusal(f"Nothing was put on hold: alert {alert.id} has ended, or is no longer about your table.")
    lines = list(call.execute(Hold(product=alert.table, reason=f"Alert {alert.id}, by its button in Slack")).lines)
    with context.ledger.write() as tx:
        if not (alert := get_alert(tx, alert.id)).resolved_at:
            AlertWriter(tx, context).acknowledge(alert, f"{alert.table} was put on hold.")
    return [*lines, *send_due(context)]


@asynccontextmanager
async def _socket_mode(app: FastAPI) -> AsyncIterator[None]:
    """The console starts whether or not Slack can be reached."""
    served: ServedProject = app.state.served
    settings, ended = served.home.settings.alerts.slack, threading.Event()

    def listen(settings: SlackApp) -> None:
        handler = SocketModeHandler(_bolt(served, settings, "Slack Socket Mode"), settings.app_token.strip())
        while not ended.is_set():
            try:
                handler.client.connect()
                # From here on, the client reconnects by itself.
                ended.wait()
            except Exception as error:
                app.state.log.error(
                    "Slack's buttons do not work (%s). Check alerts.slack.app_token.", type(error).__name__
                )
                ended.wait(_RECONNECT_SECONDS)
        handler.client.close()

    if settings and _is_set(settings.app_token):
        threading.Thread(target=listen, args=(settings,), daemon=True).start()
    yield
    ended.set()


router = APIRouter(include_in_schema=False, lifespan=_socket_mode)


@router.post("/answers/slack")
async def receive(visit: Anyone) -> Response:
    settings = visit.home.settings.alerts.slack
    if settings is None or not _is_set(settings.signing_secret):
        raise Denied("The signature cannot be checked without `alerts.slack.signing_secret`.")
    try:
        request = BoltRequest(body=(await visit.request.body()).decode(), headers=dict(visit.request.headers))
    except (ValueError, TypeError, AttributeError):
        raise HTTPException(HTTPStatus.BAD_REQUEST, "This is no request of Slack's.") from None
    answer = await run_in_threadpool(_bolt(visit.served, settings, "Slack signature").dispatch, request)
    return Response(answer.body, answer.status)
