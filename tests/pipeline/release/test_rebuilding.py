"""What a change rebuilds, what it leaves alone, and how it is taken back."""

import pytest

from tests.harness import day, refused, released
from tidegate.engines.local import dbt_session


@pytest.fixture
def invocations(monkeypatch):
    calls, invoke = [], dbt_session.invoke
    monkeypatch.setattr(dbt_session, "invoke", lambda *a, **k: calls.append(a) or invoke(*a, **k))
    return calls


def outdated(shop):
    products = shop.json("status")["products"]
    return {(p["name"], int(each["partition"][-2:])) for p in products for each in p["partitions"] if each["outdated"]}


def test_a_range_takes_one_dbt_invocation(empty_shop, invocations):
    for number in range(1, 9):
        empty_shop.land(number, number)
    assert len(released(empty_shop.run())) == 16
    assert len(invocations) == 1


def test_a_late_batch_rebuilds_every_partition_whose_window_holds_it(shop):
    shop.land(1, 100, suffix="-late")
    assert released(shop.run()) == {("takings", 1), ("two_day_takings", 1), ("two_day_takings", 2)}
    assert shop.totals("two_day_takings") == {1: 115, 2: 135, 3: 50}


def test_only_changed_rows_are_released(shop):
    shop.land(1, 7, 8)
    report = shop.run()
    assert ([(v.product, v.partition) for v in report.decision.passing], report.decision.release) == (
        [("takings", day(1))],
        None,
    )
    assert (outdated(shop), shop.run().decision.verdicts) == (set(), {})


def test_a_run_for_one_day_judges_that_day_alone(shop):
    shop.land(4, 40)
    shop.land(5, 9000)
    shop.land(6, 60, state="lost")
    report = shop.run(day(4), day(4))
    assert (report.data_said_no, [batch.partition for batch in report.taken]) == (False, [day(4)])


def test_a_run_for_one_day_takes_in_its_whole_window(shop):
    shop.land(4, 40)
    shop.land(5, 50)
    shop.run(day(5), day(5))
    assert shop.totals("two_day_takings")[5] == 90


def test_new_code_leaves_published_days_alone_until_a_backfill(shop):
    shop.edit("dbt_project/models/takings.sql", "as total", "* 2 as total, count(*) as receipts")
    shop.edit(
        "contracts/takings.odcs.yaml", "    quality:", "      - {name: receipts, logicalType: integer}\n    quality:"
    )
    shop.land(4, 40)
    shop.run()
    assert shop.rows("select total::int, receipts from takings order by day") == [
        (15, None),
        (20, None),
        (30, None),
        (80, 1),
    ]
    # It reads the published 3 May, not what today's code would make of that day.
    assert shop.totals("two_day_takings")[4] == 110
    assert outdated(shop) == {("takings", n) for n in (1, 2, 3)}

    assert shop.backfill("takings", outdated=True, publish=False).decision.release is None
    shop.backfill("takings", outdated=True)
    assert (shop.totals("two_day_takings"), outdated(shop)) == ({1: 30, 2: 70, 3: 100, 4: 140}, set())
    assert list(shop.json("query", "from takings", "--release", 1)[0]) == ["day", "town", "total"]


def test_a_new_lookup_table_only_outdates(shop):
    shop.write("landing/branches.csv", "branch,town\n01,Hull\n")
    assert shop.run().decision.verdicts == {}
    assert outdated(shop) == {("takings", n) for n in (1, 2, 3)}


def test_what_a_backfill_breaks_can_be_waived(shop):
    shop.edit("dbt_project/models/takings.sql", "sum(amount)", "sum(amount) - 18")
    assert refused(shop.backfill("takings", outdated=True)) == {("takings", 1): ["not-negative"]}
    assert shop.cli("waive", "takings", "not-negative", "--reason", "rent").status == 0
    shop.backfill("takings", outdated=True)
    assert (shop.totals(), shop.labels()) == ({1: -3, 2: 2, 3: 12}, {1: "provisional", 2: "good", 3: "good"})


def test_a_mistake_in_the_sql_is_not_searched_for_day_by_day(empty_shop, invocations):
    empty_shop.edit("dbt_project/models/takings.sql", "sum(amount)", "sum(amout)")
    for number in range(1, 9):
        empty_shop.land(number, number)
    report = empty_shop.run()
    assert {tuple(names) for names in refused(report).values()} == {("dbt.takings",), ("upstream",)}
    assert len(invocations) == 2
    assert "amout" in empty_shop.cli("status").out
    assert empty_shop.cli("waive", "takings", "dbt.takings", "--reason", "x").status == 1


def test_a_model_that_crashes_on_one_days_rows_stops_that_day(empty_shop):
    empty_shop.edit("dbt_project/models/two_day_takings.sql", "sum(total) as total", "sum(total)::tinyint as total")
    for number, amount in enumerate((1, 2, 300), 1):
        empty_shop.land(number, amount)
    assert refused(empty_shop.run()) == {("two_day_takings", 3): ["dbt.two_day_takings"]}


def test_a_row_without_a_date_does_not_vanish(shop):
    shop.edit("dbt_project/models/takings.sql", "select day,", "select if(amount = 13, null, day) as day,")
    shop.land(4, 40)
    shop.land(5, 50, 13)
    assert refused(shop.run())["takings", 5] == ["day.partitioned", "day.required"]
    assert shop.totals()[4] == 40


def test_a_rollback_reverts_what_was_built_on_it_and_holds(shop):
    shop.land(2, 2000)
    shop.land(4, 40)
    shop.run()
    previewed = shop.json("rollback", "takings", "--plan")
    assert [(c["product"], c["partition"][-1], c["rows_after"]) for c in previewed["changes"]] == [
        ("takings", "2", 1),
        ("takings", "4", None),
        ("two_day_takings", "2", 1),
        ("two_day_takings", "3", 1),
        ("two_day_takings", "4", None),
    ]
    assert shop.cli("rollback", "takings").status == 2
    assert shop.totals()[2] == 2000

    assert shop.json("rollback", "takings", "--reason", "a typo at the till")["release"] == 3
    assert (shop.totals(), shop.totals("two_day_takings")) == ({1: 15, 2: 20, 3: 30}, {1: 15, 2: 35, 3: 50})
    assert "2000" not in shop.read("exports/takings.csv")
    assert shop.run().decision.release is None
    # A second rollback goes further back. It does not undo the first.
    assert shop.json("rollback", "takings", "--plan")["to_release"] == 0

    shop.land(2, 21)
    shop.cli("resume", "takings", "--reason", "corrected")
    shop.run()
    assert shop.totals("two_day_takings") == {1: 15, 2: 36, 3: 51, 4: 70}
