"""Promise 1, nothing unaudited is readable, and promise 6, a hold wins every race."""

import pytest
from sqlalchemy import delete

from tests.harness import day, refused, released
from tidegate.pipeline.release import publication
from tidegate.storage.ledger import schema

BEFORE = {1: 15, 2: 20, 3: 30}


def meanwhile(monkeypatch, act):
    """Act once, after a run has built and audited its candidates and before it reaches the gate."""
    audit = publication.audit

    def audit_then_act(*arguments):
        monkeypatch.setattr(publication, "audit", audit)
        decision = audit(*arguments)
        act()
        return decision

    monkeypatch.setattr(publication, "audit", audit_then_act)


def test_a_broken_rule_stops_its_day_and_what_reads_it_and_no_other(shop):
    shop.land(4, -7)
    shop.land(5, 50)
    shop.land(6, 60)
    report = shop.run()
    assert refused(report) == {
        ("takings", 4): ["not-negative"],
        ("two_day_takings", 4): ["upstream"],
        ("two_day_takings", 5): ["upstream"],
    }
    assert shop.totals() == BEFORE | {5: 50, 6: 60}
    assert shop.totals("two_day_takings") == {1: 15, 2: 35, 3: 50, 6: 110}
    assert "-7" not in shop.read("exports/takings.csv")
    shown = shop.json("status", "takings", day(4))
    assert [r["rows"] for r in shown["results"] if r["outcome"] == "failed"] == [
        [{"day": day(4), "town": "Ely", "total": "-7.00"}]
    ]


def test_a_dbt_test_that_fails_upstream_stops_its_day_now_and_later_until_waived(shop):
    shop.land(4, 40)
    shop.land(5, 9000)
    assert refused(shop.run())["takings", 5] == ["dbt.plausible_amount"]
    assert refused(shop.run())["takings", 5] == ["dbt.plausible_amount"]
    assert shop.totals() == BEFORE | {4: 40}
    assert "9000.00" in shop.cli("status", "takings", day(5)).out

    assert shop.json("waive", "takings", "dbt.plausible_amount", "--reason", "a real sale")["partitions"] == [day(5)]
    assert released(shop.run()) == {("takings", 5), ("two_day_takings", 5)}
    assert shop.labels()[5] == shop.labels("two_day_takings")[5] == "provisional"
    assert "9000.00" in shop.read("exports/takings.csv")
    assert shop.json("history")["releases"][-1]["waivers"][0]["reason"] == "a real sale"


def test_a_waiver_never_covers_new_data(shop):
    shop.land(4, -7)
    shop.run()
    assert shop.cli("waive", "takings", "not-negative", "--reason", "a refund").status == 0
    shop.land(4, -700)
    assert refused(shop.run())["takings", 4] == ["not-negative"]


def test_only_what_is_failing_can_be_waived(shop):
    assert shop.cli("waive", "takings", "not-negative", "--reason", "in case").status == 1
    assert "Did you mean not-negative?" in shop.cli("waive", "takings", "not_negativ", "--reason", "x").err
    assert "cannot be waived" in shop.cli("waive", "takings", "hold", "--reason", "x").err


@pytest.mark.parametrize("query", ["select nonsense from {object}", "select max(total) from {object} where false"])
def test_a_rule_that_crashes_or_gives_no_result_blocks(shop, query):
    shop.edit("contracts/takings.odcs.yaml", "select count(*) from {object} where total < 0", query)
    shop.land(4, 40)
    report = shop.run()
    assert [r.outcome for r in report.decision.verdicts["takings", day(4)].results if r.blocks] == ["errored"]
    assert shop.totals() == BEFORE


def test_a_rule_without_a_recorded_result_blocks(shop, monkeypatch):
    def lose_a_result():
        with shop.context().ledger.write() as tx:
            tx.execute(delete(schema.results).where(schema.results.c.rule == "not-negative"))

    shop.land(4, 40)
    meanwhile(monkeypatch, lose_a_result)
    assert refused(shop.run())["takings", 4] == ["unaudited"]


def test_a_hold_stops_a_run_under_way_and_all_below_it(shop, monkeypatch):
    shop.land(4, 40)
    meanwhile(monkeypatch, lambda: shop.start("hold", "takings", "--reason", "looks odd").communicate())
    assert refused(shop.run()) == {("takings", 4): ["hold"], ("two_day_takings", 4): ["hold", "upstream"]}
    assert shop.totals() == BEFORE
    assert shop.json("resume", "two_day_takings", "--reason", "x")["still_held_by"][0]["subject"] == "takings"
    shop.cli("resume", "takings", "--reason", "it was fine")
    assert released(shop.run()) == {("takings", 4), ("two_day_takings", 4)}


def test_a_hold_stops_a_large_release_that_was_decided_ahead_of_its_transaction(shop, monkeypatch):
    answer, holding, inside = publication._answer, ["branches"], []

    def answer_then_hold(tx, *arguments):
        inside.append(tx.get_execution_options()["writing"])
        given = answer(tx, *arguments)
        if holding:
            assert shop.cli("hold", holding.pop(), "--reason", "looks odd").status == 0
        return given

    monkeypatch.setattr(publication, "_MANY", 0)
    monkeypatch.setattr(publication, "_answer", answer_then_hold)
    shop.land(4, 40)
    assert refused(shop.run()) == {("takings", 4): ["hold"], ("two_day_takings", 4): ["hold", "upstream"]}
    assert shop.totals() == BEFORE
    shop.cli("resume", "branches", "--reason", "it was fine")
    assert released(shop.run()) == {("takings", 4), ("two_day_takings", 4)}
    assert inside == [False] * 3


def test_containing_works_while_a_contract_is_half_edited(shop):
    shop.append("contracts/takings.odcs.yaml", "  - [unfinished")
    assert shop.cli("hold", "takings", "--reason", "looks odd").status == 0
    status = shop.json("status")
    assert ([hold["reason"] for hold in status["holds"]], status["edited_since_read"]) == (["looks odd"], True)
    assert shop.totals() == BEFORE
    assert shop.cli("run").status == 2


def test_a_slow_run_cannot_undo_a_newer_one(shop, monkeypatch):
    def overtake():
        shop.land(3, 33)
        shop.run()

    shop.land(3, 31)
    meanwhile(monkeypatch, overtake)
    assert refused(shop.run())["takings", 3] == ["inputs"]
    assert (shop.totals()[3], shop.totals("two_day_takings")[3]) == (33, 53)


def test_a_slow_run_cannot_publish_replaced_code(shop, monkeypatch):
    def correct_the_model():
        shop.edit("dbt_project/models/takings.sql", "sum(amount)", "sum(amount) * 2")
        shop.context()

    shop.land(4, 40)
    meanwhile(monkeypatch, correct_the_model)
    assert refused(shop.run())["takings", 4] == ["inputs"]


def test_a_batch_found_bad_during_a_run_is_not_published(shop, monkeypatch):
    shop.land(4, 40)
    meanwhile(monkeypatch, lambda: shop.cli("quarantine", "add", "receipts", day(4), "--reason", "test data"))
    assert "quarantine" in refused(shop.run())["takings", 4]
    assert shop.totals() == BEFORE


def test_the_gate_gives_every_reason_at_once(shop):
    shop.land(4, 9000, -9500)
    shop.cli("hold", "receipts", "--reason", "the tills are being replaced")
    assert refused(shop.run())["takings", 4] == ["dbt.plausible_amount", "not-negative", "hold"]


def test_a_missing_day_waits_until_it_is_waived(shop):
    shop.land(5, 50)
    assert refused(shop.run()) == {("takings", 4): ["arrived"], ("two_day_takings", 4): ["upstream"]}
    shop.cli("waive", "takings", "arrived", "--from", day(4), "--to", day(4), "--reason", "closed that day")
    assert not shop.run().data_said_no
    assert (shop.labels()[4], shop.totals()) == ("provisional", BEFORE | {5: 50})
    shop.land(4, 40)
    shop.run()
    assert (shop.labels()[4], shop.totals("two_day_takings")[5]) == ("good", 90)
