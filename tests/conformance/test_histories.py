"""Snapshots and incremental models give the same rows on each engine, so a history can change engines."""

import shutil
from datetime import UTC, datetime

import pytest

from tests.conftest import copy_of
from tests.harness import Shop, at
from tidegate import sql
from tidegate.engines.factory import workspace_for
from tidegate.project.project import Relation
from tidegate.storage.records.state import read_state

pytestmark = pytest.mark.cluster

JAN, FEB, MAR = (f"timestamp '2026-0{month}-01 10:00:00.12'" for month in (1, 2, 3))
# Each step's rows. Bo leaves and returns, Cy gains a town and loses it, and one row has no key.
PEOPLE = (
    f"(1, 'Al', 'Ely', {JAN}), (2, 'Bo', 'Rye', {JAN}), (3, 'Cy', null, {JAN}), (null, 'No', 'Ely', {JAN})",
    f"(1, 'Al', 'Hay', {FEB}), (3, 'Cy', 'Ely', {FEB}), (4, 'Di', 'Rye', {JAN}), (null, 'No', 'Hay', {FEB})",
    f"(1, 'Al', 'Ash', {JAN}), (2, 'Bo', 'Rye', {MAR}), (3, 'Cy', null, {MAR})",
)
ROWS = "select {} from {{{{ ref('people') }}}}".format
BY_TIME, BY_CHECK = "strategy='timestamp', updated_at='seen'", "strategy='check', check_cols='all'"
GROWS = ROWS("* {% if load_relation(this) %}, id * 2 as twice {% endif %}")
AS_INSTANT = "seen::{{ 'timestamptz' if target.type == 'duckdb' else 'timestamp_ltz' }}"
SNAPSHOTS = {
    "by_time": (f"{BY_TIME}, unique_key='id', hard_deletes='invalidate'", GROWS),
    "by_instant": (
        f"{BY_TIME}, unique_key=['day', 'size', 'is_odd']",
        ROWS(f"date '2026-01-01' as day, id * 1e10::double as size, id % 2 = 1 as is_odd, {AS_INSTANT} as seen"),
    ),
    "by_check": (
        f"{BY_CHECK}, unique_key=['id', 'name'], hard_deletes='new_record', "
        "dbt_valid_to_current=\"cast('9999-12-31' as date)\", "
        "snapshot_meta_column_names={'dbt_valid_to': 'ended', 'dbt_scd_id': 'version', 'dbt_is_deleted': 'gone'}",
        GROWS,
    ),
}
# The others end with the second step, to save time.
THRICE = ("by_time", "by_check")
MERGE = "incremental_strategy='merge', unique_key='id'"
LATER = "{{% if is_incremental() %}} {1} {{% else %}} {0} {{% endif %}}".format
INCREMENTS = {
    "appended": ("incremental_strategy='append', unique_key='id'", GROWS),
    "replaced": (
        "unique_key='id', on_schema_change='append_new_columns', incremental_predicates=[\"town <> 'Ely'\"], "
        "post_hook={'sql': 'insert into {{ this }} (id) values (99)', 'transaction': false}",
        ROWS("id, " + LATER("town", "name, town")),
    ),
    "synced": (
        "unique_key=['id', 'name'], on_schema_change='sync_all_columns'",
        ROWS("id, name, " + LATER("town, id * 1.5 as size", "seen, id as size")),
    ),
    "merged": (MERGE, LATER(ROWS("*"), f"{ROWS('id, town')} union all {ROWS('id, town')}")),
    "merged_in_part": (
        f"{MERGE}, merge_exclude_columns=['seen'], incremental_predicates=['DBT_INTERNAL_DEST.id < 4'], "
        "merge_update_condition='DBT_INTERNAL_SOURCE.seen > DBT_INTERNAL_DEST.seen', "
        "merge_insert_condition='DBT_INTERNAL_SOURCE.id is not null', on_schema_change='fail'",
        ROWS("*"),
    ),
    "converted": (
        "unique_key='a'",
        LATER(
            "select 0 as a, 0 as b, 0::decimal(10, 2) as c, 'x' as d, date '2026-01-01' as e",
            ROWS("id + 0.5 as a, id + 0.5::double as b, (id * 10 + 995) / 1e3 as c, id * 1e15 as d, seen as e"),
        ),
    ),
}
FAILING = {
    "widened": ("on_schema_change='fail'", LATER("select 1 as a", "select 1 as a, 2 as b"), "out of sync"),
    "retyped": ("on_schema_change='fail'", LATER("select 1 as a", "select '1' as a"), "out of sync"),
    "rounded": ("on_schema_change='fail'", LATER("select 1 as a", "select 1.5 as a"), "out of sync"),
    "narrowed": ("on_schema_change='ignore'", LATER("select 1 as a, 2 as b", "select 1 as a"), "b"),
}
# DuckDB takes any one of the rows.
REPEATED = (MERGE, LATER("select 1 as id, 0 as a", "select 1 as id, 1 as a union all select 1, 2"))


def twin(project, on_spark):
    copy = Shop(shutil.copytree(project.root, project.root.with_name("on Spark")))
    copy.append("tidegate.yaml", on_spark)
    return copy


def three_steps(project):
    """Return each history's rows at the end, or its error."""
    context, found = project.context(), {}
    nodes = {name: f"snapshot.shop.{name}" for name in SNAPSHOTS}
    nodes |= {name: f"model.shop.{name}" for name in (*INCREMENTS, *FAILING, "repeated")}
    with workspace_for(context.home, context.project.target) as space:
        for step in range(3):
            # The clocks go forward between the steps.
            due = [node for name, node in nodes.items() if step < 2 or name in THRICE]
            times = dict.fromkeys(due, datetime(2026, 3 + step, 5, 6, 0, 0, 1200 * step, UTC))
            runs = space.build(context.project, context.dbt, ["model.shop.people", *times], 600, snapshot_times=times)
            for name in [name for name, node in nodes.items() if node in due and runs[node].status != "success"]:
                found[name] = runs[nodes.pop(name)].message
        for name in nodes:
            file = sql.read_parquet([space.fetch(space.built(context.project, Relation("main", name)))])
            columns = sorted(space.local.columns(file))
            found[name] = (
                columns,
                space.local.rows(f"select {', '.join(f'{c}::varchar' for c in columns)} from {file} order by all"),
            )
    return found


@pytest.fixture(scope="module")
def outcomes(on_spark, parsed_shop, tmp_path_factory):
    shop = copy_of(parsed_shop, tmp_path_factory.mktemp("histories"))
    shop.append("tidegate.yaml", "timezone: America/St_Johns\n")
    # It counts the steps in a table of its own.
    steps = " union all ".join(
        f"select * from (values {rows}) t(id, name, town, seen) where (select count(*) from main.steps) = {step}"
        for step, rows in enumerate(PEOPLE, 1)
    )
    counting = "['create table if not exists main.steps (n int)', 'insert into main.steps values (1)']"
    shop.write("dbt_project/models/people.sql", f"{{{{ config(materialized='table', pre_hook={counting}) }}}} {steps}")
    for name, (config, query) in SNAPSHOTS.items():
        text = f"{{% snapshot {name} %}} {{{{ config({config}) }}}} {query} {{% endsnapshot %}}"
        shop.write(f"dbt_project/snapshots/{name}.sql", text)
    for name, (config, query, *_) in (INCREMENTS | FAILING | {"repeated": REPEATED}).items():
        head = f"{{{{ config(materialized='incremental', {config}) }}}}\n-- {{{{ ref('people') }}}}\n"
        shop.write(f"dbt_project/models/{name}.sql", head + query)
    return three_steps(shop), three_steps(twin(shop, on_spark))


@pytest.mark.parametrize("name", [*SNAPSHOTS, *INCREMENTS])
def test_a_history_has_the_same_rows(outcomes, name):
    on_duckdb, on_spark = (each[name] for each in outcomes)
    assert on_spark == on_duckdb
    assert len(on_duckdb[1]) > len(PEOPLE[-1].split("), "))


@pytest.mark.parametrize("name", FAILING)
def test_a_change_of_columns_fails_alike(outcomes, name):
    assert all(isinstance(each[name], str) and FAILING[name][2] in each[name] for each in outcomes)


def test_a_merge_that_duckdb_would_leave_to_chance_fails(outcomes):
    assert "one row for each key" in outcomes[1]["repeated"]


CONTRACT = """apiVersion: v3.2.0
kind: DataContract
id: {0}
version: 1.0.0
schema:
  - name: {0}
    properties:
      - {{name: branch, logicalType: string}}
      - {{name: town, logicalType: string}}
""".format


def test_a_history_changes_engines_and_keeps_its_fingerprints(on_spark, empty_shop):
    shop, branches = empty_shop, "select * from {{ source('tills', 'branches') }}"
    config = f"{{{{ config({BY_CHECK}, unique_key='branch', hard_deletes='invalidate') }}}}"
    shop.write("dbt_project/snapshots/moves.sql", f"{{% snapshot moves %}} {config} {branches} {{% endsnapshot %}}")
    times = (
        f"dbt_{each}, logicalType: timestamp, physicalType: timestamp"
        for each in ("updated_at", "valid_from", "valid_to")
    )
    columns = "".join(f"      - {{name: {each}}}\n" for each in ("dbt_scd_id, logicalType: string", *times))
    shop.write("contracts/moves.odcs.yaml", CONTRACT("moves") + columns)
    config = "{{ config(materialized='incremental', unique_key='branch', full_refresh=false) }}"
    shop.write("dbt_project/models/known.sql", f"{config} {branches}")
    shop.write("contracts/known.odcs.yaml", CONTRACT("known"))

    def step(project, moment, rows):
        project.write("landing/branches.csv", f"branch,town\n{rows}")
        with at(moment):
            assert not project.run().data_said_no
        with project.context().ledger.read() as tx:
            return {name: each[""].version.digest for name, each in read_state(tx).published.items()}

    first = step(shop, "01 06:00", "01,Ely\n02,Rye\n")
    cluster = twin(shop, on_spark)
    second = [step(each, "02 06:00", "01,Hay\n03,Ash\n") for each in (shop, cluster)]
    assert first != second[0] == second[1]
    assert cluster.rows("select town from known order by branch") == [("Hay",), ("Rye",), ("Ash",)]
    ended = "select town, day(dbt_valid_to) from moves order by branch, dbt_valid_from"
    assert cluster.rows(ended) == [("Ely", 2), ("Hay", None), ("Rye", 2), ("Ash", None)]

    cluster.edit("tidegate.yaml", on_spark, "")
    assert step(shop, "03 06:00", "02,Rye\n") == step(cluster, "03 06:00", "02,Rye\n")
