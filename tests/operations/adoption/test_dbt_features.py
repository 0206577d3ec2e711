"""Packages with tables of their own, constraints, unit tests, functions and microbatch models work as in plain dbt."""

from datetime import UTC, datetime, timedelta

import duckdb
import pytest

from tests.harness import at, day, refused, released
from tests.operations.adoption.own import Own
from tidegate.engines.local.batch_runs import batches_with_rows
from tidegate.project.contracts.tables import Window
from tidegate.project.dbt.features import microbatch
from tidegate.project.dbt.features.hooks import Hooks

DAYS = [(start := datetime(2026, 5, n, tzinfo=UTC), start + timedelta(days=1)) for n in range(1, 9)]


@pytest.mark.long
def test_a_project_with_constraints_functions_unit_tests_and_logs(tmp_path):
    garage = Own.copy("garage", tmp_path)
    told = garage.succeeds("init")
    for named in (
        "The package logbook keeps 2 tables about dbt's runs (entries, runs)",
        "Hooks keep 1 table about dbt's runs (run_log)",
        "A hook of plates writes to by_hand, which the project does not create",
        "lacks these functions: repairs_over, with_tax",
    ):
        assert named in told
    drafted = {path.name.split(".")[0] for path in garage.root.glob("contracts/*")}
    assert drafted == {"cars", "invoices", "plates", "raw_cars", "repairs"}
    assert [test.rule for test in garage.context().project.products["invoices"].repeated_tests] == ["primary_key"]
    assert not garage.run().data_said_no
    assert garage.rows("from repairs order by 1") == [(1, 1, 120), (2, 2, 60), (3, None, 12)]
    assert garage.rows("from invoices order by 1") == [(1, 120), (2, 60)]

    # The history goes on from a table without constraints, and the unit test expects a row too many.
    garage.append("seeds/raw_repairs.csv", "4,3,1000\n")
    garage.edit("models/schema.yml", "rows: [{repair_id: 1}]}", "rows: [{repair_id: 0}]}")
    assert refused(garage.run())["invoices", 0] == ["dbt.check_constraint_invoices_gross", "dbt.only_new_repairs"]

    garage.edit("seeds/raw_cars.csv", "2,CD34\n", "")
    stopped = refused(garage.run())
    assert stopped["repairs", 0][0] == stopped["cars", 0][0] == "dbt.foreign_key_constraint_repairs_car_id"

    reference = "- name: car_id\n        relationships: [{to: cars.car_id}]"
    garage.edit("contracts/repairs.odcs.yaml", "- name: car_id", reference)
    assert [test.rule for test in garage.context().project.products["repairs"].repeated_tests] == ["car_id.in.cars"]


@pytest.mark.long
def test_a_microbatch_model_takes_its_partitions_and_window_from_dbt(tmp_path):
    ferry = Own.copy("ferry", tmp_path)

    def land(number, *rows):
        lines = "".join(f"{ticket},{day(on)} {hour:02}:00:00,{seats}\n" for ticket, on, hour, seats in rows)
        ferry.write(f"drop/{day(number)}.csv", "ticket,boarded_at,seats\n" + lines)

    for number in range(1, 6):
        land(number, (number * 10, number, 9, "1"), (number * 10 + 1, number, 10, "2"))
    with at("20 12:00"):
        assert "misses a row that lands outside the inputWindow of boardings" in ferry.succeeds("init")
        table = ferry.context().project.tables["boardings"]
        assert (table.partition_column, table.grain, table.window) == ("boarded_at", "day", Window(2, 2))
        assert not ferry.run().data_said_no
        # Nothing from before `begin`, and each day is numbered by itself.
        expected = [(number * 10 + n, n + 1) for number in range(2, 6) for n in (0, 1)]
        assert ferry.rows("select ticket, place from boardings order by 1") == expected

        # The late row has to get through the view above it too.
        land(6, (60, 6, 9, "1"), (42, 4, 8, "1"))
        assert released(ferry.run()) == {(name, number) for name in ("passes", "boardings") for number in (4, 6)}
        assert ferry.rows("select place from boardings where ticket = 40") == [(2,)]

        # dbt calls it a partial success when some batches fail. A monitor would stop this row sooner.
        ferry.edit("tidegate.yaml", "sensitivity: normal", "sensitivity: off")
        land(7, (70, 7, 9, "9000000000"))
        assert refused(ferry.run())["boardings", 7] == ["dbt.boardings"]
        assert "Conversion Error" in ferry.cli("status").out


@pytest.mark.long
def test_init_under_warn_error_names_what_dbt_would_do_otherwise(tmp_path, monkeypatch):
    own = Own(tmp_path)
    for name, text in {
        "dbt_project.yml": "name: p\nprofile: p\nflags: {warn_error: true}\nlog-path: elsewhere",
        "profiles.yml": "p: {target: dev, outputs: {dev: {type: duckdb}}}",
        "selectors.yml": "selectors: [{name: usual, default: true, definition: 'tag:daily'}]",
        "models/first.sql": "select 1 as n",
        "models/second.py": "import os\ndef model(dbt, _):\n    return dbt.ref('first').limit(int(os.getenv('N', 1)))",
        "tests/none.sql": "from {{ ref('first') }}",
    }.items():
        own.write(name, text)
    assert "log-path" in own.cli("init").err
    own.edit("dbt_project.yml", "log-path: elsewhere", "")
    monkeypatch.setenv("DBT_TARGET", "production")
    told = own.succeeds("init")
    assert (tmp_path / "contracts/second.odcs.yaml").exists()
    for named in ("The default selector does not apply", "second reads the environment itself", "DBT_TARGET is set"):
        assert named in told


@pytest.mark.parametrize(
    ("size", "back", "grain", "reach"), [("day", None, "day", 1), ("hour", 3, "day", 1), ("month", 2, "day", 62)]
)
def test_a_lookback_is_covered_by_whole_partitions(size, back, grain, reach):
    assert microbatch.reach({"batch_size": size, "lookback": back}, grain) == reach


@pytest.mark.parametrize(
    ("value", "positions"),
    [
        ("date '2026-05-03'", {2}),
        ("timestamp '2026-05-03 23:59:59'", {2}),
        ("timestamptz '2026-05-03 23:00:00-02'", {3}),
        # As text it sorts before that day's midnight, which is how dbt compares it.
        ("'2026-05-03'", {1}),
        ("null::date", set()),
    ],
)
def test_rows_are_placed_in_batches_as_dbt_places_them(value, positions):
    with duckdb.connect() as db:
        db.execute("set TimeZone = 'Pacific/Auckland'")
        assert batches_with_rows(db, DAYS, f"(select {value} as moment)", "moment") == positions


def test_only_neighbouring_batches_without_rows_are_joined():
    spans = [(start.day, end.day) for start, end in microbatch.joined([*DAYS[:6], DAYS[7]], {3})]
    assert spans == [(1, 2), (2, 4), (4, 5), (5, 7), (8, 9)]


@pytest.mark.parametrize(
    ("code", "can_be_joined"),
    [
        ("{{ config(post_hook='analyze {{ this }}') }} select 1 as this from {{ ref('a') }}", True),
        ("select '{{ model.batch.event_time_start }}'", False),
        ("select * from {{ this }}", False),
        ("select 1 {% if is_incremental() %} where false {% endif %}", False),
    ],
)
def test_a_model_that_looks_at_its_batch_or_itself_runs_every_batch(code, can_be_joined):
    assert microbatch.depends_only_on_its_inputs(code) == can_be_joined


def hooks(*operations, package="own", parents=()):
    def node(kind, name, code, package, parents=()):
        about = {"resource_type": kind, "name": name, "alias": name, "package_name": package, "raw_code": code}
        return about | {"config": {}, "tags": ["on-run-end"], "depends_on": {"macros": [], "nodes": parents}}

    nodes = {"log": node("model", "log", "select 1", package, parents)}
    nodes |= {f"hook{n}": node("operation", f"hook{n}", code, package) for n, code in enumerate(operations)}
    return Hooks({"nodes": nodes, "sources": {}, "macros": {}, "metadata": {"project_name": "own"}})


@pytest.mark.parametrize(
    ("found", "is_own"),
    [
        (hooks("insert into {{ ref('log') }} values (1)"), True),
        (hooks("{% set t = ref('own', 'log') %} delete from {{ t }}"), True),
        (hooks('update {{ target.schema }}."LOG" set a = 1'), True),
        (hooks("insert into other select * from {{ ref('log') }}"), False),
        (hooks("insert into {{ ref('log') }} values (1)", parents=["source.sales"]), False),
        (hooks("select 1", package="observer"), True),
        (hooks("select 1", package="observer", parents=["source.sales"]), False),
        (hooks(package="calendar"), False),
    ],
)
def test_a_table_about_runs_is_kept_by_hooks_and_made_from_no_data(found, is_own):
    assert ("log" in found.own_tables) == is_own


@pytest.mark.parametrize(
    ("operations", "runs"),
    [
        (["insert into audit.runs values (1)"], False),
        (["insert into audit.runs values (1)", "create table if not exists audit.runs (a int)"], True),
        (["insert into {{ var('table') }} values (1)"], True),
        (["insert into runs values (1); delete from log"], True),
        (["analyze; comment on table log is 'x';"], False),
        (["create unique index one on log (a)"], True),
    ],
)
def test_a_hook_is_left_out_only_if_it_cannot_bear_on_a_build(operations, runs):
    assert (hooks(*operations).why_not_run("hook0", operations[0]) is None) == runs
