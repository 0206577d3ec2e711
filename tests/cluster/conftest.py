"""Nothing here may need an extra at import: `make test` collects this folder too."""

import os
import shutil
import subprocess

import pytest

from tests.cluster.machines import answers, eventually, running_s3
from tests.harness import needs
from tests.servers import free_port, new_database


@pytest.fixture(scope="session")
def s3_server():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "PYICEBERG_"))]:
            patch.delenv(name)
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            patch.setenv(name, "testing")
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
            patch.setenv(name, os.devnull)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        with running_s3() as server:
            # For any client that the settings do not reach.
            patch.setenv("AWS_ENDPOINT_URL", server.endpoint)
            yield server


@pytest.fixture
def bucket(s3_server):
    yield s3_server.new_bucket()
    s3_server.faults.clear()


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    port, program = free_port(), needs(shutil.which("redis-server"), "Redis")
    command = [program, "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with subprocess.Popen(command, cwd=tmp_path_factory.mktemp("redis"), stdout=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: answers(port))
            yield f"redis://127.0.0.1:{port}"
        finally:
            process.kill()


@pytest.fixture
def moved():
    """Move a project's state to a bucket and a new PostgreSQL database, and point its settings there."""

    def move(project, bucket, postgres_server):
        ledger, store = new_database(postgres_server), bucket.url("store")
        project.append("tidegate.yaml", bucket.settings)
        ran = project.cli("state", "move", "--ledger", ledger, "--store", store)
        assert ran.status == 0, ran.out + ran.err
        project.append("tidegate.yaml", f"ledger: {ledger}\nstore: {store}\n")
        shutil.rmtree(project.root / ".tidegate/store")
        for path in project.root.glob(".tidegate/ledger.sqlite*"):
            path.unlink()
        return project

    return move
