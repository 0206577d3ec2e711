"""A real PostgreSQL server on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.harness import needs

# PostgreSQL refuses to run as root.
USER = "postgres" if os.geteuid() == 0 else None


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@dataclass
class Postgres:
    programs: Path
    folder: str
    port: int

    @property
    def url(self):
        return f"postgresql://tidegate@127.0.0.1:{self.port}"

    def run(self, program, *arguments):
        command = [self.programs / program, "-D", f"{self.folder}/data", *arguments]
        subprocess.run(command, user=USER, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k {self.folder} -c fsync=off"
        self.run("pg_ctl", "--wait", "-l", f"{self.folder}/log", "-o", options, "start")

    def crash(self):
        self.run("pg_ctl", "-m", "immediate", "stop")


@contextmanager
def running_postgres():
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    with tempfile.TemporaryDirectory() as folder:
        if USER:
            shutil.chown(folder, USER)
        server = Postgres(Path(needs(initdb, "PostgreSQL")).resolve().parent, folder, free_port())
        server.run("initdb", "--username=tidegate", "--auth=trust", "--encoding=UTF8", "--no-sync")
        server.start()
        try:
            yield server
        finally:
            server.crash()


def administer(server_url, statement):
    import psycopg

    with psycopg.connect(f"{server_url}/postgres", autocommit=True) as connection:
        connection.execute(statement)


def new_database(server_url, options=""):
    name = f"test_{uuid.uuid4().hex}"
    administer(server_url, f"create database {name} {options}")
    return f"{server_url}/{name}"
