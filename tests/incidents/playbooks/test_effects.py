"""A step is done when its effect is, and a hold that is lifted leaves nothing behind."""

import shutil

import pytest

from tests.harness import day
from tests.incidents.support import SHEET, add_own_sheet, declare, do, left, notices, record, refresh, settle
from tests.pipeline.delivery.consumers import declare as declare_copies
from tests.pipeline.delivery.consumers import labels_of, totals_in
from tidegate.pipeline.delivery.writers import files

pytestmark = pytest.mark.long


@pytest.fixture
def unwritable(monkeypatch):
    """The names of the copies whose folder refuses a new file. Permissions would not stop a superuser."""
    names, staged = set(), files.staged

    def refusing(context, space, due, **options):
        if due.target.name in names:
            raise PermissionError(13, "Permission denied")
        return staged(context, space, due, **options)

    monkeypatch.setattr(files, "staged", refusing)
    return names


def progress(shop):
    return {each["step"]: each["progress"] for each in shop.json("incident", "run", 1, "--plan")["steps"]}


@pytest.mark.parametrize(
    ("choice", "afterwards"), [("withdraw", None), pytest.param("serve-earlier", 20, marks=pytest.mark.long)]
)
@pytest.mark.parametrize("command", [("run", 1, "--choose"), ("contain", 1)])
def test_taking_rows_away_is_not_done_while_a_copy_cannot_be_written(shop, unwritable, command, choice, afterwards):
    shop.land(2, 200)
    shop.run()
    declare(shop)
    unwritable.add("ledger_sheet")
    assert "ledger_sheet still has the bad rows" in do(shop, *command, choice, status=2).out
    assert (progress(shop)["contain"], totals_in(shop, SHEET)[2]) == ("to do", 200)
    assert not any("contain is done" in entry["text"] for entry in record(shop)["timeline"])
    do(shop, "run", 1, status=2)
    unwritable.clear()
    do(shop, *command, choice)
    assert (progress(shop)["contain"], totals_in(shop, SHEET).get(2)) == ("done", afterwards)
    assert notices(shop) == [
        f"Notice of {moment} to finance, for ledger_sheet." for moment in ("containment", "removal")
    ]


def test_labelling_and_publishing_are_not_done_until_they_reach_the_copy(shop, unwritable):
    unwritable.add("ledger_sheet")
    declare(shop)
    do(shop, "run", 1, "--choose", "pause", status=2)
    assert (progress(shop)["contain"], progress(shop)["label"]) == ("done", "to do")
    unwritable.clear()
    do(shop, "cause", 1, "A till sent pence")
    do(shop, "run", 1)
    shop.land(2, 22)
    do(shop, "done", 1, "fix")
    do(shop, "run", 1)
    unwritable.add("ledger_sheet")
    do(shop, "run", 1, "--approve", "publish", status=2)
    assert (progress(shop)["publish"], notices(shop)[-1]) == (
        "to do",
        "Notice of pending correction to finance, for ledger_sheet.",
    )
    unwritable.clear()
    do(shop, "run", 1)
    assert (progress(shop)["publish"], totals_in(shop, SHEET)[2]) == ("done", 22)
    assert notices(shop)[-1] == "Notice of correction to finance, for ledger_sheet."


def test_a_withdrawal_waits_for_a_decision_on_side_effects_and_names_what_it_cannot_reach(shop):
    declare_copies(shop, invoices={"copy": "exports/invoices.csv", "side_effects": True})
    shop.run()
    add_own_sheet(shop)
    shop.cli("hold", "ledger_sheet", "--reason", "month end")
    declare(shop)
    said = do(shop, "run", 1, "--choose", "withdraw", status=1).out
    assert ("tidegate resend invoices" in said, "own_sheet still had the bad rows" in said) == (True, True)
    assert (progress(shop)["contain"], 2 in totals_in(shop, SHEET)) == ("to do", False)
    shop.cli("resend", "invoices", "--send", "--reason", "credit notes are ready")
    assert (progress(shop)["contain"], record(shop)["taken_from_readers_at"]) == ("done", None)
    assert "spread stopped; 1 with bad rows" in do(shop, "list").out


def test_holding_a_copy_that_its_owner_writes_stops_no_delivery(shop):
    shutil.copy(shop.root / SHEET, shop.root / "board.csv")
    declare_copies(shop, board={"copy": "board.csv", "managed": False})
    shop.context()
    declare(shop)
    assert "does not write board" in do(shop, "contain", 1, "stop-delivery", "--copy", "board", status=1).out
    assert (progress(shop)["contain"], record(shop)["contained_at"]) == ("to do", None)
    do(shop, "contain", 1, "stop-delivery")
    assert progress(shop)["contain"] == "done"


def test_a_choice_is_carried_out_although_a_hold_came_first(shop):
    shop.cli("hold", "takings", "--reason", "looks odd")
    told = shop.cli(
        "incident", "open", "--product", "takings", "--from", day(2), "--class", "wrong-value", "--title", "x"
    ).err
    assert "ledger_sheet: incident 1 has stopped spreading, and you still have the bad rows" in told
    [sheet] = [each for each in record(shop)["copies"] if each["name"] == "ledger_sheet"]
    assert (sheet["has"], sheet["taken_at"], labels_of(shop, SHEET)[2]) == ("bad rows", None, "suspect")
    do(shop, "run", 1, "--choose", "withdraw")
    assert (2 in totals_in(shop, SHEET), bool(record(shop)["taken_from_readers_at"])) == (False, True)


def test_dismissing_lets_a_held_copy_catch_up_and_raises_no_alert(shop):
    declare(shop)
    do(shop, "run", 1, "--choose", "stop-delivery")
    shop.land(4, 40)
    shop.run()
    shop.cli("verify", "--copy", "ledger_sheet")
    assert 4 not in totals_in(shop, SHEET)
    do(shop, "dismiss", 1, "--reason", "the rise is real")
    assert (totals_in(shop, SHEET)[4], set(labels_of(shop, SHEET).values())) == (40, {"good"})
    assert shop.json("alert", "list", "--all") == []


def test_an_incident_that_closes_itself_lets_a_held_copy_catch_up(shop):
    shop.land(4, 40, state="lost")
    shop.run()
    do(shop, "contain", 1, "stop-delivery")
    shop.land(4, 40)
    shop.run()
    assert (record(shop)["state"], totals_in(shop, SHEET).get(4)) == ("closed", 40)


@pytest.mark.parametrize("held", ["takings", "receipts"])
def test_what_stays_held_is_not_called_resumed(shop, held):
    shop.cli("hold", held, "--reason", "month end")
    declare(shop)
    do(shop, "contain", 1, "pause")
    said = do(shop, "dismiss", 1, "--reason", "x").out
    assert ("is resumed" in said, "takings is still" in said) == (False, True)
    shop.cli("hold", "two_day_takings", "--reason", "x")
    assert "is resumed" not in shop.cli("resume", "two_day_takings", "--reason", "x").out


def test_it_does_not_close_while_a_copy_keeps_rows_that_stay_withdrawn(shop):
    add_own_sheet(shop)
    declare(shop)
    do(shop, "contain", 1, "withdraw")
    for product in ("takings", "two_day_takings"):
        shop.cli("skip", product, "--from", day(2), "--to", day(3), "--reason", "closed")
    settle(shop, "ledger_sheet", "own_sheet")
    assert left(shop) == {("proof", "own_sheet")}
    shutil.copy(shop.root / "own.csv", shop.root / "old.csv")
    refresh(shop)
    assert left(shop) == set()
    shutil.copy(shop.root / "old.csv", shop.root / "own.csv")
    shop.cli("verify", "--copy", "own_sheet")
    shop.cli("deliver")
    assert record(shop)["state"] == "open"
