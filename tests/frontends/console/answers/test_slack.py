"""Slack's buttons, pressed as its docs describe: signed over HTTP, and in Socket Mode."""

import hmac
import itertools
import json
import queue
import threading
import time
from urllib.parse import urlencode

import pytest
from websockets.sync.server import serve

from tests.alerts.services import CHANNEL, buttons, configure
from tests.frontends.console.support import URL, client
from tidegate.alerts import signals
from tidegate.pipeline.alerting.sweep import sweep
from tidegate.project.settings.routes import AlertKind
from tidegate.project.settings.settings_file import find_project
from tidegate.storage.context import open_context

SECRET, SIGNAL = "slack-s3cr3t", signals.Signal(AlertKind.FOREIGN_CHECK, "takings", "run-1", "fresh")
_times = itertools.count(1)


def alerted(shop, web, **app):
    configure(shop, finance={"notify": {"slack": "#tills"}}, console=URL, slack=web.slack_app(**app))
    context = open_context(find_project(shop.root))
    signals.report(context, SIGNAL, "It is old.", "look")
    sweep(context)
    [message] = web.posts.values()
    return context, buttons(message)


def pressing(button, user="U1"):
    return {
        "type": "block_actions",
        "team": {"id": "T1"},
        "user": {"id": user, "username": "night-desk", "team_id": "T1"},
        "channel": {"id": CHANNEL},
        "actions": [button | {"block_id": "b", "action_ts": f"1700000000.{next(_times)}"}],
    }


def post(console, payload, secret=SECRET, age=0):
    body, now = urlencode({"payload": json.dumps(payload)}), int(time.time()) - age
    signature = hmac.new(secret.encode(), f"v0:{now}:{body}".encode(), "sha256").hexdigest()
    headers = {"X-Slack-Signature": f"v0={signature}", "X-Slack-Request-Timestamp": str(now)}
    headers["Content-Type"] = "application/x-www-form-urlencoded"
    return console.post("/answers/slack", content=body, headers=headers).status_code


def steps(shop):
    return [event["step"] for event in shop.json("alert", "show", 1)["history"]]


def test_buttons_answer_an_alert_once_and_its_message_follows(shop, web):
    context, offered = alerted(shop, web, signing_secret=SECRET, responders=["U1"])
    console, first = client(shop), next(iter(web.posts))
    assert list(offered) == ["acknowledge", "snooze-1h", "snooze-8h", "hold"]
    assert "It stops 2 tables: takings, two_day_takings." in offered["hold"]["confirm"]["text"]["text"]
    assert f"<{URL}/alert-1|" in str(web.posts[first])

    def press(payload):
        assert post(console, payload) == 200
        return web.whispers.get(timeout=30)

    held = pressing(offered["hold"])
    assert [post(console, held, "another"), post(console, held, age=400), post(console, held, age=-400)] == [401] * 3
    assert console.post("/answers/slack", data={"payload": json.dumps(held)}).status_code == 401
    assert console.post("/answers/slack", data={"payload": "{"}).status_code == 400
    assert "not under `alerts.slack.responders`" in press(pressing(offered["hold"], "U2"))
    assert "another project" in press(pressing(offered["hold"] | {"value": "1 tidegate-other"}))
    assert steps(shop) == ["raised"]

    snoozed = pressing(offered["snooze-1h"])
    assert "Alert 1 is quiet until" in press(snoozed)
    assert post(console, snoozed) == 200
    assert "Alert 1 is yours" in press(pressing(offered["acknowledge"]))
    now = web.posts[first]
    assert ("night-desk (U1) has taken" in str(now), "It is old." in str(now)) == (True, True)
    assert list(buttons(now)) == ["snooze-1h", "snooze-8h", "hold"]
    assert "takings is on hold, and with it two_day_takings" in press(held)
    assert "takings was put on hold" in str(web.posts[first])
    assert steps(shop) == ["raised", "snoozed", "acknowledged", "acknowledged"]
    log = [(each["action"], each["actor"], each["facts"]) for each in shop.json("audit", "show")]
    assert ("held", "night-desk (U1)", {"verified": "Slack signature"}) in log

    signals.report(context, signals.Signal(**vars(SIGNAL) | {"blocking": True}), "It is old.", "look")
    shop.edit("tidegate.yaml", '"slack": {', '"levels": [{"level": "page"}], "slack": {')
    sweep(context := open_context(find_project(shop.root)))
    assert [bool(buttons(each)) for each in web.posts.values()] == [False, True]
    signals.clear(context, SIGNAL)
    sweep(context)
    assert [(each["text"][:13], buttons(each)) for each in web.posts.values()][1] == ("Resolved aler", {})
    assert "has ended" in press(pressing(offered["hold"]))


@pytest.mark.parametrize("secret", ["", "${NOT_SET_ANYWHERE}"])
def test_a_secret_that_is_missing_signs_nothing(shop, web, secret):
    configure(shop, slack=web.slack_app(signing_secret=secret))
    assert post(client(shop), pressing({"action_id": "hold", "value": "1 x"}), secret) == 403


def test_in_socket_mode_no_address_is_needed(shop, web):
    _, offered = alerted(shop, web, app_token="xapp-s3cr3t")
    confirmed = queue.Queue()

    def talk(socket):
        socket.send(json.dumps({"type": "hello"}))
        socket.send(
            json.dumps({"envelope_id": "e1", "type": "interactive", "payload": pressing(offered["acknowledge"])})
        )
        confirmed.put(json.loads(socket.recv()))

    with serve(talk, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        web.socket_url = f"ws://127.0.0.1:{server.socket.getsockname()[1]}/link?ticket=1"
        with client(shop):
            assert confirmed.get(timeout=30) == {"envelope_id": "e1"}
            assert "Alert 1 is yours" in web.whispers.get(timeout=30)
    assert steps(shop) == ["raised", "acknowledged"]
