"""Work that is done near the files: on Spark in tasks, or on the driver where the executors cannot do it."""

import os
from pathlib import Path

import pytest

from tidegate.engines.errors import BadQuery
from tidegate.engines.readers.results import AmbiguousColumn
from tidegate.storage.store.delta_store import DeltaStore
from tidegate.storage.store.files import Store


def test_results_come_in_order_and_errors_as_themselves(space):
    def work(local, item):
        if item == "ambiguous":
            raise AmbiguousColumn("It could be either.", "sent")
        return local.value(f"select {item}"), os.getpid()

    results = space.near_the_files(work, [1, 2, "ambiguous"])
    (first, process), (second, _) = next(results), next(results)
    assert (first, second, process == os.getpid()) == (1, 2, space.capabilities.rows_are_local)
    with pytest.raises(AmbiguousColumn) as raised:
        next(results)
    assert (str(raised.value), raised.value.column) == ("It could be either.", "sent")
    with pytest.raises(BadQuery, match="nothing"):
        list(space.near_the_files(work, ["nothing"]))


@pytest.fixture
def cluster(spark, monkeypatch):
    """As it was before it warned of anything."""
    monkeypatch.setattr(spark.spark.cluster, "warned_of", set())
    return spark.spark.cluster


def done_here(space, work, item=None):
    return [next(space.near_the_files(work, [item])) for _ in range(2)] == [os.getpid()] * 2


@pytest.mark.cluster
@pytest.mark.parametrize("lack", ["Python", "version"])
def test_executors_without_this_tidegate_leave_the_work_to_the_driver(spark, cluster, lack, monkeypatch, caplog):
    monkeypatch.setattr(cluster, "runs_tasks", None)
    if lack == "Python":
        monkeypatch.setattr(cluster.audits.sparkContext, "pythonExec", str(spark.local.new_file(".python")))
    else:
        monkeypatch.setattr("importlib.metadata.version", lambda name: "9.9")
    assert done_here(spark, lambda local, item: os.getpid())
    (said,) = caplog.messages
    assert "spark.pyspark.python" in said and ("does not run" if lack == "Python" else "Install Tidegate 9.9") in said


@pytest.mark.cluster
def test_each_task_checks_its_own_executors_versions(spark, cluster, monkeypatch, caplog):
    monkeypatch.setattr("tidegate.engines.spark.tasks.versions", lambda: "Tidegate 9.9")
    assert done_here(spark, lambda local, item: os.getpid())
    assert "and not Tidegate 9.9" in caplog.text


@pytest.mark.cluster
@pytest.mark.parametrize("what", ["file", "store"])
def test_a_folder_that_only_the_driver_sees_is_left_to_it(spark, cluster, what, tmp_path, monkeypatch, caplog):
    # The same path, which is another folder in each process.
    monkeypatch.chdir(tmp_path)
    own = Path("/proc/self/cwd")
    (own / "landed.csv").touch()
    item = own / "landed.csv" if what == "file" else DeltaStore.over(Store(own))
    assert done_here(spark, lambda local, item: os.getpid(), item)
    (said,) = caplog.messages
    assert f"cannot read the files in {own}" in said and "Mount" in said
    assert not list(tmp_path.glob(".probe*"))


@pytest.mark.cluster
def test_an_error_of_the_executors_machine_is_no_verdict(spark, cluster, caplog):
    def work(local, driver):
        if os.getpid() != driver:
            raise PermissionError("not for executors")
        return driver

    with pytest.raises(PermissionError):
        next(spark.near_the_files(work, [0]))
    assert not caplog.messages and done_here(spark, work, os.getpid())
    (said,) = caplog.messages
    assert "not for executors" in said
