import gc
import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest

from tests.harness import Shop, needs

os.environ.update(DO_NOT_TRACK="1", DAGSTER_DISABLE_TELEMETRY="1", TIDEGATE_ACTOR="on-call", TIDEGATE_TRACEBACK="1")
gc.set_threshold(100_000)  # As the command does.
for name in ("DAGSTER_HOME", "TIDEGATE_PROJECT", "TIDEGATE_NOW"):
    os.environ.pop(name, None)


def copy_of(template, folder):
    # The name holds what quoting and patterns get wrong.
    return Shop(shutil.copytree(template, folder / "the shop's [1] day=2"))


@pytest.fixture(scope="session")
def parsed_shop(tmp_path_factory):
    shop = copy_of(Path(__file__).with_name("shop"), tmp_path_factory.mktemp("parsed"))
    shop.write("landing/branches.csv", "branch,town\n01,Ely\n02,Rye\n")
    shop.context()
    return shop.root


@pytest.fixture(scope="session")
def published_shop(parsed_shop, tmp_path_factory):
    shop = copy_of(parsed_shop, tmp_path_factory.mktemp("published"))
    shop.land(1, 10, 5)
    shop.land(2, 20)
    shop.land(3, 30)
    assert not shop.run().data_said_no
    return shop.root


@pytest.fixture
def empty_shop(parsed_shop, tmp_path):
    """The project in tests/shop, with its branches landed and nothing run."""
    return copy_of(parsed_shop, tmp_path)


@pytest.fixture
def shop(published_shop, tmp_path):
    """The same after release 1: takings of 15, 20 and 30 on 1 to 3 May, and their two-day sums."""
    return copy_of(published_shop, tmp_path)


@pytest.fixture(scope="session")
def postgres_server():
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    programs = Path(needs(initdb, "PostgreSQL")).resolve().parent
    # PostgreSQL refuses to run as root.
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        if user:
            shutil.chown(folder, user)
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--username=tidegate", "--auth=trust", "--encoding=UTF8", "--no-sync")
        options = f"-h 127.0.0.1 -p {port} -k {folder} -c fsync=off"
        run("pg_ctl", "--wait", "-l", f"{folder}/log", "-o", options, "start")
        try:
            yield f"postgresql://tidegate@127.0.0.1:{port}"
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture
def postgres_url(postgres_server):
    """A new, empty database on a real server."""
    import psycopg

    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(f"{postgres_server}/postgres", autocommit=True) as connection:
        connection.execute(f"create database {name}")
    return f"{postgres_server}/{name}"
