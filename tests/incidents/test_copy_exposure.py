"""Promise 9: what an incident says of a reader follows from what that reader really holds."""

import shutil
from datetime import timedelta

from tests.harness import day
from tests.incidents.support import SHEET, add_own_sheet, declare, refresh
from tests.pipeline.delivery.consumers import declare as declare_copies
from tidegate import clock
from tidegate.incidents.consumers.copy_exposure import copy_exposures
from tidegate.incidents.facts.case import read_case

WAREHOUSE = "the warehouse"


def exposures(shop):
    context = shop.context()
    return {each.name: each for each in copy_exposures(context, read_case(context, 1))}


def having(shop):
    return {name: each.has for name, each in exposures(shop).items()}


def test_a_hold_stops_the_spread_and_takes_nothing_away(shop):
    add_own_sheet(shop)
    shop.cli("hold", "takings", "--reason", "looks odd")
    declare(shop)
    found = exposures(shop)
    assert {(each.has, each.taken_at) for each in found.values()} == {("bad rows", None)}
    # Its owner can still fetch the bad rows.
    assert [name for name, each in found.items() if not each.stopped_at] == ["own_sheet"]
    shop.cli("resume", "takings", "--reason", "x")
    assert not any(each.stopped_at for each in exposures(shop).values())


def test_an_unmanaged_copy_has_the_bad_rows_until_it_is_seen_without_them(shop):
    add_own_sheet(shop)
    shop.cli("withdraw", "takings", "--from", day(2), "--to", day(2), "--reason", "x")
    declare(shop)
    found = exposures(shop)
    assert having(shop) == {WAREHOUSE: "no bad rows", "ledger_sheet": "no bad rows", "own_sheet": "bad rows"}
    assert found["ledger_sheet"].taken_at < found["own_sheet"].seen_at
    assert (found["own_sheet"].evidence, found["own_sheet"].taken_at) == ("snapshot", None)
    (shop.root / "own.csv").unlink()
    shop.cli("verify", "--copy", "own_sheet")
    assert having(shop)["own_sheet"] == "unknown"
    refresh(shop)
    with clock.fixed_at(later := clock.now() + timedelta(hours=5)):
        shop.cli("verify", "--copy", "own_sheet")
    assert (having(shop)["own_sheet"], exposures(shop)["own_sheet"].taken_at) == ("no bad rows", later)


def test_a_managed_copy_that_was_put_back_has_the_bad_rows_again(restated):
    assert having(restated) == {WAREHOUSE: "correction", "ledger_sheet": "correction", "own_sheet": "bad rows"}
    shutil.copy(restated.root / "own.csv", restated.root / SHEET)
    restated.cli("verify", "--copy", "ledger_sheet")
    assert (having(restated)["ledger_sheet"], exposures(restated)["ledger_sheet"].taken_at) == ("bad rows", None)
    restated.cli("deliver", "--again", "ledger_sheet")
    assert having(restated)["ledger_sheet"] == "correction"


def test_a_snapshot_tells_whether_a_copy_took_provisional_rows(shop):
    declare_copies(shop, early={"copy": "exports/early.csv", "provisional": True})
    shop.edit("contracts/takings.odcs.yaml", "mustBe: 0}", "mustBe: 0, severity: warning}")
    shop.land(2, -20)
    shop.run()
    add_own_sheet(shop)
    declare(shop)
    assert having(shop)["own_sheet"] == "unknown"
    shutil.copy(shop.root / "exports/early.csv", shop.root / "hasty.csv")
    where = ("--reads", "takings", "--owner", "tills", "--copy", "hasty.csv", "--reason", "pulls hourly")
    shop.cli("lineage", "add-reader", "hasty_sheet", *where)
    assert having(shop)["hasty_sheet"] == "bad rows"
