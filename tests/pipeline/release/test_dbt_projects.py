"""Other shapes of dbt project and contract."""

import duckdb
import pytest

from tests.harness import day, refused, released
from tidegate.project.contracts.landing_paths import name_order
from tidegate.storage.records import batches

MODELS = "dbt_project/models"


def add_product(shop, name, model, columns, extra="", contract=None):
    shop.write(f"{MODELS}/{name}.sql", model)
    table = f"  - name: {name}\n{extra}    properties:\n" + "".join(f"      - {{{column}}}\n" for column in columns)
    if contract:
        shop.append(f"contracts/{contract}.odcs.yaml", table)
    else:
        head = f"apiVersion: v3.1.0\nkind: DataContract\nid: {name}\nversion: 1.0.0\nschema:\n"
        shop.write(f"contracts/{name}.odcs.yaml", head + table)


def setting(name, value):
    return f"    customProperties: [{{property: {name}, value: {value}}}]\n"


DAY = "name: day, logicalType: date, partitioned: true"
TOTAL = "name: total, logicalType: number"


def test_seeds_ephemeral_and_incremental_models_under_a_profile_schema_and_alias(empty_shop):
    shop = empty_shop
    shop.write(
        "dbt_project/profiles.yml", "shop: {target: dev, outputs: {dev: {type: duckdb, path: own.duckdb, schema: bi}}}"
    )
    shop.write("dbt_project/seeds/rates.csv", "rate\n3\n")
    shop.write(f"{MODELS}/rate.sql", "{{ config(materialized='ephemeral') }} select rate from {{ ref('rates') }}")
    shop.edit(
        f"{MODELS}/schema.yml", "- name: receipts", "- {name: receipts, meta: {external_location: landing/nowhere.csv}}"
    )
    add_product(
        shop,
        "converted",
        """{{ config(materialized='incremental', schema='marts', alias='Converted_Takings') }}
        select day, sum(amount * rate) as total from {{ ref('paid_receipts') }}, {{ ref('rate') }}
        {% if is_incremental() %} where day > (select max(day) from {{ this }}) {% endif %} group by 1""",
        [DAY, TOTAL],
        setting("inputWindow", "{}"),
    )
    shop.land(2, 20)
    shop.run()
    shop.land(1, 10)
    assert not shop.run().data_said_no
    assert shop.totals("converted") == shop.totals("bi_marts.Converted_Takings") == {1: 30, 2: 60}
    with duckdb.connect(shop.root / "published.duckdb", read_only=True) as db:
        assert db.execute("select sum(total) from bi_marts.Converted_Takings").fetchall() == [(90,)]
    assert sorted(path.name for path in (shop.root / "dbt_project").iterdir()) == [
        "dbt_project.yml",
        "models",
        "profiles.yml",
        "seeds",
        "tests",
    ]


def test_products_without_a_window_or_without_partitions_depend_on_everything(shop):
    running = "select day, sum(sum(total)) over (order by day) as total from {{ ref('takings') }} group by 1"
    add_product(shop, "running", running, [DAY, TOTAL])
    add_product(shop, "overall", "select sum(total) as total from {{ ref('takings') }}", [TOTAL])
    shop.run()
    shop.land(2, 21)
    assert {partition_id for partition_id in released(shop.run()) if partition_id[0] in ("running", "overall")} == {
        ("running", 2),
        ("running", 3),
        ("overall", 0),
    }
    assert (shop.totals("running"), shop.rows("from overall")) == ({1: 15, 2: 36, 3: 66}, [(66,)])
    shop.land(4, 40, state="lost")
    shop.land(5, 50)
    stopped = refused(shop.run())
    assert stopped["running", 5] == stopped["overall", 0] == ["quarantine"]


def test_a_month_waits_for_all_its_days(shop):
    shop.edit("tidegate.yaml", "2026-05-01", "2026-05-30")
    month = "select date_trunc('month', day) as day, sum(amount) as total from {{ ref('paid_receipts') }} where day >= '2026-05-30' group by 1"  # noqa: E501
    extra = "    customProperties: [{property: grain, value: month}, {property: inputWindow, value: {}}]\n"
    add_product(shop, "monthly", month, [DAY, TOTAL], extra)
    shop.land(30, 30)
    assert refused(shop.run()) == {("monthly", 5): ["arrived"]}
    shop.land(31, 31)
    assert shop.cli("run").status == 0
    assert shop.rows("from monthly") == [("2026-05-01", 61)]


def test_one_contracts_products_go_together(shop):
    model = "select day, sum(amount) as total from {{ ref('paid_receipts') }} group by 1"
    add_product(shop, "plain", model, [DAY, TOTAL], setting("inputWindow", "{}"), contract="takings")
    shop.land(4, -4)
    report = shop.run()
    assert refused(report)["plain", 4] == ["together"]
    assert released(report) == {("plain", n) for n in (1, 2, 3)}


def test_a_products_key_is_unique_across_its_partitions(shop):
    model = "select day, amount as total from {{ ref('paid_receipts') }}"
    add_product(shop, "amounts", model, [DAY, TOTAL + ", primaryKey: true"], setting("inputWindow", "{}"))
    shop.land(4, 20)
    assert refused(shop.run()) == {("amounts", 4): ["primary_key"]}
    assert f"already held by the partition {day(2)}" in shop.cli("status").out
    shop.land(2, 22)
    assert not shop.run().data_said_no


@pytest.mark.long
def test_dbt_severities_and_a_failure_that_only_shows_across_days(empty_shop):
    empty_shop.append(
        f"{MODELS}/schema.yml",
        """
models:
  - name: paid_receipts
    columns:
      - {name: amount, data_tests: [unique]}
      - name: branch
        data_tests: [{accepted_values: {arguments: {values: ["01"]}, config: {severity: warn}}}]
""",
    )
    empty_shop.land(1, 1)
    empty_shop.land(2, 2, branch="02")
    empty_shop.land(3, 7)
    empty_shop.land(4, 7)
    stopped = refused(empty_shop.run())
    assert stopped["takings", 4] == ["dbt.unique_paid_receipts_amount"]
    assert ("takings", 3) not in stopped
    assert empty_shop.labels() == {1: "good", 2: "provisional", 3: "good", 4: "stale"}


def test_upsert_replaces_a_key_in_an_earlier_day(shop):
    shop.edit("contracts/receipts.odcs.yaml", "    properties:", setting("load", "upsert") + "    properties:")
    shop.write(f"landing/receipts/{day(4)}.csv", "receipt,branch,state,amount\nR1-1,01,paid,11\n")
    assert not shop.run().data_said_no
    assert shop.totals() == {1: 5, 2: 20, 3: 30, 4: 11}


def test_names_are_ordered_as_people_do():
    names = ["1767000000.123.csv", "1767000000.5.csv", "a.csv", "a (1).csv", "a-2.csv.gz", "a_part02.csv"]
    names += ["A_Part9.csv", "a_part10.csv", "B.csv", "d2/z.csv", "d10/a.csv", "v1.9.csv", "v1.10.csv"]
    assert sorted(set(names), key=name_order) == names


def test_a_later_part_wins_and_what_was_built_in_another_order_is_rebuilt_in_that(shop, monkeypatch):
    shop.edit("contracts/receipts.odcs.yaml", "    properties:", setting("load", "upsert") + "    properties:")
    for part in (2, 10):
        shop.write(f"landing/receipts/{day(4)}_part{part}.csv", f"receipt,branch,state,amount\nR4,01,paid,{part}\n")
    with monkeypatch.context() as earlier:
        earlier.setattr(batches, "name_order", str)
        shop.run()
    assert shop.totals()[4] == 2
    assert ": 0 gaps" in shop.cli("verify", "takings", "--rebuild", "--from", day(4)).out
    shop.run()
    assert shop.totals()[4] == 10
    assert shop.cli("backfill", "takings", "--from", day(4), "--to", day(4), "--inputs-of", 2).status == 0
    assert shop.totals()[4] == 2


def test_each_day_sees_the_latest_snapshot_at_or_before_it(empty_shop):
    shop = empty_shop
    shop.edit("contracts/branches.odcs.yaml", "landing/branches.csv", '"landing/branches/{partition}.csv"')
    shop.edit("contracts/branches.odcs.yaml", "    properties:", setting("load", "snapshot") + "    properties:")
    shop.write(f"landing/branches/{day(1)}.csv", "branch,town\n01,Ely\n")
    shop.write(f"landing/branches/{day(3)}.csv", "branch,town\n01,Hull\n")
    for number in (1, 2, 3):
        shop.land(number, number)
    assert not shop.run().data_said_no
    assert shop.rows("select town from takings order by day") == [("Ely",), ("Ely",), ("Hull",)]
