import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.pipeline.delivery.consumers import declare, deliver
from tidegate.storage.records import outbox

# Keeps its DuckDB connection, as a BI tool does, until it is told to reconnect.
BI_TOOL = """
import duckdb
from http.server import BaseHTTPRequestHandler, HTTPServer

db = duckdb.connect("marts.duckdb", read_only=True)

class Tool(BaseHTTPRequestHandler):
    def do_POST(self):
        global db
        db.close()
        db = duckdb.connect("marts.duckdb", read_only=True)
        self.send_response(204)
        self.end_headers()

server = HTTPServer(("127.0.0.1", 0), Tool)
print(server.server_port, flush=True)
while True:
    if input() == "listen":
        server.handle_request()
    print(db.execute("select sum(total) from takings").fetchall()[0][0], flush=True)
"""
SYNC = """
import os, sys
if not os.path.exists("up"):
    sys.exit(sys.argv[1])
print(sys.argv[1][6:], os.environ["TIDEGATE_RELEASE"], file=open("told", "a"))
"""


def queued(shop):
    with shop.context().ledger.read() as tx:
        return [message.last_error for message in outbox.pending(tx, outbox.OutboxTopic.DELIVER)]


def test_a_long_lived_reader_sees_a_release_once_the_hook_gets_through(shop, monkeypatch):
    declare(shop, mart={"copy": "marts.duckdb#takings", "after_delivery": {"url": "http://127.0.0.1:${BI_PORT}/"}})
    assert "BI_PORT is not set" in deliver(shop)["mart"].error
    with shop.start(code=BI_TOOL, stdin=-1) as tool:
        try:
            port = tool.stdout.readline().strip()
            shop.land(4, 40)
            assert [(each.release, bool(each.error)) for each in shop.run().deliveries if each.copy == "mart"] == [
                (2, True)
            ]
            print("ask", file=tool.stdin, flush=True)
            assert tool.stdout.readline() == "65.00\n"

            monkeypatch.setenv("BI_PORT", port)
            print("listen", file=tool.stdin, flush=True)
            assert (deliver(shop)["mart"].error, queued(shop)) == (None, [])
            assert tool.stdout.readline() == "105.00\n"
        finally:
            tool.kill()


@pytest.fixture
def receiver():
    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.got.append((self.headers["Authorization"], body))
            server.meanwhile()
            self.send_response(server.answers.pop(0))
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.got, server.meanwhile = [], lambda: None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_hooks_are_retried_under_one_id_and_keep_their_secrets(shop, receiver, monkeypatch):
    monkeypatch.setenv("SYNC_URL", f"http://127.0.0.1:{receiver.server_port}/s3cret")
    monkeypatch.setenv("TOKEN", "s3cret; $(echo)")
    declare(
        shop,
        posted={"copy": "a.csv", "after_delivery": {"url": "${SYNC_URL}", "headers": {"Authorization": "${TOKEN}"}}},
        commanded={"copy": "b.csv", "after_delivery": {"command": [sys.executable, "-c", SYNC, "${TOKEN}"]}},
    )
    receiver.answers = [503, 302, 200]
    made = deliver(shop)
    assert made["posted"].error.endswith("${SYNC_URL} answered 503")
    assert made["commanded"].error.endswith("ended with status 1 and said: ${TOKEN}")
    written = (shop.root / "a.csv").stat().st_mtime_ns

    shop.write("up", "")
    ran = shop.cli("deliver")
    assert (ran.status, "a.csv holds release 1, but its after_delivery hook failed" in ran.out) == (2, True)
    assert len(queued(shop)) == 1
    # A second process that drains while the hook runs leaves it alone.
    receiver.meanwhile = lambda: receiver.got.append(deliver(shop))
    assert (deliver(shop)["posted"].error, receiver.got.pop(), deliver(shop), queued(shop)) == (None, {}, {}, [])

    assert receiver.got == [receiver.got[0]] * 3
    token, body = receiver.got[0]
    assert (token, body["release"], body["location"]) == ("s3cret; $(echo)", 1, str(shop.root / "a.csv"))
    assert (shop.read("told"), (shop.root / "a.csv").stat().st_mtime_ns) == ("; $(echo) 1\n", written)
    assert not [path for path in shop.root.rglob("*") if path.is_file() and b"s3cret" in path.read_bytes()]


def test_a_login_in_the_url_of_a_hook_is_sent_as_a_header(shop, receiver, monkeypatch):
    monkeypatch.setenv("TOKEN", "t@k/en")
    url = f"http://sync:${{TOKEN}}@127.0.0.1:{receiver.server_port}/"
    declare(shop, posted={"copy": "a.csv", "after_delivery": {"url": url}})
    receiver.answers = [200]
    assert (deliver(shop)["posted"].error, receiver.got[0][0]) == (None, "Basic c3luYzp0QGsvZW4=")
