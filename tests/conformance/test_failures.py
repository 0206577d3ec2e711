"""What Spark's errors are taken for, in queries and in builds. A lost connection or executor is never a result."""

import threading
from dataclasses import replace

import pytest
from sqlalchemy import select

from tests.conftest import copy_of
from tests.faults.processes import until
from tidegate import sql
from tidegate.engines.errors import BadData, BadQuery, EngineError, FileError, PassingFailure
from tidegate.engines.factory import workspace_for
from tidegate.project.contracts.tables import Column, Load, Table
from tidegate.storage.ledger import schema
from tidegate.storage.records import batches

pytestmark = pytest.mark.cluster

# Not a constant, so that it fails in a task.
QUOTED = "concat('Connection reset ExecutorLostFailure java.net.SocketException', id)"
LOST = (
    "Job aborted due to stage failure: Task 0 in stage 1.0 failed 4 times, most recent failure: Lost task 0.3 in stage "
    "1.0 (TID 4) (127.0.0.1 executor 3): ExecutorLostFailure (executor 3 exited caused by one of the running tasks)"
)


@pytest.fixture(autouse=True)
def no_pauses(on_spark, monkeypatch):
    monkeypatch.setattr("tidegate.engines.spark.failures._PAUSES_IN_SECONDS", (0, 0))


@pytest.mark.parametrize(
    ("value", "kind"),
    [
        (f"cast({QUOTED} as int)", BadData),
        (f"cast({QUOTED} as boolean)", BadData),
        (f"raise_error({QUOTED})::int", BadData),
        (f"to_number({QUOTED}, '9')", EngineError),
        (f"from_json({QUOTED}, 'a int', map('mode', 'failfast'))", EngineError),
        (f"java_method('java.net.URI', 'create', {QUOTED})", EngineError),
        ("`Connection reset`", BadQuery),
    ],
)
def test_a_value_that_reads_like_a_loss_is_none(spark, value, kind):
    for use in (spark.spark.rows, spark.spark.kept):
        with pytest.raises(EngineError, match="Connection") as raised:
            use(f"select {value} as a from range(1)")
        assert type(raised.value) is kind


def test_a_damaged_file_is_a_file_error(spark):
    rows = spark.as_stored(file := spark.local.write_parquet("select 1 as a"))
    file.write_bytes(b"Connection reset" * 100)
    with pytest.raises(FileError):
        spark.sample(rows, 1)


def losing(monkeypatch, words, times):
    """The statements with these words fail as Spark says that it lost an executor. Return those that were tried."""
    from py4j.protocol import Py4JJavaError
    from pyspark.sql import SparkSession

    tried, run = [], SparkSession.sql

    def sql(session, statement):
        if all(word in statement for word in words):
            tried.append(statement)
            if len(tried) <= times:
                raise Py4JJavaError("An error occurred", session._jvm.org.apache.spark.SparkException(LOST))
        return run(session, statement)

    monkeypatch.setattr(SparkSession, "sql", sql)
    return tried


def test_a_loss_in_a_build_is_recorded_against_nothing(on_spark, shop, monkeypatch):
    def recorded():
        with shop.context().ledger.read() as tx:
            return tx.execute(select(schema.versions)).all()

    shop.append("tidegate.yaml", on_spark)
    shop.append("dbt_project/tests/plausible_amount.sql", " and amount < 1e9")
    before, tried = recorded(), losing(monkeypatch, ["dbt_internal_test", "5000"], 99)
    with pytest.raises(PassingFailure, match=r"lost a connection or an executor.*ExecutorLostFailure"):
        shop.backfill("takings", "2026-05-03", "2026-05-03")
    assert len(tried) == 3 and recorded() == before


@pytest.fixture(scope="module")
def odd_models(on_spark, published_shop, tmp_path_factory):
    shop = copy_of(published_shop, tmp_path_factory.mktemp("odd"))
    shop.append("tidegate.yaml", on_spark)
    table = "{{ config(materialized='table') }}"
    shop.write("dbt_project/models/fine.sql", f"{table} select 7 as seven")
    shop.write("dbt_project/models/bad.sql", f"{table} select cast({QUOTED} as int) as a from range(1)")
    shop.write("dbt_project/models/endless.sql", f"{table} select max(hash(id)) as a from range(0, 1e15::bigint, 1, 1)")
    shop.write("dbt_project/seeds/rates.csv", "rate\n1\n")
    return shop.context()


def build(context, *nodes, timeout=600):
    with workspace_for(context.home, context.project.target) as space:
        return list(space.build(context.project, context.dbt, nodes, timeout).values())


def test_a_table_is_tried_again_and_a_bad_model_is_reported(odd_models, monkeypatch):
    tried = losing(monkeypatch, ["create table", "seven"], 2)
    fine, bad = build(odd_models, "model.shop.fine", "model.shop.bad")
    assert (len(tried), fine.status, bad.status) == (3, "success", "error") and "CAST_INVALID_INPUT" in bad.message


def test_an_insert_is_not_tried_again(odd_models, monkeypatch):
    tried = losing(monkeypatch, ["insert into"], 1)
    with pytest.raises(PassingFailure):
        build(odd_models, "seed.shop.rates")
    assert len(tried) == 1


def test_a_model_that_runs_too_long_is_stopped_and_no_other_job(odd_models, spark):
    context, ended = spark.spark.cluster.audits.sparkContext, []

    def other():
        context.addJobTag("other")
        # It waits for a core, or has one.
        until(context.statusTracker().getActiveJobsIds)
        with pytest.raises(EngineError) as raised:
            spark.spark.rows("select max(hash(id)) from range(0, 1e15::bigint, 1, 1)")
        ended.append(str(raised.value))

    (thread := threading.Thread(target=other)).start()
    try:
        (endless,) = build(odd_models, "model.shop.endless", timeout=4)
    finally:
        until(lambda: context.cancelJobsWithTag("other") or not thread.is_alive())
    assert endless.ran_out_of_time and "other" in ended[0]


def test_stored_rows_are_bound_without_a_copy(odd_models):
    project = odd_models.project
    with odd_models.ledger.read() as tx:
        files = [batch.rows for batch in batches.find(tx) if batch.feed == "receipts"]
    with workspace_for(odd_models.home, project.target) as space:
        retyped = space.local.write_parquet("select 7 as receipt, 1.5 as amount")
        tracker = space.spark.cluster.audits.sparkContext.statusTracker()
        for more, total, is_copied in (([], 80, False), ([retyped], 81.5, True)):
            before = set(tracker.getJobIdsForGroup())
            space.bind_stored(project, "receipts", [*odd_models.store.paths([*files, files[0]]), *more])
            assert bool(set(tracker.getJobIdsForGroup()) - before) == is_copied
            assert space.totals(space.built(project, project.feeds["receipts"].relation), ["amount"])[1] == total


def test_files_that_are_not_the_table_as_they_stand_are_copied(odd_models):
    project, plain = odd_models.project, Table("t", (Column("id", "INTEGER"), Column("a", "DOUBLE")), key=("id",))
    relation = project.feeds["receipts"].relation
    with workspace_for(odd_models.home, project.target) as space:
        stored = [space.local.write_parquet(f"select 1 as id, 0.1::double as a, 1 as {sql.LINE}")] * 2
        for table, rows in (
            (replace(plain, load=Load.UPSERT), [(1, 0.1)]),
            (replace(plain, columns=(plain.columns[0], Column("a", "DOUBLE", dropped=True))), [(1, None)] * 2),
            (replace(plain, columns=(Column("a", "DOUBLE", native="FLOAT"),)), [(0.10000000149011612,)] * 2),
        ):
            space._dbt(project).bind_table(relation, table, space.relation(table, stored), stored=stored)
            assert space.sample(space.built(project, relation), 9) == rows
