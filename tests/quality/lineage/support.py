"""Events as other producers write them, and a receiver for ours."""

import json
import threading
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from sqlalchemy import select

from tidegate.storage.ledger.schema import lineage


def own_events(shop):
    with shop.context().ledger.read() as tx:
        bodies = select(lineage.events.c.body).where(lineage.events.c.body.is_not(None)).order_by(lineage.events.c.id)
        return [json.loads(body) for body in tx.scalars(bodies)]


def states(events):
    return [(event["job"]["name"], event["eventType"]) for event in events]


def job_run(job, at, reads=(), writes=(), *, state="COMPLETE", replaces=False, owner=None):
    """Return the events of one run that takes no time. A dataset is a name in `lake`, or a namespace and a name."""

    def dataset(name, **facets):
        namespace, name = ("lake", name) if isinstance(name, str) else name
        return {"namespace": namespace, "name": str(name), "facets": facets}

    change = {"lifecycleStateChange": {"lifecycleStateChange": "OVERWRITE"}} if replaces else {}
    start = {
        "eventType": "START",
        "eventTime": at,
        "run": {"runId": str(uuid.uuid5(uuid.NAMESPACE_OID, job + at))},
        "job": {
            "namespace": "jobs",
            "name": job,
            "facets": {"ownership": {"owners": [{"name": owner}]}} if owner else {},
        },
        "inputs": [dataset(name) for name in reads],
        "outputs": [dataset(name, **change) for name in writes],
    }
    return [start] if state == "START" else [start, start | {"eventType": state}]


def bring_in(shop, *runs):
    file = shop.write("events.jsonl", "".join(json.dumps(event) + "\n" for run in runs for event in run))
    ran = shop.cli("lineage", "import", file)
    assert ran.status == 0, ran.err


@contextmanager
def serving(server):
    thread = threading.Thread(target=server.serve_forever, args=(0.01,))
    thread.start()
    try:
        yield f"http://127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        thread.join()
        server.server_close()


class Receiver(HTTPServer):
    """Answers with `status`, and stores an event only if that is a success."""

    def __init__(self, status):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.status, self.stored, self.tokens = status, [], []


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.tokens.append(self.headers["Authorization"])
        if self.server.status is None:
            return
        if self.server.status in (200, 201):
            self.server.stored.append(event)
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *arguments):
        pass
