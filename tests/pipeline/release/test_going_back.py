"""From a total that moved to the last good release, for a product whose parent has the same fault."""

import shlex

import pytest

from tests.conftest import copy_of
from tests.harness import day
from tests.incidents.support import declare, do, record

GOOD = {1: 15, 2: 20, 3: 30}


@pytest.fixture(scope="module")
def doubled_shop(published_shop, tmp_path_factory):
    shop = copy_of(published_shop, tmp_path_factory.mktemp("doubled"))
    shop.land(1, 7)
    shop.run()
    shop.land(1, 10, 5)
    shop.land(1, 10, 5, suffix="-again")
    shop.run()
    return shop.root


@pytest.fixture
def doubled(doubled_shop, tmp_path):
    """Release 2 has half of the receipts of 1 May, and release 3 has them twice."""
    return copy_of(doubled_shop, tmp_path)


def test_a_rollback_passes_over_a_short_release_and_takes_the_parent_along(doubled):
    plan = doubled.json("rollback", "two_day_takings", "--plan")
    assert [(each["release"], each["objection"]) for each in plan["candidates"]] == [
        (2, f"receipts {day(1)} is short: 1 row, where it had 2 before"),
        (1, ""),
    ]
    assert (plan["proposed"], plan["to_release"], plan["also"]) == (1, 1, ["takings"])
    alone = doubled.json("rollback", "two_day_takings", "--to", 2, "--alone", "--plan")
    assert (alone["to_release"], {each["product"] for each in alone["changes"]}) == (2, {"two_day_takings"})

    assert doubled.cli("rollback", "two_day_takings", "--reason", "doubled").status == 0
    assert (doubled.totals(), doubled.totals("two_day_takings")) == (GOOD, {1: 15, 2: 35, 3: 50})
    assert [hold["subject"] for hold in doubled.json("status")["holds"]] == ["two_day_takings", "takings"]
    doubled.cli("resume", "two_day_takings", "--reason", "corrected")
    assert doubled.json("status")["holds"] == []


def test_a_total_names_the_repeated_load_and_offers_to_widen_the_incident(doubled):
    declare(doubled, "duplicate", "takings", 1)
    said = doubled.cli("explain", "takings", "total").out
    assert "Release 3 moved it from 57 to 80" in said
    (offer,) = doubled.json("explain", "takings", "total")["total"]["offers"]
    (batch,) = offer["values"]["batches"]
    assert f"Batch {batch} ({day(1)}" in said and "looks like a repeated load: all of the 2 rows" in said
    assert (
        "not of branches" in do(doubled, "widen", 1, "--product=branches", "--batch", batch, "--reason=x", status=2).err
    )
    assert doubled.cli(*shlex.split(offer["command"])[1:]).status == 0
    assert "receipts" in record(doubled)["tables"]
    assert doubled.json("explain", "takings", "total")["total"]["offers"] == []


def test_serving_an_earlier_release_brings_the_parent_into_the_incident(doubled):
    declare(doubled, "wrong-value", "two_day_takings", 1, 2)
    (plan,) = doubled.json("incident", "contain", 1, "serve-earlier", "--plan")["rollbacks"]
    assert (plan["now"]["labels"], plan["proposed"], doubled.totals()[1]) == ({"good": 1, "suspect": 2}, 1, 30)
    for _ in range(2):
        do(doubled, "contain", 1, "serve-earlier")
    assert (doubled.totals(), doubled.releases()[3:]) == (GOOD, ["rollback"])
    assert record(doubled)["tables"] == ["receipts", "takings", "two_day_takings"]
