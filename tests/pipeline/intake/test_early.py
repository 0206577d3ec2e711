"""Files whose partition has not begun, and files from before the start."""

from datetime import datetime

import pytest

from tests.harness import at, day, refused, released
from tidegate import clock
from tidegate.frontends.dagster.catalog.partitions import partitions_of
from tidegate.operations.runs import pipeline_run, requests
from tidegate.pipeline.service_levels.misses import read_history
from tidegate.project.partitions import Grain

HEADER = "receipt,branch,state,amount\n"
RECEIPTS = "contracts/receipts.odcs.yaml"
DESCRIPTION = "    description: One row for each receipt.\n"


def land(shop, key):
    shop.write(f"landing/receipts/{key}.csv", f"{HEADER}X{key},01,paid,7\n")


def set_property(shop, name, value):
    shop.edit(RECEIPTS, DESCRIPTION, f"{DESCRIPTION}    customProperties: [{{property: {name}, value: {value}}}]\n")


def work(shop):
    context = shop.context()
    return pipeline_run.find_work(context, requests.everything(context.project)).partition_ids


def test_a_day_far_ahead_is_quarantined_holds_nothing_up_and_leaves_nothing_once_rejected(shop):
    land(shop, "2099-12-27")
    shop.land(4, 40)
    report = shop.run()
    assert (released(report), refused(report)) == ({("takings", 4), ("two_day_takings", 4)}, {})
    assert report.data_said_no
    [batch] = shop.json("quarantine", "list")
    assert batch["cause"] == "the day 2099-12-27 has not begun in the time zone UTC"
    assert (work(shop), set(shop.labels().values()), len(shop.json("alert", "list"))) == ([], {"good"}, 1)
    assert "lookAhead" in shop.cli("quarantine", "release", batch["id"], "--reason", "x").err
    assert shop.cli("quarantine", "reject", batch["id"], "--reason", "a typing mistake").status == 0
    assert (shop.run().data_said_no, shop.json("alert", "list"), shop.json("incident", "list")) == (False, [], [])
    assert "2099" not in shop.cli("status").out


@pytest.mark.parametrize("reach", ["windowless", "upsert", "whole table"])
def test_it_does_not_stop_a_product_that_reads_every_partition(empty_shop, reach):
    takings = "contracts/takings.odcs.yaml"
    if reach == "upsert":
        set_property(empty_shop, "load", "upsert")
    else:
        empty_shop.edit(takings, "inputWindow, value: {before: 0, after: 0}", "tier, value: 3")
    if reach == "whole table":
        empty_shop.edit(takings, ", partitioned: true", "")
    land(empty_shop, "2099-12-27")
    assert released(empty_shop.run()) == set()
    empty_shop.land(1, 10)
    assert (refused(empty_shop.run()), empty_shop.totals()) == ({}, {1: 10})


@pytest.mark.parametrize(
    ("grain", "zone", "key", "begins"),
    [
        ("hour", "Asia/Kolkata", "2026-05-01T05", "2026-05-01T05:00"),
        ("day", "America/New_York", "2026-05-02", "2026-05-02T04:00"),
        ("month", "Asia/Kolkata", "2026-06", "2026-05-31T18:30"),
        ("quarter", "Pacific/Auckland", "2026-Q3", "2026-06-30T12:00"),
    ],
)
def test_it_is_judged_when_its_time_comes(empty_shop, intake, grain, zone, key, begins):
    set_property(empty_shop, "grain", grain)
    if grain == "hour":
        empty_shop.edit(RECEIPTS, "logicalType: date", "logicalType: timestamp")
    empty_shop.append("tidegate.yaml", f"timezone: {zone}\n")
    land(empty_shop, key)
    moment = datetime.fromisoformat(f"{begins}Z")
    with clock.fixed_at(moment - moment.resolution):
        assert intake(empty_shop)[0].endswith("quarantined")
        assert ("receipts", key) not in work(empty_shop)
    with clock.fixed_at(moment):
        assert ("receipts", key) in work(empty_shop)
        assert intake(empty_shop)[0].endswith("accepted")
        context = empty_shop.context()
        with context.ledger.read() as tx:
            assert read_history(tx, context, "receipts").bad == set()


def test_a_contract_says_how_far_it_looks_ahead(shop):
    for number in (4, 5, 6):
        shop.land(number, number)
    with at("03 12:00"):
        assert refused(shop.run(day(4), day(4)))["takings", 4] == ["quarantine"]
        before = partitions_of(shop.context().project, Grain.DAY).end_offset
        set_property(shop, "lookAhead", 2)
        assert refused(shop.run()) == {}
    assert (max(shop.totals()), partitions_of(shop.context().project, Grain.DAY).end_offset) == (5, before + 2)
    assert shop.json("quarantine", "list")[0]["cause"].endswith("and the contract looks only 2 days ahead")


def test_rejecting_one_that_was_published_takes_it_back(shop):
    land(shop, "2099-12-27")
    with clock.fixed_at(datetime.fromisoformat("2099-12-28T00:00Z")):
        shop.run("2099-12-27", "2099-12-27")
    assert shop.totals()[27] == 7
    report = shop.run()
    assert refused(report) == {}
    assert "tidegate quarantine reject 5" in report.notes[0]
    assert "takings 2099-12-27" in shop.cli("quarantine", "reject", 5, "--reason", "a typing mistake").out
    assert (shop.totals(), shop.labels()) == ({1: 15, 2: 20, 3: 30}, dict.fromkeys((1, 2, 3), "good"))
    shop.land(4, 40)
    assert (shop.run().data_said_no, shop.totals()[4]) == (False, 40)
    assert "2099" not in shop.cli("status").out


def test_an_incident_that_reaches_a_misdated_batch_closes_once_that_is_rejected(shop):
    shop.land(20, 7, state="lost")
    with at("20 12:00"):
        shop.run(day(20), day(20))
    with at("04 12:00"):
        assert len(shop.json("incident", "list")) == 1
        assert shop.cli("quarantine", "reject", 5, "--reason", "a typing mistake").status == 0
        assert (shop.json("incident", "list"), shop.json("alert", "list")) == ([], [])


def test_files_from_before_the_start_are_mentioned(empty_shop, intake):
    land(empty_shop, "2026-04-29")
    land(empty_shop, "2026-04-30")
    assert intake(empty_shop) == []
    [note] = intake.notes
    assert note.startswith("Left 2 files of receipts 2026-04-29 to 2026-04-30, from before the project's start")
