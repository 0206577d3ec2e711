from datetime import UTC, datetime, time, timedelta

import pytest

from tests.harness import at, custom, day, refused, released
from tidegate.pipeline.intake.new_files import take_in
from tidegate.pipeline.service_levels.misses import watch
from tidegate.project.contracts.service_levels import Deadline
from tidegate.project.partitions import Calendar, Grain, KeyRange

RECEIPTS, TAKINGS = "contracts/receipts.odcs.yaml", "contracts/takings.odcs.yaml"
BY_SIX = "{property: timeOfAvailability, value: 06:00}"


def promise(shop, contract, *properties):
    shop.append(contract, f"slaProperties: [{', '.join(properties)}]\n")


def missed(shop, moment):
    with at(moment):
        return [(miss.subject, miss.kind, miss.partition[-2:]) for miss in watch(shop.context())]


def arrive(shop, number, moment, **options):
    shop.land(number, 1, **options)
    with at(moment):
        take_in(shop.context(), {"branches": KeyRange(), "receipts": KeyRange()})


@pytest.mark.parametrize(
    ("partition", "local", "utc"),
    [
        ("2026-03-27", "06:00", "2026-03-28T05:00"),
        ("2026-03-28", "06:00", "2026-03-29T04:00"),
        ("2026-10-24", "06:00", "2026-10-25T05:00"),
        # A time that the change skips falls just after it, and one that it repeats counts the first time.
        ("2026-03-28", "02:30", "2026-03-29T01:30"),
        ("2026-10-24", "02:30", "2026-10-25T00:30"),
        ("2026-10-24", "09:00-08:00", "2026-10-25T17:00"),
    ],
)
def test_a_deadline_follows_the_wall_clock(partition, local, utc):
    deadline = Deadline(time.fromisoformat(local)).of(Calendar("Europe/Berlin"), Grain.DAY, partition)
    assert deadline == datetime.fromisoformat(utc).replace(tzinfo=UTC)


def test_the_sensor_notices_a_miss_while_nothing_runs_and_labels_downstream_stale(shop):
    import dagster as dg

    from tidegate.frontends.dagster.factory import build_definitions

    promise(shop, RECEIPTS, BY_SIX)
    assert missed(shop, "05 05:59") == []
    with at("05 06:01"):
        said = build_definitions(shop.root).resolve_sensor_def("service_levels")(dg.build_sensor_context())
    assert said.skip_message == f"receipts {day(4)} was due by {day(5)} 06:00 UTC"
    assert shop.labels() == shop.labels("two_day_takings") == {1: "good", 2: "good", 3: "stale"}
    events = shop.json("history")["events"]
    assert (missed(shop, "05 07:00"), shop.json("history")["events"]) == ([("receipts", "late", "04")], events)

    shop.land(4, 40)
    with at("05 08:00"):
        assert shop.run().misses == []
    assert set(shop.labels().values()) == {"good"}


def test_a_day_that_is_absent_past_its_deadline_stops_the_windows_that_hold_it_until_it_is_skipped(shop):
    promise(shop, RECEIPTS, BY_SIX)
    shop.land(5, 50)
    with at("06 05:00"):
        stopped = refused(shop.run())
        assert (stopped["two_day_takings", 5], ("takings", 5) in stopped) == (["arrived"], False)
        shop.cli("skip", "receipts", day(4), "--reason", "a holiday")
        report = shop.run()
    assert (released(report), report.data_said_no, report.misses) == ({("two_day_takings", 5)}, False, [])
    assert shop.labels() == dict.fromkeys((1, 2, 3, 5), "good")


def test_a_calendar_makes_a_weekend_no_outage(empty_shop):
    promise(empty_shop, RECEIPTS, BY_SIX, "{property: freshness, value: 31, unit: h}")
    empty_shop.append(RECEIPTS, custom(calendar=f"{{weekdays: [mon, tue, wed, thu, fri], holidays: [{day(4)}]}}"))
    arrive(empty_shop, 1, "02 05:00")
    assert missed(empty_shop, "06 05:00") == []
    assert missed(empty_shop, "06 07:30") == [("receipts", "late", "05"), ("receipts", "old", "")]
    empty_shop.land(5, 5)
    with at("06 08:00"):
        assert not empty_shop.run().data_said_no
    assert empty_shop.labels() == {1: "good", 5: "good"}


def test_a_product_can_demand_more_freshness_than_its_feed_promises(empty_shop):
    promise(empty_shop, RECEIPTS, "{property: latency, value: 2, unit: d}")
    promise(empty_shop, TAKINGS, "{property: freshness, value: 6, unit: h}")
    empty_shop.land(1, 10)
    empty_shop.land(2, 20)
    with at("03 09:00"):
        report = empty_shop.run()
        # Only the newest partition is judged by it.
        assert refused(report) == {("takings", 2): ["freshness"], ("two_day_takings", 2): ["upstream"]}
        assert [(miss.subject, miss.kind) for miss in report.misses] == [("takings", "old")]
        empty_shop.cli("waive", "takings", "freshness", "--reason", "late is better than never")
        assert not empty_shop.run().data_said_no


def test_age_is_that_of_the_data_and_not_of_the_load(empty_shop):
    branches = "contracts/branches.odcs.yaml"
    empty_shop.append(branches, "      - {name: changed, logicalType: timestamp}\n")
    promise(empty_shop, branches, "{property: freshness, value: 1, unit: d, element: branches.changed}")
    empty_shop.write("landing/branches.csv", f"branch,town,changed\n01,Ely,{day(1)} 12:00\n")
    arrive(empty_shop, 1, "02 11:00")
    assert (missed(empty_shop, "02 11:59"), missed(empty_shop, "02 12:01")) == ([], [("branches", "old", "")])


def test_latency_availability_quality_and_a_feed_that_gets_slower(empty_shop):
    targets = ("latencyP95, value: 6, unit: h", "availability, value: 90", "quality, value: 99")
    promise(empty_shop, RECEIPTS, BY_SIX, *(f"{{property: {target}}}" for target in targets))
    arrive(empty_shop, 1, "02 00:30", state="lost")
    for number, hours in enumerate((1, 1, 1, 1, 1, 2, 3, 4, 7, 8), 1):
        arrive(empty_shop, number, f"{number + 1:02} {hours:02}:00")
    with at("11 09:00"):
        (record,) = empty_shop.json("sla", "receipts")
    hour = timedelta(hours=1).total_seconds()
    assert record["latency_seconds"] == {"p50": hour, "p95": 8 * hour, "p99": 8 * hour}
    assert (record["availability"], record["quality"], record["age_seconds"]) == (80, 90, 9 * hour)
    assert [miss["kind"] for miss in record["misses"]] == ["latency p95", "availability", "quality", "slower"]


def test_a_service_level_that_is_not_measured_says_so(empty_shop):
    promise(empty_shop, RECEIPTS, "{property: freshnes, value: 1, unit: d}")
    assert "is not measured. Did you mean freshness?" in str(empty_shop.context().project.warnings[0])
