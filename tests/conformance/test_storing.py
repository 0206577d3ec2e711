"""Freezing rows: the same fingerprint on each engine, in one file or in several, and whatever is lost meanwhile."""

import os
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import pytest

from tests.cluster.machines import running_s3
from tests.harness import needs
from tidegate import sql
from tidegate.engines.factory import in_process
from tidegate.project.contracts.tables import Column, Table
from tidegate.project.settings.cluster import S3Settings
from tidegate.storage.store.buckets import Buckets
from tidegate.storage.store.delta_store import DeltaStore
from tidegate.storage.store.files import KEY, Store
from tidegate.storage.store.remote import RemoteStore

TABLE = Table("t", (Column("town"), Column("id", "BIGINT"), Column("weight", "DOUBLE")), key=("town", "id"))


def rows(count):
    town = "['Ely', 'é', 'zed', null, '😀', 'ｚ'][n % 6 + 1]"  # noqa: RUF001
    return f"select {town} as town, n * 7919 % 1000003 as id, n / 7 as weight from range({count}) t(n)"


def frozen(space, store, file):
    return space.freeze(space.as_stored(file), store, "versions", order=TABLE.row_order, series="t", fingerprint=TABLE)


@pytest.fixture
def store(tmp_path):
    return DeltaStore.over(Store(tmp_path / "store"))


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr("tidegate.engines.spark.slices.PART_ROWS", 40)


def about(process, file, name):
    return int(re.search(rf"^{name}:\s*(\d+)", Path(f"/proc/{process}/{file}").read_text(), re.MULTILINE)[1])


def needs_executors(spark):
    if spark.spark.settings.master.startswith("local"):
        pytest.skip("The executors have to be processes of their own.")


@pytest.mark.cluster
@pytest.mark.parametrize("count", [0, 130_000])
def test_few_rows_are_one_file_with_duckdbs_bytes(spark, store, count, tmp_path):
    file = spark.local.write_parquet(rows(count))
    theirs = frozen(spark, store, file)
    assert theirs == frozen(in_process(spark.local), Store(tmp_path / "other"), file)
    assert theirs.count == count and store.is_intact(theirs.key)


@pytest.mark.cluster
def test_many_rows_are_several_files_with_duckdbs_order_and_fingerprint(spark, store, small_parts):
    file = spark.local.write_parquet(rows(100))
    ours, theirs = frozen(in_process(spark.local), store, file), frozen(spark, store, file)
    assert (theirs.count, theirs.sums) == (ours.count, ours.sums)
    assert [count for _, count in store.parts(theirs.key)] == [40, 40, 20]
    whole, in_parts = (spark.local.rows(f"from {sql.read_parquet([store.path(each.key)])}") for each in (ours, theirs))
    assert in_parts == whole
    assert frozen(spark, store, spark.local.write_parquet(f"{rows(100)} order by n desc")) == theirs


@pytest.mark.cluster
def test_executors_put_parts_on_s3_and_the_driver_fetches_none(spark, small_parts, tmp_path, caplog):
    needs(find_spec("moto") and find_spec("s3fs"), "S3")
    file = spark.local.write_parquet(rows(100))
    with running_s3() as server:
        options = {"endpoint_url": server.endpoint, "key": "a", "secret": "b"}
        buckets = Buckets(S3Settings(endpoint=server.endpoint), options)
        store = DeltaStore.over(RemoteStore(tmp_path / "cache", server.new_bucket().url("store"), buckets))
        key = frozen(spark, store, file).key
        assert len(store.parts(key)) == 3 and store.is_whole(key) and not caplog.messages
        assert not list(buckets.below(store.place(".probe")))
        server.requests.clear()
        assert spark.local.value(f"select count(*) from {sql.read_parquet([store.path(key)])}") == 100
        assert not server.requests


@pytest.mark.cluster
def test_the_drivers_bytes_do_not_grow_with_the_rows(spark, store, tmp_path, monkeypatch):
    needs_executors(spark)
    monkeypatch.setattr("tidegate.engines.spark.pieces.PIECE_BYTES", 4 << 20)
    monkeypatch.setattr("tidegate.engines.spark.slices.PART_ROWS", 150_000)
    driver = os.getpid(), spark.spark.cluster.audits.sparkContext._gateway.proc.pid
    source = Table("t", (Column("town"), Column("id", "INTEGER"), Column("weight", "DOUBLE")))

    def moved():
        return sum(about(each, "io", "rchar") + about(each, "io", "wchar") for each in driver)

    def cost(count):
        file = tmp_path / f"{count}.csv"
        spark.local.run(f"copy (select * replace (md5(id::varchar) as town) from ({rows(count)})) to '{file}'")
        before = moved()
        typed = spark.read(file, source, name=file.name, partition=None, timezone="UTC")
        done = spark.freeze(spark.union(TABLE, spark.conform(typed.relation, TABLE).relation), store, "versions")
        assert done.count == count
        return moved() - before, sum(store.sizes(store.with_parts(done.key)).values())

    # The first loads Java's classes.
    _, (few, _), (many, stored) = cost(160_000), cost(20_000), cost(200_000)
    assert many - few < stored / 5


@pytest.mark.cluster
def test_an_executor_that_is_killed_in_mid_write_leaves_no_partial_version(spark, small_parts, tmp_path):
    needs_executors(spark)
    writer = tmp_path / "writer"

    class StallingStore(Store):
        """The first file that is put stops halfway."""

        def put_as(self, key, source, *, series=""):
            def stall(source, target):
                Path(target).write_bytes(source.read_bytes()[:100])
                writer.symlink_to(str(os.getpid()))
                time.sleep(300)

            try:
                writer.with_name("first").touch(exist_ok=False)
            except FileExistsError:
                return Store.put_as(self, key, source)
            with mock.patch("shutil.copyfile", stall):
                return Store.put_as(self, key, source)

    store, file = StallingStore(tmp_path / "store"), spark.local.write_parquet(rows(100))
    with ThreadPoolExecutor(1) as pool:
        freezing = pool.submit(frozen, spark, store, file)
        while not writer.is_symlink():
            assert not freezing.done(), freezing.result()
            time.sleep(0.1)
        # Up to this process, so that it can only be an executor of the tests' own cluster.
        line = [int(writer.readlink().name)]
        while (parent := about(line[-1], "status", "PPid")) != os.getpid():
            line.append(parent)
        (executor,) = (each for each in line if b"ExecutorBackend" in Path(f"/proc/{each}/cmdline").read_bytes())
        os.kill(executor, signal.SIGKILL)
        theirs = freezing.result()

    named = [each.key for each in store.listing() if KEY.match(each.key)]
    assert sorted(named) == sorted(store.with_parts(theirs.key)) and store.is_whole(theirs.key)
    ours = frozen(in_process(spark.local), store, file)
    assert (theirs.count, theirs.sums) == (ours.count, ours.sums)
