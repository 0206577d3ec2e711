"""A test that takes `engine` or `space` runs on each engine. Nothing here may need an extra at import."""

import json
import shutil
from contextlib import nullcontext
from importlib.util import find_spec

import pytest

from tests.conformance import spark_servers
from tests.harness import Shop, needs
from tidegate.engines.factory import workspace_for
from tidegate.project.settings.settings_file import find_project


@pytest.fixture(scope="session")
def on_spark(request, tmp_path_factory):
    """The settings that move a project to a master with two workers. All tests share one application."""
    needs(find_spec("pyspark") and shutil.which("java"), "Spark, with Java,")
    from tidegate.engines.spark import cluster

    given, folder = request.config.getoption("--spark"), tmp_path_factory.mktemp("spark")
    servers = nullcontext(given) if given else spark_servers.standalone(folder, workers=2)
    with servers as master, pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        settings = {"master": master, "folder": str(tmp_path_factory.getbasetemp()), "conf": spark_servers.CONF}
        yield f"engine: spark\nspark: {json.dumps(settings)}\n"
        cluster.disconnect()


@pytest.fixture(scope="session", params=["duckdb", pytest.param("spark", marks=pytest.mark.cluster)])
def engine(request):
    """The lines to append to a project's settings."""
    return request.getfixturevalue("on_spark") if request.param == "spark" else ""


@pytest.fixture
def space(engine, tmp_path):
    yield from _workspace(engine, tmp_path)


@pytest.fixture
def spark(on_spark, tmp_path):
    yield from _workspace(on_spark, tmp_path)


def _workspace(settings, folder):
    project = Shop(folder / "bare")
    project.write("tidegate.yaml", f"start: 2026-05-01\n{settings}")
    with workspace_for(find_project(project.root)) as space:
        yield space
