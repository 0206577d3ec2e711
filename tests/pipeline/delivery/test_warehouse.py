"""A large warehouse is brought up to date from an earlier file, and still holds exactly what is published."""

import sys

import duckdb
import pytest

from tests.governance.conftest import club, published_club  # noqa: F401
from tests.governance.support import ANN, erase, ours, traces
from tidegate import sql
from tidegate.pipeline.delivery.writers import warehouse
from tidegate.pipeline.labels.snapshots import read_snapshot

pytestmark = pytest.mark.long


@pytest.fixture(autouse=True)
def large(monkeypatch):
    monkeypatch.setattr(warehouse, "_LARGE_BYTES", 0)


def totals(db):
    return dict(db.execute("select day(day), total from takings").fetchall())


def totals_in(shop, name):
    with duckdb.connect() as db:
        db.execute(f"attach {sql.text(str(shop.root / name))} as own (type duckdb, read_only); use own")
        return totals(db)


def publish(shop, number, amount):
    shop.land(number, amount)
    shop.run()
    assert shop.cli("verify").status == 0


def test_new_and_late_days_reach_the_warehouse_and_the_spare_is_one_release_behind(shop):
    for each in ((4, 40), (5, 50), (2, 21), (6, 60)):
        publish(shop, *each)
    before = {1: 15, 2: 21, 3: 30, 4: 40, 5: 50}
    assert totals_in(shop, "published.duckdb") == before | {6: 60}
    assert totals_in(shop, ".published.duckdb.spare") == before


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the current file is copied")
def test_with_a_spare_a_new_day_needs_neither_the_stored_history_nor_the_current_file(shop):
    publish(shop, 4, 40)
    publish(shop, 5, 50)
    context = shop.context()
    context.store.path(read_snapshot(context).files("takings")[0]).unlink()
    (shop.root / "published.duckdb").unlink()
    shop.land(6, 60)
    shop.run()
    assert totals_in(shop, "published.duckdb") == {1: 15, 2: 20, 3: 30, 4: 40, 5: 50, 6: 60}


def test_a_reader_who_stays_connected_keeps_the_release_that_they_opened(shop):
    publish(shop, 4, 40)
    path = shop.root / "published.duckdb"
    with duckdb.connect(path, read_only=True) as reader, path.open("rb") as file:
        opened = path.read_bytes()
        for number in (5, 6):
            shop.land(number, 1)
            shop.run()
        assert file.read() == opened
        assert totals(reader) == {1: 15, 2: 20, 3: 30, 4: 40}
    assert totals_in(shop, "published.duckdb") == {1: 15, 2: 20, 3: 30, 4: 40, 5: 1, 6: 1}
    assert shop.cli("verify").status == 0


@pytest.mark.parametrize("name", ["published.duckdb", ".published.duckdb.spare"])
def test_a_file_that_someone_wrote_to_is_not_built_on(shop, name):
    publish(shop, 4, 40)
    publish(shop, 5, 50)
    with duckdb.connect() as db:
        db.execute(f"attach {sql.text(str(shop.root / name))} as own (type duckdb)")
        db.execute("update own.takings set total = 0")
    publish(shop, 6, 60)
    publish(shop, 7, 70)


def test_withdrawn_rows_stay_in_no_spare(shop):
    publish(shop, 4, 40)
    publish(shop, 5, 50)
    shop.cli("withdraw", "takings", "--from", "2026-05-04", "--reason", "not ours to show")
    assert not (shop.root / ".published.duckdb.spare").exists()


def test_erasure_reaches_rows_that_were_replaced_before_it(club):  # noqa: F811
    club.cli("deliver")
    for number, visit in ((1, "V1"), (2, "V3")):
        club.write(f"landing/visits/2026-05-0{number}.csv", f"visit,guest,paid,note\n{visit},M00003,1,\n")
        club.run()
    spare = club.root / ".published.duckdb.spare"
    assert traces(ANN, spare)
    assert erase(club).status == 0
    assert not traces(ANN, spare, *ours(club))
