"""A past incident as a drill."""

from pathlib import Path

import pytest

from tests.harness import Shop, day
from tests.incidents.support import MODEL, declare

FIGURES = ("--moved", "takings.total", "--moved", "two_day_takings.total")


@pytest.mark.long
def test_the_file_behind_a_products_incident_lands_again(shop):
    number = declare(shop)
    assert "Correct the data first" in shop.cli("drill", "--incident", number).err
    shop.land(2, 16)
    shop.run()
    copy = Shop(Path(shop.json("drill", "--incident", number)["folder"]))
    assert (copy.totals()[2], shop.totals()[2]) == (20, 16)
    assert shop.cli("drill", "answer", "--feed", "branches", *FIGURES).status == 1
    assert shop.json("drill", "answer", "--feed", "receipts", *FIGURES)["hidden"] == "incident 1 in receipts"
    assert "There is no incident 9" in shop.cli("drill", "--incident", 9).err


@pytest.mark.long
def test_old_code_runs_again_and_todays_rules_are_tried_on_it(shop):
    number = declare(shop)
    shop.edit(MODEL, "sum(amount)", "sum(amount) / 2")
    shop.backfill("takings", day(1), day(3))
    [trial] = shop.json("drill", "--all", "--incident", number)["trials"]
    assert (trial["outcome"], trial["change"]) == ("reached", "takings has its old code")
    shop.edit("contracts/takings.odcs.yaml", "total < 0", "total not between 0 and 18")
    [trial] = shop.json("drill", "--all", "--incident", number)["trials"]
    assert trial["stopped_by"] == [{"table": "takings", "rule": "not-negative"}]
    copy = Shop(Path(shop.json("drill", "--incident", number)["folder"]))
    assert (copy.totals()[2], shop.totals()[2]) == (20, 10)
    assert shop.cli("drill", "answer", "--model", "takings", *FIGURES).status == 0


@pytest.mark.long
def test_a_file_that_was_quarantined_is_stopped_again(shop):
    for state in ("voided", "paid"):
        shop.land(4, 40, state=state)
        shop.run()
    [trial] = shop.json("drill", "--all", "--incident", 1)["trials"]
    assert (trial["partition"], trial["stopped_by"]) == (day(4), [{"table": "receipts", "rule": "state.enum"}])
