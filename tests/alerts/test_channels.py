"""Each sender, against a server that gives the documented answers."""

from dataclasses import replace

import pytest

from tests.alerts.services import HANG_UP
from tidegate.alerts import channels
from tidegate.alerts.channels import SendError
from tidegate.alerts.messages import Message, MessageAction
from tidegate.project.settings.routes import AlertSettings, Route

MARKUP = "<!channel> @everyone *bold* <https://example.com|link> & =?utf-8?q?a=0Ab?="
MESSAGE = Message(
    "id-1", "thread-1", MessageAction.TRIGGER, True, "tills", f"Alert 1: {MARKUP}", [MARKUP, "Next: look"]
)


def send(route, message=MESSAGE, **settings):
    channels.send(Route.model_validate(route), message, AlertSettings(**settings))


def failure(route, **settings):
    with pytest.raises(SendError) as caught:
        send(route, **settings)
    assert "s3cr3t" not in str(caught.value)
    return caught.value


def test_slack_gets_plain_text_within_its_limits(web):
    send(web.route("slack"))
    send(web.route("slack"), replace(MESSAGE, lines=["&" * 4000] * 80 + ["Next: look"]))
    short, long = web.got["slack"]
    assert {block["text"]["type"] for block in short["blocks"]} == {"plain_text"}
    assert short["text"].startswith("Alert 1: &lt;!channel&gt;")
    assert ("<" in str(short), short["mrkdwn"]) == (False, False)
    assert (len(long["blocks"]), long["blocks"][-1]["text"]["text"].endswith("Next: look")) == (50, True)


def test_pagerduty_is_triggered_acknowledged_and_resolved_under_one_key(web):
    for action in MessageAction:
        send(web.route("pagerduty"), replace(MESSAGE, action=action, title="long " * 300))
    events = web.got["pagerduty"]
    assert [(each["event_action"], each["dedup_key"]) for each in events] == [
        (each, "thread-1") for each in MessageAction
    ]
    assert events[0]["payload"]["severity"] == "critical"
    assert failure(web.route("pagerduty") | {"pagerduty": "another-key"}).final


@pytest.mark.parametrize("name", ["slack", "pagerduty", "hook"])
def test_which_errors_are_final(web, name):
    for status, final in {400: 1, 403: 1, 404: 1, 410: 1, 302: 1, 408: 0, 429: 0, 500: 0, 503: 0, HANG_UP: 0}.items():
        web.fail(name, status, Location=web.url("elsewhere"))
        assert failure(web.route(name)).final == final, status
    assert not web.got


def test_a_short_retry_after_is_sat_out_and_a_long_one_is_passed_on(web):
    web.fail("slack", 429, Retry_After=1)
    send(web.route("slack"))
    web.fail("slack", 429, Retry_After=120)
    error = failure(web.route("slack"))
    assert (len(web.got["slack"]), error.retry_after, error.passing) == (1, 120, True)


def test_a_webhook_gets_json_its_headers_and_an_idempotency_key(web, monkeypatch):
    route = web.route("hook") | {"headers": {"Authorization": "Bearer ${HOOK_TOKEN}"}}
    assert "HOOK_TOKEN is not set" in str(failure(route))
    monkeypatch.setenv("HOOK_TOKEN", "letmein")
    send(route)
    [headers], [body] = web.attempts["hook"], web.got["hook"]
    assert (headers["Authorization"], headers["Idempotency-Key"]) == ("Bearer letmein", "id-1")
    assert (body["action"], body["page"], body["lines"]) == ("trigger", True, MESSAGE.lines)


def test_mail_is_plain_text_and_only_a_5xx_is_final(mail):
    route = {"email": "tills@example.com"}
    send(route, smtp=mail.settings)
    [message] = mail.got
    assert (message["To"], message.get_content_type()) == ("tills@example.com", "text/plain")
    assert (MARKUP in message.get_content(), "\n" in message["Subject"]) == (True, False)
    mail.refusals += ["451 try later", "550 no such user"]
    assert [failure(route, smtp=mail.settings).final for _ in range(2)] == [False, True]
    assert "STARTTLS" in str(failure(route, smtp=mail.settings | {"security": "starttls"}))
    assert len(mail.got) == 1


def test_apprise_mentions_nobody(web):
    send(web.route("apprise"))
    [body] = web.got["apprise"]
    assert "Next: look" in body["message"]
    assert not any(mention in body["title"] + body["message"] for mention in ("<!channel>", "@everyone"))
    web.fail("apprise", 500)
    assert not failure(web.route("apprise")).final
    assert failure({"apprise": "no URL, s3cr3t"}).final
