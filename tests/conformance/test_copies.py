"""Stored parts, copies and the warehouse, on each engine. On a cluster, the driver opens none of their rows."""

import json
import os
from pathlib import Path

import duckdb
import pytest

from tests.cluster.conftest import bucket, s3_server  # noqa: F401
from tests.pipeline.delivery.consumers import declare, findings, totals_in
from tests.pipeline.delivery.test_warehouse import totals_in as totals_in_warehouse
from tests.storage.parts import in_parts, split
from tidegate import sql
from tidegate.engines.errors import PassingFailure
from tidegate.engines.near_files import near_files, start_cluster
from tidegate.operations.runs import pipeline_run
from tidegate.pipeline.delivery.writers import warehouse
from tidegate.project.settings.settings_file import find_project
from tidegate.storage.store.files import Store

pytestmark = pytest.mark.long

TOTALS = {1: 15, 2: 20, 3: 30}


@pytest.fixture
def opened(monkeypatch):
    """The stored rows that this process has asked for."""
    keys = set()

    def noting(method):
        def noted(self, key):
            keys.update([key] if key.startswith(("originals", "batches", "versions")) else [])
            return method(self, key)

        return noted

    for name in ("file", "is_intact"):
        monkeypatch.setattr(Store, name, noting(getattr(Store, name)))
    return keys


def release_undelivered(shop, number, amount):
    """On DuckDB, which is quicker."""
    settings = shop.read("tidegate.yaml")
    shop.write("tidegate.yaml", settings.partition("engine: spark")[0])
    shop.land(number, amount)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pipeline_run, "finish", lambda context, report: report)
        shop.run()
    shop.write("tidegate.yaml", settings)


def delivered(shop):
    made = shop.json("deliver")["deliveries"]
    assert [(each["error"], each["note"]) for each in made] == [(None, None)] * len(made)
    return {each["copy"] for each in made}


def test_parts_are_read_as_one_file(space, tmp_path):
    store = Store(tmp_path / "store")
    listed = store.path(in_parts(store, "versions", "(values ('x'), ('x'), ('y')) t(a)", 3))
    assert sorted(space.sample(space.as_stored(listed, numbered=True), 9)) == [("x", 1), ("x", 2), ("y", 3)]
    assert sorted(space.sample(space._session.files([listed, listed]), 9)) == [("x",)] * 4 + [("y",)] * 2


def test_copies_are_written_and_read_back_near_the_files(shop, engine, opened, monkeypatch, caplog):
    monkeypatch.setattr(warehouse, "_LARGE_BYTES", 0)
    declare(shop, large={"copy": "exports/large.parquet", "where": "total > 15"})
    split(shop)
    shop.append("tidegate.yaml", engine)
    # The warehouse is written anew, then from a copy of that, and then from the spare.
    for number, amount in ((4, 40), (5, 50), (2, 21)):
        release_undelivered(shop, number, amount)
        spare = next((file.stat().st_ino for file in shop.root.glob(".*.spare")), None)
        opened.clear()
        assert delivered(shop) == {"the warehouse", "ledger_sheet", "large"}
        assert bool(opened) == (not engine)
    assert (shop.root / "published.duckdb").stat().st_ino == spare
    status, found = findings(shop)
    assert (status, found["large"]["outcome"], bool(opened), caplog.messages) == (0, "matches", not engine, [])

    totals = TOTALS | {2: 21, 4: 40, 5: 50}
    assert totals_in(shop, "exports/takings.csv") == totals_in_warehouse(shop, "published.duckdb") == totals
    with duckdb.connect() as db:
        large = db.execute(f"select day(day) from {sql.read_parquet([shop.root / 'exports/large.parquet'])}")
        assert sorted(large.fetchall()) == [(2,), (3,), (4,), (5,)]
    assert not list(shop.root.rglob(".*.tidegate-*"))

    shop.edit("exports/takings.csv", "40", "41")
    status, found = findings(shop, "--copy", "ledger_sheet")
    assert (status, found["ledger_sheet"]["comparison"]["changed"]) == (1, 1)


@pytest.mark.cluster
def test_executors_write_to_s3_and_iceberg(shop, on_spark, spark, bucket, opened, tmp_path, monkeypatch, caplog):  # noqa: F811
    from pyiceberg.catalog import load_catalog

    for name in (name for name in os.environ if name.startswith("AWS_")):
        monkeypatch.setitem(spark.spark.cluster.audits.sparkContext.environment, name, os.environ[name])
    lake = {"type": "sql", "uri": f"sqlite:///{tmp_path}/catalog", "warehouse": f"file://{tmp_path}/lake"}
    shop.append("tidegate.yaml", f"{bucket.settings}catalogs: {{lake: {json.dumps(lake)}}}\n{on_spark}")
    declare(shop, lake={"copy": "iceberg://lake#finance.takings"}, far={"copy": bucket.url("takings.csv")})
    shop.context()
    assert delivered(shop) >= {"lake", "far"}
    assert (findings(shop, "--copy", "lake", "--copy", "far")[0], opened, caplog.messages) == (0, set(), [])
    with load_catalog("lake", **lake) as catalog:
        rows = catalog.load_table("finance.takings").scan().to_arrow().to_pylist()
    assert {row["day"].day: row["total"] for row in rows} == TOTALS
    assert bucket.get("takings.csv").decode() == shop.read("exports/takings.csv")


@pytest.mark.cluster
def test_this_machine_writes_where_executors_cannot_and_when_they_are_lost(shop, on_spark, monkeypatch, caplog):
    shop.append("tidegate.yaml", on_spark)
    start_cluster(home := find_project(shop.root))
    # The same path, which is another folder in each process.
    monkeypatch.chdir(shop.root)
    with near_files(home) as near:
        assert near.run(lambda space: os.getpid(), shop.root / "new") != os.getpid()
        assert near.run(lambda space: os.getpid(), Path("/proc/self/cwd/new")) == os.getpid()

    def lost(*arguments):
        raise PassingFailure("Spark lost an executor.")

    monkeypatch.setattr("tidegate.engines.spark.workspace.run_tasks", lost)
    shop.write("exports/takings.csv", "")
    ran = shop.cli("deliver", "--again", "ledger_sheet")
    assert (ran.status, "without the cluster" in ran.out, totals_in(shop, "exports/takings.csv")) == (0, True, TOTALS)
    assert "Spark lost an executor" in caplog.text


def test_a_rollback_waits_for_no_cluster_and_a_delivery_does_without_one(shop):
    shop.land(2, 21)
    shop.run()
    shop.append("tidegate.yaml", "engine: spark\n")
    without_java = {name: value for name, value in os.environ.items() if name != "JAVA_HOME"} | {"PATH": ""}
    for command, tries_spark in ((("rollback", "takings", "--reason", "wrong"), False), (("deliver",), True)):
        (shop.root / "exports/takings.csv").unlink()
        out, err = shop.start(*command, env=without_java).communicate()
        assert ("without the cluster" in out, "Warning" in err) == (True, tries_spark), out + err
        assert totals_in(shop, "exports/takings.csv") == TOTALS
