"""A copy in an Iceberg table, with its catalog in PostgreSQL and its files on S3."""

import json

import pytest

from tests.harness import day
from tests.pipeline.delivery.consumers import SCHEMA, declare, deliver, findings

pytestmark = pytest.mark.cluster


@pytest.fixture
def catalog(shop, bucket, postgres_url):
    from pyiceberg.catalog import load_catalog

    properties = {"type": "sql", "uri": postgres_url, "warehouse": bucket.url("lake")}
    shop.append("tidegate.yaml", f"{bucket.settings}catalogs: {{lake: {json.dumps(properties)}}}\n")
    declare(shop, lake={"copy": "iceberg://lake#finance.takings"})
    with load_catalog("lake", **properties, **{"s3.endpoint": bucket.server.endpoint, "s3.region": "us-east-1"}) as it:
        yield it


def by_release(catalog):
    """Return what a reader gets of each snapshot."""
    table = catalog.load_table("finance.takings")
    return [
        (int(each.summary["tidegate.release"]), {row["day"].day: row["total"] for row in rows.to_pylist()})
        for each in table.snapshots()
        for rows in [table.scan(snapshot_id=each.snapshot_id).to_arrow()]
    ]


def files_by_day(catalog):
    from pyarrow import parquet

    table = catalog.load_table("finance.takings")
    paths = [task.file.file_path for task in table.scan().plan_files()]
    return {parquet.read_table(table.io.new_input(path).open())["day"][0].as_py().day: path for path in paths}


def test_a_new_day_also_repairs_what_others_did_to_the_earlier_ones(shop, catalog, bucket):
    deliver(shop)
    table, before = catalog.load_table("finance.takings"), files_by_day(catalog)
    table.append(table.scan("total = 30").to_arrow())
    table.delete("total = 15")
    bucket.delete(before[2].removeprefix(bucket.url("")))
    shop.land(4, 40)
    shop.run()
    rows = catalog.load_table("finance.takings").scan().to_arrow()
    assert (sorted(rows["total"].to_pylist()), files_by_day(catalog)[3]) == ([15, 20, 30, 40], before[3])


def test_each_release_is_one_snapshot_and_is_verified_by_key(shop, catalog):
    first = {1: 15, 2: 20, 3: 30}
    assert deliver(shop)["lake"].error is None
    before = files_by_day(catalog)
    shop.land(2, 21)
    shop.run()
    assert [number for number, file in sorted(files_by_day(catalog).items()) if file != before[number]] == [2]
    assert shop.cli("rollback", "takings", "--reason", "wrong").status == 0
    assert deliver(shop) == {}
    assert by_release(catalog) == [(1, first), (2, first | {2: 21}), (3, first)]
    assert findings(shop)[1]["lake"]["outcome"] == "matches"

    assert shop.cli("suspect", "takings", "--from", day(3), "--to", day(3), "--reason", "odd").status == 0
    table = catalog.load_table("finance.takings")
    assert (len(table.snapshots()), json.loads(table.properties["tidegate.labels"])[day(3)]["label"]) == (3, "suspect")

    table.delete("total = 30")
    status, found = findings(shop)
    assert (status, found["lake"]["outcome"], found["lake"]["comparison"]["missing"]) == (1, "gap", 1), found["lake"]
    deliver(shop, "lake")
    assert findings(shop)[1]["lake"]["outcome"] == "matches"


def test_columns_can_come_and_go_and_the_rows_can_run_out(shop, catalog):
    shop.edit(SCHEMA, '#finance.takings"', '#finance.takings", "columns": ["day", "town"]')
    deliver(shop)
    shop.edit(SCHEMA, '["day", "town"]', '["day", "total"]')
    assert deliver(shop)["lake"].error is None
    assert catalog.load_table("finance.takings").scan().to_arrow().column_names == ["day", "total"]
    shop.edit(SCHEMA, '"columns"', '"where": "total > 99", "columns"')
    assert deliver(shop)["lake"].error is None
    assert len(catalog.load_table("finance.takings").scan().to_arrow()) == 0
    assert findings(shop)[1]["lake"]["outcome"] == "matches"


def test_a_slow_delivery_cannot_land_on_a_newer_one(shop, catalog, monkeypatch):
    from tidegate.pipeline.delivery.writers.iceberg import StagedSnapshot

    deliver(shop)
    swap = StagedSnapshot.swap

    def slowly(self, older):
        monkeypatch.undo()
        shop.land(1, 99)
        shop.run()
        return swap(self, older)

    monkeypatch.setattr(StagedSnapshot, "swap", slowly)
    shop.land(1, 50)
    shop.run()
    assert [(release, rows[1]) for release, rows in by_release(catalog)] == [(1, 15), (3, 99)]


def test_another_program_s_table_is_left_and_an_unknown_catalog_is_named(shop, catalog):
    import pyarrow

    theirs = pyarrow.table({"note": ["mine"]})
    catalog.create_namespace("finance")
    catalog.create_table("finance.takings", theirs.schema).append(theirs)
    assert "holds rows that Tidegate did not write" in deliver(shop)["lake"].error
    assert catalog.load_table("finance.takings").scan().to_arrow().to_pylist() == [{"note": "mine"}]

    shop.edit(SCHEMA, "iceberg://lake", "iceberg://lakes")
    assert "has no lakes. Did you mean lake?" in deliver(shop)["lake"].error
    assert findings(shop)[1]["lake"]["outcome"] == "unverified"
