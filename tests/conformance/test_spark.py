"""Whole projects on Spark, held to what DuckDB makes of them."""

import shutil
from dataclasses import replace

import pytest

from examples.commerce.generate import generate
from examples.commerce.stage import copy_project
from tests.harness import Shop, custom, refused
from tidegate.engines.compare.comparison import compare
from tidegate.engines.relations import stored_rows
from tidegate.errors import TidegateError
from tidegate.storage.records.state import read_state

pytestmark = pytest.mark.cluster


def tasks_done(space):
    """Return how many tasks each executor has finished. Each worker has room for one executor."""
    context = space.spark.cluster.audits.sparkContext._jsc.sc()
    context.listenerBus().waitUntilEmpty()
    listed = context.statusStore().executorList(True)
    found = (listed.apply(index) for index in range(listed.size()))
    return {each.id(): each.completedTasks() for each in found if each.id() != "driver"}


def published(project):
    """Return each published version's fingerprint and file, which is named by its bytes."""
    with project.context().ledger.read() as tx:
        by_product = read_state(tx).published
    return {
        (product, partition): (entry.version.row_count, entry.version.digest, entry.version.rows)
        for product, by_partition in by_product.items()
        for partition, entry in by_partition.items()
    }


def judged(project):
    """Return every result in the ledger, in words."""
    from sqlalchemy import select

    from tidegate.storage.ledger import schema
    from tidegate.storage.records import audits

    context = project.context()
    with context.ledger.read() as tx:
        found = [audits.get(tx, number) for number in tx.scalars(select(schema.audits.c.id).order_by("id")).all()]
    return [[replace(result, failing=bool(result.failing)) for result in each.worded(context.store)] for each in found]


def twin(project, on_spark):
    copy = Shop(shutil.copytree(project.root, project.root.with_name(f"{project.root.name} on Spark")))
    copy.append("tidegate.yaml", on_spark)
    return copy


def test_the_commerce_example_is_the_same_on_both_engines(on_spark, spark, tmp_path, monkeypatch):
    from pyspark.sql.classic.dataframe import DataFrame

    laptop = Shop(tmp_path / "commerce")
    copy_project(laptop.root)
    generate(laptop.root / "landing", days=1, orders_per_day=300)
    assert laptop.cli("validate").status == 0
    cluster = twin(laptop, on_spark)
    assert not laptop.run().data_said_no

    collected, collect, before = [], DataFrame.collect, tasks_done(spark)
    monkeypatch.setattr(DataFrame, "collect", lambda frame: collected.append(rows := collect(frame)) or rows)
    ran = cluster.cli("run")
    assert ran.status == 0, ran.out + ran.err
    done = [count - before.get(executor, 0) for executor, count in tasks_done(spark).items()]
    assert len(done) == 2 and min(done) > 20
    assert 0 < max(map(len, collected)) < 50

    assert published(cluster) == published(laptop) != {}
    assert judged(cluster) == judged(laptop)
    context = laptop.context()
    for name, product in context.project.products.items():
        sides = [
            stored_rows(
                product.table, each.context().store.paths(v[2] for k, v in published(each).items() if k[0] == name)
            )
            for each in (laptop, cluster)
        ]
        found = compare(spark.local, *sides, product.table.key)
        assert found.equal and found.left_rows >= 4

    # DuckDB builds Spark's release again and finds nothing to do.
    cluster.edit("tidegate.yaml", on_spark, "")
    verified = cluster.cli("verify", "daily_revenue", "--rebuild")
    assert verified.status == 0, verified.out + verified.err
    assert cluster.run().decision.released == laptop.run().decision.released
    assert cluster.releases() == laptop.releases() == ["publication"]


def test_a_release_of_duckdbs_is_verified_and_restated_on_spark(on_spark, shop):
    cluster = twin(shop, on_spark)
    verified = cluster.cli("verify", "takings", "--rebuild", "--from", "2026-05-03")
    assert verified.status == 0 and "came out the same" in verified.out, verified.out + verified.err

    for project in (shop, cluster):
        project.land(2, 21)
        assert not project.run().data_said_no
    assert cluster.totals() == {1: 15, 2: 21, 3: 30}
    assert published(cluster) == published(shop)


def test_rejections_controls_seeds_and_dbt_tests_are_the_same(on_spark, empty_shop):
    shop, contract = empty_shop, "contracts/receipts.odcs.yaml"
    rejecting = custom(onFailure="rejectRows", maxRejectedPercent=50)
    repeats = f"quality: [{{id: repeats, metric: duplicateValues, mustBe: 0, {rejecting}}}]"
    shop.edit(contract, "string, primaryKey: true}", f"string, primaryKey: true, {repeats}}}")
    control = "{reconcile: {file: 'landing/{partition}.totals.csv'}, sums: [amount]}"
    shop.append(
        contract, f"    quality: [{{type: custom, engine: tidegate, severity: minor, implementation: {control}}}]\n"
    )
    shop.write("landing/2026-05-01.totals.csv", "rows,amount\n3,6016\n")
    shop.write(
        "landing/receipts/2026-05-01.csv", "receipt,branch,state,amount\nA,01,paid,10\nA,01,paid,5\nB,02,paid,6000\n"
    )
    shop.write("dbt_project/seeds/names.csv", "town,shown,since\nEly,it's 100% \\n,\nRye,,9007199254740993\n")
    shop.edit("dbt_project/models/takings.sql", "day, town,", "day, coalesce(shown, since::string) as town,")
    shop.edit("dbt_project/models/takings.sql", "group by", "inner join {{ ref('names') }} using (town)\ngroup by")
    shop.edit("dbt_project/models/takings.sql", "materialized='table'", "materialized='incremental', unique_key='day'")
    shop.write("dbt_project/dbt_project.yml", "name: shop\nprofile: shop\nseeds: {+column_types: {since: bigint}}\n")
    shop.append("dbt_project/tests/plausible_amount.sql", "{{ config(severity='warn') }}")
    shop.append("tidegate.yaml", "timezone: Europe/Berlin\n")
    cluster = twin(shop, on_spark)

    assert refused(cluster.run()) == refused(shop.run()) == {}
    assert cluster.rows("select town, total from takings order by 2") == [
        ("it's 100% \\n", "10.00"),
        ("9007199254740993", "6000.00"),
    ]
    assert published(cluster) == published(shop)
    assert judged(cluster) == judged(shop)
    failed = {result.rule for audit in judged(cluster) for result in audit if result.outcome == "failed"}
    assert failed == {"repeats", "reconcile", "dbt.plausible_amount"}


def test_validate_names_sql_that_spark_cannot_run(on_spark, empty_shop):
    empty_shop.append("tidegate.yaml", on_spark)
    empty_shop.edit("dbt_project/models/two_day_takings.sql", "select day, sum(total) as", "select day, fsum(total) as")
    empty_shop.edit("contracts/takings.odcs.yaml", "total < 0", "isinf(total)")
    problems = empty_shop.json("validate")["problems"]
    assert [problem["file"] for problem in problems] == [
        "contracts/takings.odcs.yaml",
        "dbt_project/models/two_day_takings.sql",
    ]
    assert "not-negative" in problems[0]["message"] and "`isinf`" in problems[0]["message"]
    assert "`fsum`" in problems[1]["message"]


def test_a_cluster_without_room_is_not_waited_for(on_spark, empty_shop):
    """Other settings end the application that the others share, so it has to start again."""
    empty_shop.append("tidegate.yaml", on_spark.replace('"600m"', '"64g"').replace("{", '{"wait_seconds": 1, ', 1))
    ran = empty_shop.cli("validate")
    assert ran.status == 2 and "gave no executor within 1 seconds" in ran.err


@pytest.mark.parametrize("fault", ["elsewhere", "replaced", "silent", "late"])
def test_a_build_that_read_other_rows_publishes_nothing(on_spark, shop, monkeypatch, fault):
    from tests.engines import broken_dbt

    cluster, other = twin(shop, on_spark), "select '01' as branch, 'Nowhere' as town"
    if fault == "elsewhere":
        broken_dbt.reads_sources_from(monkeypatch, "branches", f"({other})")
    elif fault == "replaced":
        cluster.append("dbt_project/dbt_project.yml", f'on-run-start: ["insert overwrite tills.branches {other}"]\n')
    else:
        (broken_dbt.calls_back_late if fault == "late" else broken_dbt.never_calls_back)(monkeypatch)
    cluster.land(4, 40)
    cause = {"elsewhere": "not from its accepted batches", "replaced": "were replaced"}.get(fault, "swapped")
    with pytest.raises(TidegateError, match=f"{cause}.*Nothing from this build is published"):
        cluster.run()
    assert published(cluster) == published(shop)
