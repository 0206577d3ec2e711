import json
import runpy
from random import Random

import pytest

from tests.harness import day
from tests.incidents.support import MODEL, declare, do
from tidegate.engines.local.workspace import open_workspace
from tidegate.operations.fixtures.anonymise import Anonymiser
from tidegate.operations.fixtures.samples import FixtureRows, Join, Shrinker, of_rows
from tidegate.project.contracts.tables import Column

FIXTURE = "regressions/incident_1.json"
PAID = "dbt_project/models/paid_receipts.sql"


def retest(shop):
    return shop.cli("incident", "retest", shop.root / FIXTURE).status


def test_shrinking_keeps_a_pair_that_is_far_apart_and_the_row_that_it_refers_to():
    people = [{"id": str(number)} for number in range(20)]
    visits = [{"person": str(number % 20), "ticket": str(number % 199)} for number in range(200)]
    visits[199]["person"] = "0"
    with open_workspace() as space:
        whole = FixtureRows(
            space,
            of_rows(space, {"people": people, "visits": visits}).tables,
            [Join("visits", ("person",), "people", ("id",))],
        )

        def repeats(sample):
            return bool(space.rows(f"select ticket from {sample.tables['visits']} group by all having count(*) > 1"))

        small = Shrinker(whole, repeats, print).shrink()
        assert ([row["id"] for row in small.rows("people")], [row["ticket"] for row in small.rows("visits")]) == (
            ["0"],
            ["0", "0"],
        )


@pytest.mark.parametrize("seed", range(5))
def test_a_disguise_keeps_shape_and_equality_and_nothing_else(seed):
    disguise, text = Anonymiser(Random(seed)), Column("email")
    first, shouted, other = (
        disguise.value(each, text) for each in ("shop7@example.com", " SHOP7@example.com", "x@example.com")
    )
    assert (shouted, len(first), first[5], first[4].isdigit()) == (f" {first[:5].upper()}{first[5:]}", 17, "@", True)
    assert "example" not in first + other
    assert disguise.value("C0412", text, "C")[0] == "C"
    assert "1989-03-01" <= disguise.value("1990-03-01", Column("born", "DATE")) < "1990-03-01"


@pytest.mark.long
def test_before_the_fix_a_broken_rule_becomes_a_test_without_personal_values(shop):
    paid = "select sum(amount) from receipts where state = 'paid' and day in (select day from {object})"
    rule = f"select sum(total) - ({paid}) from {{object}}"
    shop.append(
        "contracts/takings.odcs.yaml",
        f'      - {{id: adds-up, type: sql, query: "{rule}", mustBe: 0, severity: major}}\n',
    )
    shop.edit("contracts/branches.odcs.yaml", "primaryKey: true}", "primaryKey: true, classification: pii}")
    shop.edit(PAID, "'paid'", "'paid' and amount <> 7")
    shop.land(4, *range(1, 10))
    shop.run()
    declare(shop, "wrong-value", "takings", 4)
    made = shop.json("incident", "fixture", 1)
    assert (made["expect"], made["rows"], made["failed_before"], made["fails_now"]) == ("passes", 3, True, True)
    feeds = json.loads(shop.read(FIXTURE))["feeds"]
    assert "7.00" in [row["amount"] for row in feeds["receipts"]]
    assert {row["branch"] for rows in feeds.values() for row in rows} == {feeds["branches"][0]["branch"]} != {"01"}
    with pytest.raises(AssertionError, match="adds-up fails"):
        runpy.run_path(str(shop.root / "regressions/test_incident_1.py"))["test_incident_1"]()
    shop.edit(PAID, " and amount <> 7", "")
    assert retest(shop) == 0
    assert "is there already" in do(shop, "fixture", 1, status=2).err


@pytest.mark.long
def test_after_a_fix_that_no_rule_sees_the_test_holds_the_rows(shop):
    shop.edit(MODEL, "sum(amount)", "sum(distinct amount)")
    shop.land(4, 5, 6, 5)
    shop.run()
    declare(shop, "wrong-value", "takings", 4)
    assert "Add the rule that would have caught it" in do(shop, "fixture", 1, status=1).err
    shop.edit(MODEL, "sum(distinct amount)", "sum(amount)")
    made = shop.json("incident", "fixture", 1)
    assert (made["expect"], made["rows"], made["failed_before"], made["fails_now"]) == ("rows", 3, True, False)
    assert json.loads(shop.read(FIXTURE))["rows"] == [{"day": day(4), "town": "Ely", "total": "10.00"}]
    shop.edit(MODEL, "sum(amount)", "sum(distinct amount)")
    assert retest(shop) == 1


def test_a_quarantined_batch_becomes_a_test_that_the_contract_still_stops_it(shop):
    shop.write(f"landing/receipts/{day(4)}.csv", "receipt,branch,state,amount\nA,01,paid,1\nB,02,lost,2\nC,01,open,3\n")
    shop.run()
    made = shop.json("incident", "fixture", 1)
    assert (made["expect"], made["rows"], retest(shop)) == ("stopped", 2, 0)
    shop.edit("contracts/receipts.odcs.yaml", "enum: [", "enum: [{value: lost}, ")
    assert retest(shop) == 1
    shop.write(FIXTURE, "{")
    assert retest(shop) == 2
