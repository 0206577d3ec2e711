"""Provisional data, and holding one copy."""

import pytest

from tests.conftest import copy_of
from tests.harness import day
from tests.pipeline.delivery.consumers import declare, deliver, findings, labels_of, totals_in
from tidegate.pipeline.delivery import deliver as delivering
from tidegate.pipeline.delivery.partitions import CopyPartition, ReleaseHistory, last_unwarned, while_held
from tidegate.storage.ledger.types import Change, Label

CAREFUL, EAGER = "exports/takings.csv", "exports/flash.csv"
WARNING = """
      - {id: modest, severity: major, type: sql, query: "select count(*) from {object} where total > 99", mustBe: 0}
"""


def history(steps):
    """A release for each word: `2` publishes version 2, `2w` does so with a warning, and `<2` rolls back to it."""
    words = dict(enumerate(steps.split(), 1))
    changes = [Change(n, "p", "", int(word.strip("<w")) or None, Label.GOOD, "w" in word) for n, word in words.items()]
    return ReleaseHistory(changes, {n for n, word in words.items() if "<" in word})


@pytest.mark.parametrize(
    ("steps", "kept"),
    [("1 2w", 1), ("1w", None), ("1 2 3w 4w", 2), ("1w 2 <1w", None), ("1 2w 3 <2w", 1), ("1 <0 2w", None)],
)
def test_the_last_unwarned_version_is_never_one_that_was_rolled_back(steps, kept):
    found = last_unwarned(history(steps).in_force()[""])
    assert (found and found.version_id) == kept


@pytest.mark.parametrize(
    ("steps", "kept"),
    [
        ("1 2 3", [2]),
        ("1 2 3 <2", [2]),
        ("1 2 3 4 <3", [2]),
        ("1 2 <1", [1]),
        ("1 2 <1 3", [1]),
        ("1 2 <0 3", []),
        ("1w 2 <1w", []),
    ],
)
def test_a_held_copy_follows_only_rollbacks_of_what_it_holds(steps, kept):
    holding = [CopyPartition("", 2, Label.GOOD, "", 2)]
    assert [each.version_id for each in while_held(holding, 2, {}, history(steps), provisional=False)] == kept


@pytest.fixture(scope="module")
def two_copies(published_shop, tmp_path_factory):
    shop = copy_of(published_shop, tmp_path_factory.mktemp("two"))
    shop.append("contracts/takings.odcs.yaml", WARNING)
    declare(shop, flash={"copy": EAGER, "provisional": True})
    deliver(shop)
    return shop.root


@pytest.fixture
def shop(two_copies, tmp_path):
    shop = copy_of(two_copies, tmp_path)
    deliver(shop)
    return shop


def test_only_a_copy_that_opted_in_gets_warned_rows_and_all_get_waived_ones(shop):
    shop.land(2, 200)
    shop.land(4, 400)
    shop.land(5, -5)
    notes = {each.copy: each.note for each in shop.run().deliveries}
    assert ("2 partitions" in notes["ledger_sheet"], notes["flash"]) == (True, None)
    assert shop.cli("waive", "takings", "not-negative", "--from", day(5), "--to", day(5), "--reason", "x").status == 0
    shop.run()
    assert totals_in(shop, EAGER) == {1: 15, 2: 200, 3: 30, 4: 400, 5: -5}
    assert totals_in(shop, CAREFUL) == {1: 15, 2: 20, 3: 30, 5: -5}
    assert labels_of(shop, CAREFUL) == {1: "good", 2: "stale", 3: "good", 4: "stale", 5: "provisional"}
    status, found = findings(shop, "--copy=ledger_sheet", "--copy=flash")
    assert (status, [(each["kind"], each["rows"]) for each in found["ledger_sheet"]["explained"]]) == (
        0,
        [("provisional", 2)],
    )

    def pull(*options):
        return shop.cli("gate", "takings", *options).status

    assert [pull(), pull("--provisional"), pull("--copy=flash"), pull("--copy=ledger_sheet")] == [1, 0, 0, 1]
    assert pull("--from", day(5), "--to", day(5)) == 0


def test_a_hold_does_not_put_a_copy_behind_that_was_spared_warned_rows(shop):
    shop.land(2, 200)
    shop.land(4, 400)
    shop.run()
    shop.cli("hold", "ledger_sheet", "--reason", "month end")
    assert {each["name"]: each["state"] for each in shop.json("status")["copies"]}["ledger_sheet"] == "held"


def test_one_copy_is_held_while_the_others_go_on(shop):
    shop.land(2, 21)
    shop.run()
    assert shop.json("hold", "ledger_sheet", "--reason", "month end")["deliveries_remaining"] == []
    shop.land(4, 40)
    assert [each.copy for each in shop.run().deliveries] == ["the warehouse", "flash"]
    assert (totals_in(shop, CAREFUL), totals_in(shop, EAGER)[4]) == ({1: 15, 2: 21, 3: 30}, 40)
    held = findings(shop, "--copy=ledger_sheet")[1]["ledger_sheet"]
    assert (held["matches_release"], "month end" in held["message"]) == (2, True)

    assert shop.cli("suspect", "takings", "--from", day(2), "--to", day(2), "--reason", "x").status == 0
    assert labels_of(shop, CAREFUL) == {1: "good", 2: "suspect", 3: "good"}
    assert shop.cli("rollback", "takings", "--to", 1, "--reason", "x").status == 0
    assert (totals_in(shop, CAREFUL), labels_of(shop, CAREFUL)[2]) == ({1: 15, 2: 20, 3: 30}, "stale")
    assert shop.cli("suspect", "takings", "--lift", "--reason", "x").status == 0
    assert shop.cli("rollback", "takings", "--to", 3, "--reason", "x").status == 0
    assert 4 not in totals_in(shop, CAREFUL)
    assert shop.cli("resume", "ledger_sheet", "--reason", "x").status == 0
    assert shop.read(CAREFUL) == shop.read(EAGER)


def test_a_hold_stops_a_delivery_that_is_staged_already(shop, monkeypatch):
    swap = delivering._swap

    def held_first(context, due, *rest):
        if due.target.name == "ledger_sheet":
            assert shop.cli("hold", "ledger_sheet", "--reason", "x").status == 0
        return swap(context, due, *rest)

    monkeypatch.setattr(delivering, "_swap", held_first)
    shop.land(4, 40)
    shop.run()
    assert (4 in totals_in(shop, CAREFUL), 4 in totals_in(shop, EAGER)) == (False, True)


def test_the_gate_names_every_reason_not_to_pull(shop):
    assert shop.json("gate", "takings") == {"open": True, "product": "takings", "release": 1, "reasons": []}
    shop.cli("quarantine", "add", 3, "--reason", "x")
    shop.cli("hold", "receipts", "--reason", "tills are down")
    (shop.root / "published.duckdb").unlink()
    ran = shop.cli("gate", "takings", "--to", day(5), "--json")
    assert (ran.status, ran.json["reasons"]) == (
        1,
        [
            "receipts is on hold (on-call: tills are down)",
            "published.duckdb is yet to get release 1; run: tidegate deliver",
            f"not published: takings {day(4)} and 1 later partition",
            f"suspect: takings {day(2)} (batch 3 of receipts {day(2)} was found bad)",
        ],
    )
    assert "Did you mean flash?" in shop.cli("gate", "takings", "--copy=flsh").err
