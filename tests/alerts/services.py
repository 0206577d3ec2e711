"""Local stand-ins for Slack, PagerDuty, a webhook, a monitor and a mail server, which answer as their docs say."""

import asyncio
import email
import email.policy
import json
import queue
import re
import socket
import threading
from collections import defaultdict
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller

ROUTING_KEY = "R0123456789abcdef0123456789abcde"
BOT_TOKEN, CHANNEL = "xoxb-s3cr3t", "C0123456789"
HANG_UP = 0


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def buttons(message):
    return {each["action_id"]: each for block in message.get("blocks", []) for each in block.get("elements", [])}


def _slack_app(web, method, headers, body):
    """It refuses with 200 too. `web.posts` has the channel's messages as they now read, by their time."""
    answer = {}
    if method == "apps.connections.open":
        answer = {"url": web.socket_url}
    elif headers["Authorization"] != f"Bearer {BOT_TOKEN}":
        answer = {"error": "invalid_auth"}
    elif body["channel"] not in ([CHANNEL, "#tills"] if method == "chat.postMessage" else [CHANNEL]):
        answer = {"error": "channel_not_found"}
    elif (checked := _slack(body))[0] != 200:
        answer = {"error": checked[1]}
    elif method == "chat.update" and body["ts"] not in web.posts:
        answer = {"error": "message_not_found"}
    elif method == "chat.postEphemeral":
        web.whispers.put(body["text"])
    else:
        answer = {"channel": CHANNEL, "ts": body.get("ts") or f"1700000000.{len(web.attempts['app']):06}"}
        web.posts[answer["ts"]] = body
    return 200, json.dumps({"ok": "error" not in answer, **answer})


def _slack(body):
    blocks = body.get("blocks", [])
    texts = [(block["text"], 3000) for block in blocks if block["type"] == "section"]
    texts += [(each["confirm"]["text"], 300) for each in buttons(body).values() if "confirm" in each]
    if len(blocks) > 50 or any(not 0 < len(text["text"]) <= most for text, most in texts):
        return 400, "invalid_blocks"
    return (200, "ok") if body.get("text") else (400, "no_text")


def _pagerduty(body):
    payload = body.get("payload", {})
    complete = 0 < len(payload.get("summary", "")) <= 1024 and payload.get("source")
    complete = complete and payload["severity"] in ("critical", "error", "warning", "info")
    known = body["event_action"] in ("acknowledge", "resolve") or (body["event_action"] == "trigger" and complete)
    if known and body["routing_key"] == ROUTING_KEY and 0 < len(body["dedup_key"]) <= 255:
        return 202, '{"status": "success"}'
    return 400, '{"status": "invalid event"}'


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        web, name = self.server.web, self.path.split("/")[1]
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        status, text = {"slack": _slack, "pagerduty": _pagerduty}.get(name, lambda _: (200, "ok"))(body)
        if name == "app":
            status, text = _slack_app(web, self.path.rpartition("/")[2], self.headers, body)
        headers = {}
        web.attempts[name].append(self.headers)
        if web.errors[name]:
            # Real servers quote the request in their errors.
            (status, headers), text = web.errors[name].pop(0), self.path
        if status == HANG_UP:
            return
        if status < 300:
            web.got[name].append(body)
        web.meanwhile(name)
        self.send_response(status)
        for header in {**headers, "Content-Length": len(text)}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(text.encode())

    do_GET = do_POST

    def log_message(self, *_):
        pass


class Web:
    """The first part of a path names the service. `got` holds only what was accepted."""

    def __init__(self, port):
        self.port, self.got, self.errors, self.attempts = port, defaultdict(list), defaultdict(list), defaultdict(list)
        # Called with the service's name, between taking a request and answering it.
        self.meanwhile = lambda name: None
        self.posts, self.whispers, self.socket_url = {}, queue.Queue(), ""

    def slack_app(self, **more):
        return {"token": BOT_TOKEN, "url": self.url("app"), **more}

    def signed_links(self, name):
        return re.findall(r"http://[^/]+/notice/[\w.-]+/open", json.dumps(self.got[name]))

    def url(self, name):
        return f"http://127.0.0.1:{self.port}/{name}/s3cr3t-path"

    def route(self, name):
        if name == "pagerduty":
            return {"pagerduty": ROUTING_KEY, "url": self.url(name)}
        if name == "apprise":
            return {"apprise": self.url(name).replace("http", "json")}
        return {"slack" if name == "slack" else "webhook": self.url(name)}

    def fail(self, name, status, times=1, **headers):
        self.errors[name] += [(status, {key.replace("_", "-"): value for key, value in headers.items()})] * times

    def titles(self, name):
        return [body.get("title") or body["text"] for body in self.got[name]]

    def headings(self, name):
        return [title.split(":")[0] for title in self.titles(name)]


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.web = Web(server.server_port)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.web
        server.shutdown()


class Mail:
    def __init__(self):
        self.got, self.refusals, self.pause, self.farewell = [], [], 0, "221 Bye"
        self.settings = {"host": "127.0.0.1", "port": free_port(), "sender": "tidegate@example.com", "security": "none"}

    async def handle_RCPT(self, server, session, envelope, address, options):
        if self.refusals:
            return self.refusals.pop(0)
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.got.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        await asyncio.sleep(self.pause)
        return "250 OK"

    async def handle_QUIT(self, server, session, envelope):
        return self.farewell


@contextmanager
def receiving_mail(**options):
    mail = Mail()
    controller = Controller(mail, hostname="127.0.0.1", port=mail.settings["port"], **options)
    controller.start()
    try:
        yield mail
    finally:
        controller.stop()


def configure(shop, tills=None, finance=None, console=None, **alerts):
    teams = {"tills": tills or {"notify": "console"}, "finance": finance or {"notify": "console"}}
    settings = {"start": "2026-05-01", "settle_seconds": 0, "teams": teams, "alerts": alerts}
    settings |= {"console": {"url": console}} if console else {}
    shop.write("tidegate.yaml", json.dumps(settings, indent=1))


def make_tier_1(shop):
    tier = "customProperties:\n      - {property: tier, value: 1}"
    shop.edit("contracts/two_day_takings.odcs.yaml", "customProperties:", tier)
