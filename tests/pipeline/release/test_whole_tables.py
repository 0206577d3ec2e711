"""dbt tests that look across rows, and those that a contract repeats."""

from collections import Counter

import pytest

from tests.harness import day, refused, released
from tests.pipeline.release.test_dbt_projects import DAY, MODELS, TOTAL, add_product, setting
from tidegate.pipeline.build.blame import Finding, Level, blame


def repeats(*held):
    found = Counter({each: count - 1 for each, count in Counter("".join(held)).items() if count > 1})
    return Finding(Level.FAILS if found else Level.PASSES, len(found), found)


def orphans(*held):
    found = Counter(each for each in "".join(held) if each.islower() and each.upper() not in "".join(held))
    return Finding(Level.FAILS if found else Level.PASSES, len(found), found)


@pytest.mark.parametrize(
    ("test", "published", "candidates", "waived", "blamed"),
    [
        (repeats, {"1": "a"}, {"2": "b", "3": "a", "4": "c", "5": "b"}, "", "35"),
        (repeats, {"1": "a"}, {"2": "ab", "3": "b"}, "", "2"),
        (repeats, {"1": "a"}, {"2": "ab", "3": "b", "4": "c"}, "2", "23"),
        (orphans, {}, {"1": "a", "2": "x", "3": "A"}, "", "2"),
        (orphans, {"1": "A", "2": "a"}, {"1": "B", "3": "C"}, "", "1"),
    ],
)
def test_only_the_partitions_that_bring_a_failure_are_blamed(test, published, candidates, waived, blamed):
    def trial(chosen, keep_published):
        kept = {key: rows for key, rows in published.items() if keep_published or key not in candidates}
        return test(*(kept | {key: candidates[key] for key in chosen}).values())

    assert "".join(blame(list(candidates), trial, Finding(), lambda key, _: key in waived)) == blamed


TESTS = """
models:
  - name: paid_receipts
    columns:
      - name: amount
        data_tests:
          - not_null
          - below: {arguments: {most: 100}}
          - unique: {name: twice, config: {fail_calc: "coalesce(sum(n_records), 0)::int", error_if: "> 2"}}
  - name: sales
    columns:
      - name: receipt
        data_tests: [unique, not_null]
      - name: branch
        data_tests:
          - accepted_values: {name: branches, arguments: {values: ["01", "02"]}}
          - accepted_values: {name: fewer_branches, arguments: {values: ["01"]}, config: {severity: warn}}
          - relationships: {name: in_towns, arguments: {to: ref('towns'), field: branch}}
"""


@pytest.mark.long
def test_tests_see_the_whole_table_and_a_repeated_one_is_judged_once(empty_shop):
    shop = empty_shop
    for name in ("takings", "two_day_takings"):
        (shop.root / f"contracts/{name}.odcs.yaml").unlink()
    shop.edit(f"{MODELS}/schema.yml", "ref('takings')", "ref('sales')")
    shop.append(f"{MODELS}/schema.yml", TESTS)
    shop.edit(
        f"{MODELS}/schema.yml", "- name: receipts", "- {name: receipts, columns: [{name: receipt, tests: [unique]}]}"
    )
    below = "{% test below(model, column_name, most) %} from {{ model }} where {{ column_name }} > {{ most }}"
    shop.write("dbt_project/macros/below.sql", below + "{% endtest %}")
    shop.write("dbt_project/tests/two_days.sql", "select 1 from {{ ref('sales') }} having count(distinct day) < 2")
    branch = "name: branch, logicalType: string"
    columns = [DAY, "name: receipt, logicalType: string, required: true, unique: true"]
    columns += [branch + ", enum: [{value: '01'}, {value: '02'}]"]
    model = "select day, if(amount = 13, null, receipt) as receipt, branch from {{ ref('paid_receipts') }}"
    add_product(shop, "sales", model, columns, setting("inputWindow", "{}"))
    shop.edit("contracts/sales.odcs.yaml", "v3.1.0", "v3.2.0")
    add_product(shop, "towns", "select branch from {{ source('tills', 'branches') }} where town != 'gone'", [branch])
    project = shop.context().project
    sales = project.products["sales"]
    whole = {project.nodes[test.node].name for test in sales.whole_table_tests}
    assert whole == {"twice", "two_days", "in_towns", "source_unique_tills_receipts_receipt"}
    assert {project.nodes[test.node].name: test.rule for test in sales.repeated_tests} == {
        "unique_sales_receipt": "receipt.unique",
        "not_null_sales_receipt": "receipt.required",
        "branches": "branch.enum",
        "source_unique_tills_receipts_receipt": "primary_key",
    }

    shop.land(1, 7)
    shop.land(2, 7)
    assert not shop.run().data_said_no
    assert shop.labels("sales") == {1: "good", 2: "provisional"}

    shop.land(3, 7)
    shop.land(4, 13)
    shop.land(5, 5)
    report = shop.run()
    assert refused(report) == {("sales", 3): ["dbt.twice"], ("sales", 4): ["receipt.required"]}
    assert "twice found 3 failing rows in the whole table" in shop.cli("status", "sales", day(3)).out
    assert f"sales {day(4)} is blocked: receipt has 1 empty value" in shop.cli("status").out
    assert not {"dbt.source_unique_tills_receipts_receipt", "dbt.branches"} & {
        result.rule for result in report.decision.verdicts["sales", day(5)].results
    }
    for rule, number in (("dbt.twice", 3), ("dbt.not_null_sales_receipt", 4), ("receipt.required", 4)):
        assert shop.json("waive", "sales", rule, "--reason", "it is right")["partitions"] == [day(number)]
    assert released(shop.run()) == {("sales", 3), ("sales", 4)}

    shop.land(6, 6)
    assert released(shop.run()) == {("sales", 6)}
    assert [key for key, label in shop.labels("sales").items() if label == "good"] == [1, 5, 6]

    shop.write("landing/branches.csv", "branch,town\n01,gone\n02,Rye\n")
    shop.land(7, 8)
    report = shop.run()
    assert (refused(report), released(report)) == ({("towns", 0): ["dbt.in_towns"]}, {("sales", 7)})

    shop.edit("contracts/sales.odcs.yaml", branch, branch + ", relationships: [{to: towns.branch}]")
    shop.land(8, 9)
    report = shop.run()
    assert (refused(report), released(report)) == ({("towns", 0): ["dbt.in_towns"]}, {("sales", 8)})


@pytest.mark.long
def test_two_tables_are_compared_day_by_day_and_an_old_failure_is_waived_once(shop):
    model = "select day, sum(if(amount = 13, 14, amount)) as total from {{ ref('paid_receipts') }} group by 1"
    add_product(shop, "booked", model, [DAY, TOTAL], setting("inputWindow", "{}"))
    differ = (
        "from {{ ref('takings') }} a full join {{ ref('booked') }} b using (day) where (a.total = b.total) is not true"
    )
    shop.write("dbt_project/tests/agree.sql", differ)
    shop.land(4, 13)
    shop.land(5, 20)
    stopped = {place for place, names in refused(shop.run()).items() if "dbt.agree" in names}
    assert stopped == {("takings", 4), ("booked", 4)}
    assert shop.totals("booked") == {1: 15, 2: 20, 3: 30, 5: 20}

    twice = "select total from {{ ref('booked') }} group by 1 having count(*) > 1"
    shop.write("dbt_project/tests/agree.sql", twice)
    assert refused(shop.run()) == {("booked", 4): ["dbt.agree"]}
    assert "fails without the new partitions too" in shop.cli("status").out
    shop.json("waive", "booked", "dbt.agree", "--reason", "those two days are known")
    shop.land(6, 60)
    shop.land(7, 30)
    assert refused(shop.run()) == {("booked", 7): ["dbt.agree"]}
    assert [shop.labels("booked")[number] for number in (4, 6)] == ["provisional", "good"]
