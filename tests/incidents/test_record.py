from datetime import timedelta

import pytest

from tests.harness import at, day
from tests.incidents.support import declare, do, left, notices, record
from tidegate import clock
from tidegate.incidents.facts.severity import SeverityInputs, criteria_met
from tidegate.project.settings.incidents import IncidentSettings


@pytest.mark.parametrize(
    ("measures", "level"),
    [
        (SeverityInputs(), None),
        (SeverityInputs(tier=3, error_percent=0.09, duration=timedelta(hours=3.9)), None),
        (SeverityInputs(tier=2), 3),
        (SeverityInputs(tier=3, consumers=1), 3),
        (SeverityInputs(tier=3, consumers=1, error_percent=3.1), 2),
        (SeverityInputs(duration=timedelta(hours=24)), 2),
        (SeverityInputs(tier=3, personal_data=True), 1),
        (SeverityInputs(tier=1, consumers=10), 1),
    ],
)
def test_the_worst_criterion_wins(measures, level):
    assert next((met.level for met in criteria_met(measures, IncidentSettings())), None) == level


def test_opening_pins_the_evidence_and_contains_nothing(shop):
    sheet = shop.read("exports/takings.csv")
    declare(shop, "wrong-value", "takings", 2, 2, "--reported", "<b>Ely</b> is too high")
    shop.write("exports/takings.csv", "overwritten")
    shown = record(shop)
    assert (shown["class"], shown["owner"], shown["contained_at"], shown["holds"]) == (
        "wrong-value",
        "finance",
        None,
        [],
    )
    assert (shop.labels()[2], notices(shop)) == ("suspect", [])
    assert {pin["kind"] for pin in shown["evidence"]} == {"batch", "version", "code", "results", "copy"}
    [snapshot] = [pin["files"][0] for pin in shown["evidence"] if pin["kind"] == "copy"]
    assert shop.read(f".tidegate/store/{snapshot}") == sheet
    assert shown["landed_at"] <= shown["published_at"] < shown["detected_at"] == shown["opened_at"]
    assert "Reported: <b>Ely</b> is too high" in do(shop, "show", 1).out


def test_a_repeat_is_grouped_and_the_same_words_change_nothing(shop):
    first = declare(shop)
    timeline = record(shop)["timeline"]
    assert (declare(shop), record(shop)["timeline"]) == (first, timeline)
    assert declare(shop, "wrong-value", "takings", 2, 3) == first
    assert (record(shop)["last"], record(shop)["timeline"][-1]["topic"]) == (day(3), "repeat")
    assert declare(shop, "duplicate") != first


def test_severity_rises_by_itself_and_falls_only_with_a_reason(shop):
    declare(shop)
    assert record(shop)["severity"] == "SEV3"
    do(shop, "update", 1, "--error-percent", 2)
    assert "only with a reason" in do(shop, "update", 1, "--severity", "SEV4", status=2).err
    do(shop, "update", 1, "--severity", "sev4", "--reason", "only a test reads it")
    assert shop.cli("deliver").status == 0
    assert [record(shop)[name] for name in ("severity", "declared_severity", "peak_severity")] == [
        "SEV4",
        "SEV3",
        "SEV2",
    ]
    with clock.fixed_at(clock.now() + timedelta(hours=73)):
        assert "Raised to SEV1: it has lasted 73 h" in shop.cli("deliver").out


def test_the_timeline_keeps_kinds_and_roles_apart(shop):
    declare(shop)
    do(shop, "note", 1, "A replay?", "--kind", "hypothesis")
    do(shop, "assign", 1, "operations", "tills")
    do(shop, "cause", 1, "A till sent test data")
    shown = record(shop)
    assert [entry["kind"] for entry in shown["timeline"][-3:]] == ["hypothesis", "decision", "observation"]
    assert (shown["roles"]["operations"], shown["root_cause"], shown["contained_at"]) == (
        "tills",
        "A till sent test data",
        None,
    )


def test_a_hold_from_before_is_adopted_and_dates_the_containment(shop):
    shop.cli("hold", "takings", "--reason", "looks odd")
    declare(shop)
    shown = record(shop)
    assert shown["contained_at"] == shown["detected_at"] == shown["holds"][0]["placed_at"]
    assert notices(shop) == ["Notice of containment to finance, for ledger_sheet."]


def test_one_that_the_gate_caught_groups_repeats_and_closes_itself(shop):
    with at("05 06:00"):
        shop.land(4, 40, state="lost")
        shop.run()
    with at("06 06:00"):
        shop.land(5, 50, state="lost")
        shop.run()
        [caught] = shop.json("incident", "list")
        assert (caught["subject"], caught["owner"], caught["detected_by"]) == ("receipts", "tills", "check")
        assert (caught["last"], caught["contained_at"]) == (day(5), "2026-05-05T06:00:00+00:00")
        assert "land a corrected file" in do(shop, "next", 1).out
        assert left(shop) == {("correction", "receipts")}
        shop.land(4, 40)
        shop.land(5, 50)
        shop.run()
    assert ([each["state"] for each in shop.json("incident", "list", "--all")], notices(shop)) == (["closed"], [])


def test_one_that_was_let_through_does_not_close_itself(shop):
    shop.land(4, 40, state="lost")
    [batch] = shop.run().quarantined
    shop.cli("quarantine", "release", batch.id, "--reason", "in a hurry")
    shop.run()
    assert (record(shop)["state"], [reader["name"] for reader in record(shop)["readers"]]) == ("open", ["ledger_sheet"])
    do(shop, "dismiss", 1, "--reason", "lost is a new, agreed state")
    shop.run()
    assert [each["state"] for each in shop.json("incident", "list", "--all")] == ["dismissed"]


def test_a_blocked_new_version_of_a_published_partition_stays_open(shop):
    shop.land(2, -20)
    shop.run()
    assert record(shop)["uncorrected"] == [f"takings {day(2)} is still blocked."]
    shop.land(2, 21)
    shop.run()
    assert record(shop)["state"] == "closed"


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["open", "--product", "taking", "--from", day(2)], "Did you mean takings?"),
        (["open", "--product", "takings"], "with --from and --to"),
        (["open", "--product", "takings", "--from", day(9)], "holds nothing that could be wrong"),
        (["open", "--product", "takings", "--from", day(2), "--figure", "town"], "no number column"),
        (["open", "--product", "takings", "--from", day(2), "--release", 7], "There is no release 7"),
        (["show", 10**30], "There is no incident"),
        (["close", 1], "There is no incident 1"),
    ],
)
def test_bad_usage_names_the_remedy_and_opens_nothing(shop, arguments, says):
    more = ("--class", "duplicate", "--title", "x") if arguments[0] == "open" else ()
    assert says in do(shop, *arguments, *more, status=2).err
    assert shop.json("incident", "list", "--all") == []
