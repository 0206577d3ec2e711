"""An S3 server and Tidegate's own long-running processes, all on loopback."""

import logging
import os
import signal
import socket
import subprocess
import sys
import threading
import time
import uuid
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

PATIENCE = 300


def eventually(condition, describe=lambda: "it never happened", every=0.1):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, describe()
        time.sleep(every)
    return found


def answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@dataclass
class Bucket:
    """It uses boto3, and so shares no code with Tidegate's way to S3."""

    server: "S3"
    name: str

    @property
    def settings(self):
        return f"s3: {{endpoint: '{self.server.endpoint}', region: us-east-1, attempts: 3}}\n"

    def url(self, key):
        return f"s3://{self.name}/{key}"

    def put(self, key, content):
        self.server.client.put_object(Bucket=self.name, Key=key, Body=content)

    def get(self, key):
        return self.server.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def delete(self, key):
        self.server.client.delete_object(Bucket=self.name, Key=key)

    def keys_below(self, prefix=""):
        pages = self.server.client.get_paginator("list_objects_v2").paginate(Bucket=self.name, Prefix=prefix)
        return [each["Key"] for page in pages for each in page.get("Contents", ())]

    def take(self, root, folder):
        """Move a project's folder here."""
        for path in sorted(filter(Path.is_file, (root / folder).rglob("*"))):
            self.put(path.relative_to(root).as_posix(), path.read_bytes())
            path.unlink()


@dataclass
class S3:
    endpoint: str = ""
    client: Any = None
    # Each is a method and a part of a path. It fails one such request, as a busy server does.
    faults: list = field(default_factory=list)
    requests: list = field(default_factory=list)
    # The ids of the keys that signed them.
    signers: set = field(default_factory=set)
    # The status and code with which it answers each `If-Match`, as some servers do.
    refuses_conditions: str = ""

    def new_bucket(self):
        self.client.create_bucket(Bucket=(name := f"test-{uuid.uuid4().hex}"))
        return Bucket(self, name)


@contextmanager
def running_s3():
    import boto3
    from moto.moto_server.werkzeug_app import create_backend_app
    from werkzeug.serving import make_server

    s3, moto = S3(), create_backend_app("s3")

    def application(request, start):
        method, path = request["REQUEST_METHOD"], request["PATH_INFO"]
        s3.requests.append((method, path))
        s3.signers.add(request.get("HTTP_AUTHORIZATION", "").partition("Credential=")[2].partition("/")[0])
        if fault := next((each for each in s3.faults if each[0] == method and each[1] in path), None):
            s3.faults.remove(fault)
            request["wsgi.input"].read(int(request.get("CONTENT_LENGTH") or 0))
            start("503 Slow Down", [("Content-Type", "application/xml")])
            return [b"<Error><Code>SlowDown</Code><Message>Please reduce your request rate.</Message></Error>"]
        if (wanted := request.get("HTTP_IF_MATCH")) and method in ("PUT", "POST"):
            _, bucket, key = path.split("/", 2)
            # Moto does not look at it at the end of an upload in parts. Amazon does.
            changed = method == "POST" and s3.client.head_object(Bucket=bucket, Key=key)["ETag"] != wanted
            if refusal := s3.refuses_conditions or (changed and "412 PreconditionFailed"):
                request["wsgi.input"].read(int(request.get("CONTENT_LENGTH") or 0))
                start(refusal, [("Content-Type", "application/xml")])
                return [f"<Error><Code>{refusal[4:]}</Code><Message>No.</Message></Error>".encode()]
        return moto(request, start)

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, application, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    s3.endpoint, keys = f"http://127.0.0.1:{server.port}", {"aws_access_key_id": "a", "aws_secret_access_key": "b"}
    s3.client = boto3.client("s3", endpoint_url=s3.endpoint, region_name="us-east-1", **keys)
    try:
        yield s3
    finally:
        server.shutdown()


class Process:
    """A `tidegate` command with all its children, which stands for one machine."""

    def __init__(self, root, log, *arguments, **variables):
        self.log = log
        with log.open("w") as file:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "tidegate", *map(str, arguments)],
                cwd=root,
                env=os.environ | variables,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )

    @property
    def said(self):
        return self.log.read_text()

    @property
    def status(self):
        return self._process.poll()

    def wait_until_it_says(self, words):
        eventually(lambda: words in self.said or self.status is not None, lambda: self.said)
        assert words in self.said, self.said

    def wait(self):
        return self._process.wait(PATIENCE)

    def signal(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, number)

    def kill(self):
        self.signal(signal.SIGKILL)
        self.wait()

    def stop(self):
        """Dagster's children have process groups of their own, and only it can end them."""
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(60)
        self.kill()


def worker(root, logs, name, **variables):
    return Process(root, logs / f"{name}.log", "worker", "--name", name, **variables)


def wait_for_workers(workers):
    for each in workers:
        each.wait_until_it_says(" ready.")


def worker_settings(broker, dagster, lease_seconds):
    return f"workers: {{broker: '{broker}', dagster: '{dagster}', chunk: 1, lease_seconds: {lease_seconds}}}\n"
