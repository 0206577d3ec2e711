"""Each sender, against a server that gives the documented answers."""

import smtplib
import ssl
import time
from base64 import b64encode
from dataclasses import replace
from email.utils import formatdate

import pytest
import trustme
from aiosmtpd.smtp import AuthResult

from tests.alerts.services import CHANNEL, HANG_UP, buttons, receiving_mail
from tidegate.alerts import channels
from tidegate.alerts.channels import SendError, transport
from tidegate.alerts.channels import mail as mailing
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


def test_every_channel_carries_the_link(web, mail, capsys):
    link = "https://tidegate.example.com/alert-1"
    linked = replace(MESSAGE, link=link, lines=["&" * 4000] * 60)
    for name in ("slack", "pagerduty", "hook", "apprise"):
        send(web.route(name), linked)
    send({"email": "tills@example.com"}, linked, smtp=mail.settings)
    send("console", linked)
    assert web.got["slack"][0]["blocks"][-1]["text"] == {"type": "mrkdwn", "text": f"<{link}|Open it in Tidegate>"}
    assert web.got["pagerduty"][0]["links"][0]["href"] == web.got["hook"][0]["link"] == link
    texts = (web.got["apprise"][-1]["message"], mail.got[0].get_content(), capsys.readouterr().err)
    assert [text.split()[-1] for text in texts] == [link] * 3


def test_a_slack_app_refuses_with_200_and_a_deleted_message_is_posted_again(web):
    assert "alerts.slack is not set" in str(failure({"slack": "#tills"}))
    for route, app, says in (("#tills", {"token": "s3cr3t"}, "invalid_auth"), ("#other", {}, "invite the app")):
        error = failure({"slack": route}, slack=web.slack_app(**app))
        assert (error.final, says in str(error)) == (True, True)
    answer = replace(MESSAGE, action=MessageAction.ACKNOWLEDGE, replaces=f"{CHANNEL} 1.0", facts={"id": 1})
    send({"slack": CHANNEL}, answer, slack=web.slack_app())
    [posted] = web.posts.values()
    # Nothing could take a press of one.
    assert buttons(posted) == {}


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


@pytest.mark.parametrize(
    ("written", "seconds"),
    [
        (lambda moment: formatdate(moment + 600, usegmt=True), 600),
        (lambda moment: time.strftime("%A, %d-%b-%y %H:%M:%S GMT", time.gmtime(moment + 600)), 600),
        (lambda moment: time.asctime(time.gmtime(moment + 600)), 600),
        (lambda moment: formatdate(moment - 600, usegmt=True), 0),
        (lambda moment: formatdate(moment + 10**6, usegmt=True), 3600),
        (lambda moment: "soon", 0),
    ],
)
def test_retry_after_can_be_a_date_in_each_form_of_http(web, written, seconds):
    web.fail("hook", 503, Retry_After=written(time.time()))
    assert failure(web.route("hook")).retry_after == pytest.approx(seconds, abs=60)


@pytest.mark.parametrize(("written", "meant"), [("me:t%40k%2Fen", "me:t@k/en"), ("me:€", "me:€"), ("key", "key:")])
def test_a_login_in_a_url_becomes_a_header(web, written, meant):
    send({"webhook": web.url("hook").replace("//", f"//{written}@")})
    assert web.attempts["hook"][0]["Authorization"] == f"Basic {b64encode(meant.encode()).decode()}"


@pytest.mark.parametrize(("name", "final"), [("slack", True), ("hook", False), ("pagerduty", False)])
def test_an_unconfirmed_message_is_repeated_only_where_a_repeat_can_be_told(web, monkeypatch, name, final):
    monkeypatch.setattr(transport, "ANSWER_SECONDS", 0.1)
    web.meanwhile = lambda _: time.sleep(2)
    assert failure(web.route(name)).final is final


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


def test_a_mail_that_the_server_has_is_not_sent_again(mail, monkeypatch):
    route = {"email": "tills@example.com"}
    monkeypatch.setattr(mailing, "CONNECT_SECONDS", 0.5)
    mail.pause, mail.farewell = 1, "421 closing"
    send(route, smtp=mail.settings)
    monkeypatch.setattr(mailing, "_PATIENCE_SECONDS", 2)
    mail.pause = 30
    error = failure(route, smtp=mail.settings)
    assert (len(mail.got), error.final, "did not confirm it" in str(error)) == (2, True, True)


@pytest.mark.filterwarnings("ignore:Requiring AUTH")
@pytest.mark.parametrize(
    ("security", "password", "lacking"),
    [("starttls", "plain", []), ("tls", "plain", []), ("starttls", "pä§§wörd€", []), ("tls", "пароль", ["PLAIN"])],
)
def test_mail_over_tls_with_a_login(tmp_path, monkeypatch, security, password, lacking):
    def check(server, session, envelope, mechanism, given):
        return AuthResult(success=(given.login, given.password) == (b"desk", password.encode()), handled=False)

    authority, own, route = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), {"email": "tills@example.com"}
    authority.issue_cert("127.0.0.1").configure_cert(own)
    # aiosmtpd counts only STARTTLS as TLS.
    options = {"ssl_context": own, "auth_require_tls": False} if security == "tls" else {"tls_context": own}
    with receiving_mail(authenticator=check, auth_required=True, auth_exclude_mechanism=lacking, **options) as mail:
        smtp = mail.settings | {"security": security, "user": "desk", "password": password}
        assert "certificate is not trusted" in str(failure(route, smtp=smtp))
        authority.cert_pem.write_to_path(tmp_path / "authority.pem")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
        wrong = failure(route, smtp=smtp | {"password": f"{password}s3cr3t"})
        assert (wrong.final, "535 to the login" in str(wrong), mail.got) == (True, True, [])
        send(route, smtp=smtp)
        assert len(mail.got) == 1


@pytest.mark.parametrize(("security", "port"), [("tls", 465), ("starttls", 587), ("none", 587)])
def test_the_mail_port_follows_the_security(monkeypatch, security, port):
    asked = []
    monkeypatch.setattr(smtplib.SMTP, "connect", lambda _, host, port: asked.append(port) or (421, b"closed"))
    failure({"email": "tills@example.com"}, smtp={"host": "127.0.0.1", "sender": "a@example.com", "security": security})
    assert asked == [port]


def test_apprise_splits_what_is_too_long_for_the_service(web):
    lines = [f"line {number} {'x' * 500}" for number in range(100)]
    send(web.route("apprise"), replace(MESSAGE, lines=lines))
    parts = [body["message"] for body in web.got["apprise"]]
    assert (len(parts), max(map(len, parts)) <= 32768, "line 99" in parts[-1]) == (2, True, True)


def test_apprise_mentions_nobody(web):
    send(web.route("apprise"))
    [body] = web.got["apprise"]
    assert "Next: look" in body["message"]
    assert not any(mention in body["title"] + body["message"] for mention in ("<!channel>", "@everyone"))
    web.fail("apprise", 500)
    assert not failure(web.route("apprise")).final
    assert failure({"apprise": "no URL, s3cr3t"}).final
