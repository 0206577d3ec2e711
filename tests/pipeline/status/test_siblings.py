"""A block leaves the warehouse consistent, or says that it is not."""

import pytest

from tests.harness import Shop, day, refused
from tests.incidents.support import declare
from tests.market.market import FINE, HUGE, NEGATIVE
from tidegate.operations.runs import pipeline_run
from tidegate.operations.runs.requests import RunRequest
from tidegate.pipeline.gate.plan import Scope

pytestmark = pytest.mark.long


@pytest.fixture
def market(market_template, tmp_path):
    return market_template.copied_to(tmp_path, siblings_wait=True)


def having(market, file):
    return {partition_id for partition_id, files in market.warehouse()[0].items() if file in files}


def not_good(market):
    return {partition_id: label for partition_id, label in market.warehouse()[1].items() if label != "good"}


@pytest.mark.parametrize("remedy", ["waiver", "correction"])
def test_siblings_wait_for_those_partitions_and_go_together(market, remedy):
    market.put(4, NEGATIVE, 1)
    market.put(5, FINE, 3)
    market.put(6, FINE)
    assert refused(market.run()) == {
        ("orders", 1): ["amount.minimum"],
        ("totals", 1): ["sibling"],
        ("two_days", 1): ["sibling"],
        ("two_days", 2): ["sibling"],
        ("all_time", 0): ["sibling"],
    }
    assert having(market, 4) == set()
    assert having(market, 5) == {("orders", 3), ("totals", 3), ("two_days", 3)}
    assert having(market, 6) == {("prices", 0), ("price_list", 0)}
    waiting = {("orders", 1), ("totals", 1), ("two_days", 1), ("two_days", 2), ("all_time", 0)}
    assert not_good(market) == dict.fromkeys(waiting, "stale")
    assert market.export()[1]["totals", 1] == "stale"
    assert (market.cli("gate", "totals").status, market.cli("gate", "totals", "--from", day(2)).status) == (1, 0)
    assert market.json("status", "totals", day(1))["state"] == "waiting"
    if remedy == "waiver":
        assert market.cli("waive", "orders", "amount.minimum", "--reason", "a refund").status == 0
    else:
        market.put(4, FINE, 1)
    assert not market.run().data_said_no
    assert (having(market, 4), len(market.releases())) == (waiting, 3)
    assert not_good(market) == ({("orders", 1): "provisional"} if remedy == "waiver" else {})


def test_a_run_of_the_sibling_alone_waits_too_unless_that_is_waived(market):
    market.put(4, NEGATIVE)
    market.run()
    assert refused(pipeline_run.carry_out(market.context(), RunRequest(Scope(("price_list",))))) == {
        ("price_list", 0): ["sibling"]
    }
    assert market.cli("waive", "price_list", "sibling", "--reason", "it shows no prices").status == 0
    market.run()
    assert having(market, 4) == {("price_list", 0)}
    assert not_good(market) == {("prices", 0): "stale", ("price_list", 0): "provisional"}


def test_what_a_failing_product_reads_waits_with_it_and_its_owner_is_told(market):
    market.put(4, HUGE, 2)
    assert refused(market.run())["two_days", 2] == ["amount.maximum"]
    assert having(market, 4) == set()
    assert [each["subject"] for each in market.json("incident", "list")] == ["two_days"]


def test_without_the_setting_siblings_go_out_as_provisional(market_template, tmp_path):
    market = market_template.copied_to(tmp_path, siblings_wait=False)
    market.put(4, NEGATIVE, 2)
    market.run()
    out = {("totals", 2), ("two_days", 2), ("all_time", 0)}
    assert having(market, 4) == out
    assert not_good(market) == dict.fromkeys(out, "provisional") | {("orders", 2): "stale"}
    assert market.export() == (
        {("totals", 1): {1}, ("totals", 2): {4}},
        {("totals", 1): "good", ("totals", 2): "provisional"},
    )
    asked = market.cli("gate", "totals")
    assert (asked.status, "orders 2026-05-02 failed its audit" in asked.out) == (1, True)
    assert market.cli("gate", "totals", "--provisional").status == 0
    assert "siblings_wait: true" in market.cli("validate").out


SEEDED = {
    "dbt_project.yml": "name: fees\nprofile: fees\n",
    "profiles.yml": "fees: {target: dev, outputs: {dev: {type: duckdb, path: fees.duckdb}}}\n",
    "seeds/charges.csv": "id,fee\n1,5\n2,6\n",
    "models/fees.sql": "select id, fee from {{ ref('charges') }}",
    "models/income.sql": "select sum(fee) as income from {{ ref('charges') }}",
    "models/schema.yml": "models: [{name: fees, columns: [{name: fee, data_tests: [not_null]}]}]",
}


@pytest.mark.parametrize("selected", ["*", "fees income"], ids=["published", "unpublished"])
def test_a_seed_is_input_too_and_init_writes_the_setting(tmp_path, selected):
    project = Shop(tmp_path)
    for name, content in SEEDED.items():
        project.write(name, content)
    assert project.cli("init", "--select", selected).status == 0
    project.run()
    # The same bad file comes back after a good one, and finds its blocked version built already.
    for fee, income in (("", 11), (7, 12), ("", 12)):
        project.write("seeds/charges.csv", f"id,fee\n1,5\n2,{fee}\n")
        project.run()
        assert project.rows("select (select sum(fee)::int from fees) as fees, income::int from income") == [
            (income, income)
        ]
        assert set(project.rows("select label from tidegate_labels")) == {("good" if fee else "stale",)}
        assert len(project.json("incident", "list")) == project.cli("gate", "income").status == (0 if fee else 1)


def test_a_rule_that_is_added_and_taken_out_again_leaves_no_doubt(market):
    market.edit("contracts/prices.odcs.yaml", "minimum: 0", "minimum: 99")
    market.run()
    assert not_good(market) == {("prices", 0): "suspect"}
    market.edit("contracts/prices.odcs.yaml", "minimum: 99", "minimum: 0")
    market.run()
    assert (not_good(market), market.json("incident", "list")) == ({}, [])


def test_an_incident_on_a_feed_reaches_a_product_that_was_kept_back_on_an_earlier_file(market_template, tmp_path):
    market = market_template.copied_to(tmp_path, siblings_wait=False)
    market.put(4, HUGE, 2)
    market.run()
    declare(market, "wrong-value", "sales")
    assert (having(market, 2), not_good(market)["two_days", 2]) == ({("two_days", 2)}, "suspect")
