"""`engine: spark` on a master with two workers, held to what DuckDB gives. All tests share one application."""

import json
import shutil
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import get_args

import pytest

from examples.commerce.generate import generate
from examples.commerce.stage import copy_project
from tests.conformance import spark_servers
from tests.harness import Shop, custom, needs, refused
from tidegate import sql
from tidegate.engines.factory import workspace_for
from tidegate.engines.queries.row_rules import RowsUnderTest
from tidegate.engines.readers.conform import conform
from tidegate.engines.readers.files import read_file
from tidegate.engines.relations import stored_rows
from tidegate.errors import TidegateError
from tidegate.project.contracts import rules
from tidegate.project.contracts.comparison_settings import Tolerance
from tidegate.project.contracts.tables import Column, Load, Table
from tidegate.project.settings.settings_file import find_project
from tidegate.quality.compare.comparison import compare
from tidegate.quality.compare.options import CompareOptions
from tidegate.quality.rules.file_check import read_tables
from tidegate.quality.rules.parts import Part, Parts
from tidegate.quality.rules.rule_context import Baseline, RuleContext
from tidegate.quality.rules.runner import RuleRunner
from tidegate.storage.records.state import read_state
from tidegate.storage.store.files import Store

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def on_spark(tmp_path_factory):
    """The settings that move a project to the cluster."""
    needs(find_spec("pyspark") and shutil.which("java"), "Spark, with Java,")
    from tidegate.engines.spark import cluster

    folder = tmp_path_factory.mktemp("spark")
    with spark_servers.standalone(folder, workers=2) as master, pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        settings = {"master": master, "folder": str(tmp_path_factory.getbasetemp()), "conf": spark_servers.CONF}
        yield f"engine: spark\nspark: {json.dumps(settings)}\n"
        cluster.disconnect()


@pytest.fixture(scope="module")
def space(on_spark, tmp_path_factory):
    project = Shop(tmp_path_factory.mktemp("bare"))
    project.write("tidegate.yaml", f"start: 2026-05-01\n{on_spark}")
    with workspace_for(find_project(project.root)) as space:
        yield space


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


def test_the_commerce_example_is_the_same_on_both_engines(on_spark, space, tmp_path, monkeypatch):
    from pyspark.sql.classic.dataframe import DataFrame

    laptop = Shop(tmp_path / "commerce")
    copy_project(laptop.root)
    generate(laptop.root / "landing", days=1, orders_per_day=300)
    assert laptop.cli("validate").status == 0
    cluster = twin(laptop, on_spark)
    assert not laptop.run().data_said_no

    collected, collect, before = [], DataFrame.collect, tasks_done(space)
    monkeypatch.setattr(DataFrame, "collect", lambda frame: collected.append(rows := collect(frame)) or rows)
    ran = cluster.cli("run")
    assert ran.status == 0, ran.out + ran.err
    done = [count - before.get(executor, 0) for executor, count in tasks_done(space).items()]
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
        found = compare(space.local, *sides, product.table.key)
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


HEADER = "id,sent,it's `odd`,code,weight,price,parent"
GOOD = f"{HEADER},note\n1,2026-05-04 12:00,a\\b,R1,0.3,1.05,,\n2,2026-05-04 13:00,é😀,R2,1e10,2.00,1,\n"
BAD = f"""{HEADER},extra
1,2026-05-04 00:10,N/A,"R1
",0.35,1.01,9,
7,2026-05-03 23:59,,R\\1,-1e10,900,1,
7,2026-05-04 12:00,it's,,1.5e-5,1.005,7,
8.5,2026-05-04 12:00,${{x}},r1,0.7,,,
"""


def test_every_kind_of_rule_gives_the_same_result(space, tmp_path):
    (table,) = read_tables(Path(__file__).with_name("spark_rules.odcs.yaml")).values()
    table = replace(table, rules=(*table.rules, rules.Rule("same_types", rules.SameTypes())))
    store = Store(tmp_path)

    def subject(content):
        path = space.new_file(".csv")
        path.write_text(content)
        typed = read_file(space, path, table, name="t.csv", timezone="Europe/Berlin")
        typed = replace(typed, relation=space.executors.adopt(typed.relation))
        return RowsUnderTest(table, typed, "t.csv", "2026-05-04", "Europe/Berlin")

    good, bad = subject(GOOD), subject(BAD)
    bad = replace(bad, typed=replace(bad.typed, retyped=(("id", "VARCHAR"),)))
    earlier = RuleRunner(space, store).keep(f"select * exclude ({sql.MISTYPED}) from {good.relation}")
    baseline = Baseline({f"2026-05-0{day}": (earlier,) for day in (1, 2, 3)})
    alone = RuleContext(baselines={rule.id: baseline for rule in table.rules}, tables={"parcels": (table, (earlier,))})
    beside = replace(alone, peers={"primary_key": Parts.of([Part("2026-05-03", earlier, "the day before")])})

    outcomes, kinds = set(), {rule.id: type(rule.test) for rule in table.rules}
    runners = RuleRunner(space, store), RuleRunner(space.executors, store)
    for rows, around in ((good, alone), (bad, beside)):
        for ours, theirs in zip(*(judge.results(rows, None, around) for judge in runners), strict=True):
            # Each engine words a crash in its own way.
            words = ours.message if ours.outcome == "errored" else theirs.message
            assert replace(theirs, failing=None, message=words) == replace(ours, failing=None)
            assert evidence(space, store, theirs) == evidence(space, store, ours)
            outcomes.add((kinds[ours.rule], ours.outcome))

    # Reconcile needs a project, and has its test above. Spark refuses nested columns.
    elsewhere = {rules.Reconcile, rules.Nested, rules.Unsupported, rules.Unrunnable}
    every = set(get_args(get_args(rules.Test)[0])) - elsewhere
    assert outcomes >= {(kind, outcome) for kind in every for outcome in ("passed", "failed")}
    assert outcomes >= {(rules.Query, "errored"), (rules.Unsupported, "skipped")}


def evidence(space, store, result):
    return result.failing and space.rows(f"from {sql.read_parquet([store.path(result.failing)])}")


def stored(space, values, columns):
    return space.write_parquet(f"from (values {values}) t({columns})")


def test_patterns_match_the_same_text(space):
    patterns = [
        *("^a$", "(?m)^a$", "^a.$", r"^a\s", r"a\b", r"^[[:alpha:]]+$", r"^[^[:^digit:]]", "[[a]", "[a&&b]", "[]a]"),
        *("(?i)É", r"^\p{Greek}", r"^\pL$", r"\P{^Lu}", "(?P<a_b>a)", "a{", "a{,1}", r"\141", r"\Qa.\E", "(?U)a+"),
    ]
    texts = ("a", "a\n", "a\r", "a\v", "aé", "é", "λ", "A1", "1", "[", "&", "]", "a{", "a{,1}", "a.")
    rows = sql.read_parquet([stored(space, ", ".join(f"({sql.text(text)})" for text in texts), "a")])
    query = f"select a, {', '.join(f'regexp_matches(a, {sql.text(each)})' for each in patterns)} from {rows} order by 1"
    assert space.executors.rows(query) == space.rows(query)


def test_values_are_written_as_the_same_text(space):
    doubles = (
        "0",
        "-0.0",
        "1e7",
        "-12345678.9",
        "1e15",
        "1e16",
        "1.25e100",
        "1e-4",
        "-1.5e-4",
        "1.5e-5",
        "nan",
        "-inf",
    )
    others = "timestamptz '2026-05-01 10:00:00.12+02', timestamp '1500-01-01 10:00', 0::decimal(20, 10), true"
    rows = sql.read_parquet(
        [stored(space, ", ".join(f"({n}, '{d}'::double, {others})" for n, d in enumerate(doubles)), "n, a, b, c, d, e")]
    )
    query = f"select n, {', '.join(f'{column}::varchar' for column in 'abcde')} from {rows} order by 1"
    assert space.executors.rows(query) == space.rows(query)


def test_stored_files_read_as_the_same_table(space):
    columns = (Column("id", "BIGINT"), Column("code"), Column("added", "DATE"), Column("gone", dropped=True))
    old = stored(space, "(1, 7, 'x', 1), (2, 8, 'x', 2)", f"id, code, gone, {sql.LINE}")
    new = stored(space, "(1::bigint, 'A', date '2026-05-01', 1)", f"id, code, added, {sql.LINE}")
    old = old.rename(old.with_name("[1] {a,b}.parquet"))
    for load, files, count in ((Load.APPEND, [old, new, old], 5), (Load.UPSERT, [new, old, new], 2)):
        query = f"from {stored_rows(Table('t', columns, key=('id',), load=load), files)} order by 1, 2"
        assert space.executors.rows(query) == space.rows(query) and len(space.rows(query)) == count


@pytest.mark.parametrize("text_is_a_date", [False, True])
def test_a_models_values_convert_or_fail_alike(space, text_is_a_date):
    values = (
        "(1.50, 0.1::double + 0.2, 3000000000, timestamp '2026-05-01 10:00', 0.1, timestamp '2026-05-01',"
        "'2026-05-01'), (2.00, 1.005, 7, timestamp '2026-05-01', 123456789.12345678912, null, 'soon')"
    )
    types = (
        "BIGINT",
        "DECIMAL(10,2)",
        "INTEGER",
        "DATE",
        "DOUBLE",
        "TIMESTAMPTZ",
        "DATE" if text_is_a_date else "VARCHAR",
    )
    table = Table("t", tuple(map(Column, "abcdefg", types)))
    rows = sql.read_parquet([stored(space, values, "a, b, c, d, e, f, g")])
    ours = conform(space, rows, table).relation
    theirs = sql.read_parquet(
        [space.executors.write_parquet(f"from {conform_in_place(space.executors, rows, table).relation}")]
    )
    assert space.rows(f"from {theirs}") == space.rows(f"from {ours}")
    assert space.value(f"select sum(cardinality({sql.MISTYPED})) from {theirs}") == 5 + text_is_a_date


@pytest.mark.parametrize(
    ("key", "options", "on_executors"),
    [
        (["id"], CompareOptions(), True),
        ([], CompareOptions(), True),
        (["id"], CompareOptions(numbers=Tolerance(tolerance=1)), False),
    ],
)
def test_comparisons_find_the_same_differences(space, key, options, on_executors):
    from tidegate.engines.local.workspace import open_workspace

    big = 2**63 - 1
    left = f"(1, {big}, 1e10::double), (2, {big}, 'nan'), (null, 0, 1), (3, 1, 1), (3, 2, 1), (4, null, 0), (6, 1, 0)"
    right = (
        f"(1, {big}, 2e10::double), (2, {big}, 'nan'), (null, 0, 1), (3, 1, 1), (5, 1, 1), (4, 1, 0), (6, 1, '-0.0')"
    )
    sides = [sql.read_parquet([stored(space, values, "id, big, float")]) for values in (left, right)]
    before = sum(tasks_done(space).values())
    with open_workspace() as plain:
        expected = compare(plain, *sides, key, options)
    assert repr(compare(space, *sides, key, options)) == repr(expected) and not expected.equal
    assert (sum(tasks_done(space).values()) > before) == on_executors


def test_a_cluster_without_room_is_not_waited_for(on_spark, empty_shop):
    """It comes last, because other settings end the application that the others share."""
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
