"""Labels, `status` and `gate` say what readers have."""

import json

import pytest

from tests.harness import day
from tests.incidents.support import declare, do

GOOD = {1: "good", 2: "good", 3: "good"}


def everywhere(shop):
    """Return the labels of takings, once `query`, `status` and the copy are seen to agree on them."""
    listed = json.loads(shop.read("exports/takings.csv.labels.json"))["labels"]
    shown = shop.json("status", "takings")["products"][0]["partitions"]
    for labels in (listed, shown):
        assert {int(each["partition"][-2:]): each["label"] for each in labels if each["label"]} == shop.labels()
    return shop.labels()


@pytest.mark.long
def test_a_quarantined_or_blocked_newer_version_makes_it_stale_until_that_is_resolved(shop):
    shop.land(1, 11, state="lost")
    shop.land(3, -30)
    shop.land(4, 40, state="lost")
    shop.run()
    assert everywhere(shop) == {1: "stale", 2: "good", 3: "stale", 4: "stale"}
    assert shop.labels("two_day_takings") == dict.fromkeys((1, 2, 3, 4), "stale")
    assert [shop.cli("gate", "takings", "--from", day(n), "--to", day(n)).status for n in (1, 2, 3, 4)] == [1, 0, 1, 1]
    for batch in shop.json("quarantine", "list"):
        shop.cli("quarantine", "reject", batch["id"], "--reason", "sent by mistake")
    assert everywhere(shop) == GOOD | {3: "stale"}


def test_a_quarantined_lookup_table_leaves_published_days_good(shop):
    shop.write("landing/branches.csv", "branch,town\n01,\n")
    shop.run()
    assert everywhere(shop) == GOOD


def test_a_table_that_was_never_published_has_a_label(empty_shop):
    assert empty_shop.labels() == {1: "stale"}
    empty_shop.edit("dbt_project/models/two_day_takings.sql", "from days", "from days, no_such_table")
    empty_shop.land(1, 10)
    empty_shop.run()
    statement = "select label, reason, release from tidegate_labels where product = 'two_day_takings'"
    assert empty_shop.rows(statement) == [("stale", "never published: it was blocked by dbt.two_day_takings", 0)]
    assert empty_shop.cli("gate", "two_day_takings").status == 1


def test_what_an_incident_calls_bad_is_suspect_until_it_is_dismissed_or_corrected(shop):
    declare(shop)
    assert everywhere(shop) == GOOD | {2: "suspect"}
    assert shop.labels("two_day_takings") == GOOD | {2: "suspect", 3: "suspect"}
    assert "Incident 1 is open" in shop.cli("status").out
    assert shop.cli("gate", "takings").status == 1
    do(shop, "dismiss", 1, "--reason", "the figure is right")
    assert everywhere(shop) == GOOD
    declare(shop, "wrong-value", "receipts")
    shop.backfill("takings", day(2), day(2))
    assert everywhere(shop) == GOOD | {2: "suspect"}
    shop.land(2, 21)
    shop.run()
    assert everywhere(shop) == shop.labels("two_day_takings") == GOOD


def test_rows_that_pass_a_corrected_rule_are_good(shop):
    shop.land(2, -20)
    shop.run()
    shop.edit("contracts/takings.odcs.yaml", "total < 0", "total < -99")
    shop.run()
    assert (shop.totals()[2], everywhere(shop), shop.json("incident", "list")) == (-20, GOOD, [])


def test_a_held_copy_is_said_to_keep_its_release(shop):
    shop.cli("hold", "ledger_sheet", "--reason", "month end")
    shop.land(2, 21)
    (delivery,) = (each for each in shop.run().deliveries if each.copy == "ledger_sheet")
    assert (delivery.release, "on hold" in delivery.note) == (1, True)
    beside = json.loads(shop.read("exports/takings.csv.labels.json"))
    assert (beside["release"], [each["label"] for each in beside["labels"]]) == (1, ["good", "stale", "good"])
    assert {"name": "ledger_sheet", "state": "held", "release": 1}.items() <= shop.json("status")["copies"][1].items()


def test_a_copy_that_is_behind_or_was_found_wrong_needs_attention(shop):
    shop.cli("deliver")
    assert "Nothing needs attention" in shop.cli("status").out
    shop.edit("exports/takings.csv", "20.00", "99.00")
    shop.cli("verify", "--copy", "ledger_sheet")
    assert "ledger_sheet differed from what is published" in shop.cli("status").out
    assert shop.cli("gate", "takings", "--copy", "ledger_sheet").status == 1
    shop.cli("deliver", "--again", "ledger_sheet")
    assert "Nothing needs attention" in shop.cli("status").out
    (shop.root / "exports/takings.csv").unlink()
    assert "ledger_sheet is yet to get release 1" in shop.cli("status").out


def test_what_a_person_adds_to_an_incident_that_a_rule_opened_is_suspect_too(shop):
    shop.land(2, -20)
    shop.run()
    assert declare(shop, "wrong-value", "takings", 1, 2) == 1
    shop.land(2, 21)
    shop.run()
    assert (everywhere(shop), len(shop.json("incident", "list"))) == (GOOD | {1: "suspect"}, 1)


def test_a_gate_without_a_range_is_closed_by_a_stopped_end_and_not_by_a_gap_in_the_past(shop):
    shop.land(4, 40, state="lost")
    shop.run()
    assert shop.cli("gate", "takings").status == 1
    shop.land(5, 50)
    shop.run()
    assert (shop.cli("gate", "takings").status, shop.cli("gate", "takings", "--from", day(1)).status) == (0, 1)


def test_nothing_waits_for_a_blocked_day_once_its_only_file_is_rejected(shop):
    shop.land(5, 50)
    shop.run()
    shop.land(4, -40)
    shop.run()
    assert shop.labels("two_day_takings")[5] == "stale"
    batch = shop.json("quarantine", "add", "receipts", day(4), "--reason", "sent by mistake")["batches"][0]
    assert shop.labels("two_day_takings")[5] == "stale"
    shop.cli("quarantine", "reject", batch, "--reason", "the shop was shut")
    assert (everywhere(shop)[4], shop.labels("two_day_takings")[5]) == ("stale", "good")


def test_a_held_copy_that_is_behind_is_promised_no_release(shop):
    shop.cli("hold", "ledger_sheet", "--reason", "month end")
    shop.cli("withdraw", "takings", "--from", day(3), "--reason", "x")
    assert shop.json("status")["copies"][1]["state"] == "held"
    (shop.root / "exports/takings.csv").unlink()
    assert "ledger_sheet is on hold, and is yet to get" in shop.cli("status").out
