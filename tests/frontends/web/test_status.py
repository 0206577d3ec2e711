"""The site says what the status says."""

import re

import pytest

from tests.frontends.web.test_metrics import parsed
from tests.frontends.web.test_pages import words
from tests.incidents.support import declare, do


def heading(shop, table):
    return re.search(r'class="verdict (\w+)".*\n<b>(.*)</b>', shop.read(f"site/table-{table}.html")).groups()


def test_a_provisional_table_under_an_open_incident_is_not_called_usable(shop):
    shop.edit("contracts/takings.odcs.yaml", "mustBe: 0", "mustBe: 0, severity: major")
    shop.land(4, -7)
    shop.run()
    shop.cli("site")
    assert heading(shop, "takings") == ("warn", "Usable, with a caveat.")
    declare(shop, "missing-partition", "takings", 5, 5, "--severity", "SEV2")
    shop.cli("site")
    assert heading(shop, "takings") == ("bad", "A SEV2 incident is open. Do not rely on this data unchecked.")


@pytest.mark.parametrize("window", [7, 1])
def test_what_is_stopped_or_in_doubt_never_scores_100(shop, window):
    shop.append("tidegate.yaml", f"site: {{scores: {{window: {window}}}}}\n")
    # Validity has no weight, and the next day pushes this one out of the shorter window.
    shop.land(4, 40, state="lost")
    shop.land(5, 50)
    shop.run()
    declare(shop, "wrong-value", "two_day_takings", 1)
    found = {each["table"]: each["composite"] for each in shop.json("scores")}
    assert (found["receipts"], found["branches"]) == ({7: 80, 1: 50}[window], 100)
    assert found["two_day_takings"] < 100


def test_a_held_table_and_a_copy_that_is_held_back_are_not_green(shop):
    shop.cli("verify")
    do(shop, "contain", declare(shop), "stop-delivery")
    shop.land(4, 40)
    shop.run()
    shop.cli("hold", "branches", "--reason", "renumbered")
    shop.cli("site")
    assert heading(shop, "branches") == ("wait", "It is on hold. Nothing new is released.")
    assert "ledger_sheet takings finance held of a suspect table It is on hold, and lacks rows" in words(
        shop, "operations", "copies"
    )
    assert "branches : renumbered" in words(shop, "team-finance", "holds")
    listed = re.findall(r'<h2><a href="table-(\w+)', shop.read("site/index.html"))
    assert listed == ["takings", "two_day_takings", "branches", "receipts"]
    assert re.search("Open incidents.*need attention.*Tables in order.*receipts", words(shop, "operations"))
    found = parsed(shop.cli("metrics").out)
    keys = [("copy_state", "ledger_sheet", "held"), ("table_held", "takings"), ("partitions", "suspect", "takings")]
    assert [found[key] for key in keys] == [1, 1, 1]
