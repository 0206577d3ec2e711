"""What a killed run leaves in its scratch folders is removed, and what a live process has there never is."""

import json
import os
import platform
import shutil
import signal
import subprocess
import tempfile
import time

import pytest

from tests.conformance.spark_servers import CONF
from tests.faults.processes import until
from tests.governance.conftest import club, published_club  # noqa: F401
from tests.governance.support import ANN, MEMBERS, erase, traces
from tidegate import scratch
from tidegate.governance.privacy.side_files import remove_scratch
from tidegate.project.settings.settings_file import find_project

# It stops in the middle of its build, with the rows of a product in its workspace.
STOPS = """
import sys
from tidegate.operations.runs import pipeline_run, requests
from tidegate.pipeline.build.attempt import Attempt
from tidegate.project.settings.settings_file import find_project
from tidegate.storage.context import load_context

Attempt.take = lambda *_: (print("building", flush=True), sys.stdin.read())
context = load_context(find_project())
pipeline_run.carry_out(context, requests.everything(context.project, None, None))
"""


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def abandoned(within, rows=""):
    """Give a folder as a killed process leaves it: with a lock's file that nobody holds."""
    with scratch.folder(within) as path:
        pass
    path.mkdir()
    (path / "rows.csv").write_text(rows)
    path.with_suffix(".lock").touch()
    return path


@pytest.mark.long
def test_the_next_run_removes_what_a_killed_one_left(engine, shop, tmp_path, temporary):
    settings = shop.read("tidegate.yaml")
    # The cluster has no room for a second application.
    on_spark = f"spark: {{master: 'local[1]', folder: '{tmp_path}', conf: {json.dumps(CONF)}}}\n"
    shop.write("tidegate.yaml", settings + (f"engine: spark\n{on_spark}" if engine else ""))
    shop.land(4, 40)
    places = (temporary, tmp_path / "spark-scratch")

    def folders():
        return {path for place in places for path in place.glob("tidegate-*/")}

    with shop.start(code=STOPS, stdin=subprocess.PIPE, start_new_session=True) as run:
        try:
            assert run.stdout.readline() == "building\n", run.stderr.read()
            held = folders()
            assert scratch.remove_abandoned(*places) == [] and folders() == held
        finally:
            # With its JVM, which would otherwise tidy up after itself.
            os.killpg(run.pid, signal.SIGKILL)
    found = {path.name.partition("-")[0] if engine else path.suffix for each in folders() for path in each.rglob("*")}
    assert found >= ({"part", "blockmgr"} if engine else {".duckdb"})

    shop.write("tidegate.yaml", settings + on_spark)
    assert not shop.run().data_said_no
    assert [path for place in places for path in place.glob("tidegate-*")] == []
    assert shop.totals()[4] == 40


def test_another_machines_folder_goes_only_when_it_is_unlocked_and_quiet(temporary, monkeypatch):
    long_ago = (time.time() - 700,) * 2
    with monkeypatch.context() as patch:
        patch.setattr(platform, "node", lambda: "elsewhere")
        patch.setattr(scratch, "_TOUCH_SECONDS", 0.01)
        recent, old, live = abandoned(temporary), abandoned(temporary), scratch.folder()
        lock = live.__enter__().with_suffix(".lock")
        for each in (lock, old.with_suffix(".lock")):
            os.utime(each, long_ago)
        until(lambda: lock.stat().st_mtime > long_ago[0] + 1)
    assert scratch.remove_abandoned() == [recent]
    assert set(temporary.glob("*/")) == {recent, lock.with_suffix("")}
    live.__exit__(None, None, None)


def test_a_users_folder_with_a_like_name_stays(temporary, monkeypatch):
    (own := temporary / f"{scratch.PREFIX}production").mkdir()
    monkeypatch.setattr(scratch, "_QUIET_SECONDS", -1)
    assert (scratch.remove_abandoned(), list(temporary.iterdir())) == ([], [own])


def test_another_users_folder_stays_and_is_told_of(temporary, monkeypatch):
    theirs, someone_else = abandoned(temporary), os.getuid() + 1
    monkeypatch.setattr(os, "getuid", lambda: someone_else)
    assert scratch.remove_abandoned() == [theirs] and (theirs / "rows.csv").exists()


def test_an_erasure_removes_scratch_rows_or_says_where_they_may_be(club, tmp_path, temporary, monkeypatch):  # noqa: F811
    (shared := tmp_path / "shared/spark-scratch").mkdir(parents=True)
    club.append("tidegate.yaml", f"engine: duckdb\nspark: {{folder: '{shared.parent}'}}\n")
    (earlier := club.root / ".tidegate/spark-scratch").mkdir()
    for place in (shared, earlier, temporary):
        abandoned(place, MEMBERS)
    (unmarked := shared / "warehouse-1").mkdir()
    with monkeypatch.context() as patch:
        patch.setattr(platform, "node", lambda: "elsewhere")
        doubtful = abandoned(shared)
    assert len(traces(ANN, shared, earlier, temporary)) == 3

    with scratch.folder(shared) as in_use:
        said = [task["place"] for task in erase(club).json["tasks"] if "killed run" in task["text"]]
        assert in_use.exists()
    assert said == [str(doubtful), str(unmarked)]
    assert traces(ANN, shared, earlier, temporary) == []

    shutil.rmtree(shared.parent)
    assert [task.place for task in remove_scratch(find_project(club.root))] == [str(shared)]
