"""`init` and `validate` on small projects: what they draft, refuse and leave alone."""

import pytest

from tests.harness import Shop
from tests.operations.adoption.own import Own
from tidegate import check
from tidegate.operations.adoption.drafts import inline
from tidegate.project import dbt_side_effects, documents
from tidegate.project.contracts.tables import Column
from tidegate.project.dbt.data_tests import accepted_values

MODEL = "dbt_project/models/takings.sql"


@pytest.mark.parametrize(
    ("code", "tables"),
    [
        ('from raw.orders join "Front Desk".Loans using (id)', [("raw", "orders"), ("front desk", "loans")]),
        ("with orders as (from {{ ref('a') }}), b (x) as materialized (select 1) from orders join b on true", []),
        ("select extract(year from sold), a is distinct from b, 'from x' from range(3) -- from y", []),
        ("select * from orders", [("orders",)]),
    ],
)
def test_tables_that_are_read_by_name_are_found(code, tables):
    assert dbt_side_effects.tables_named(code) == tables


@pytest.mark.parametrize(
    ("code", "tables"),
    [
        ('from {{ this.schema }}.seed join {{ target.database }}."{{ schema }}_raw"."Two"', ["seed", "two"]),
        ("from {{ ref('a') }} join raw.b join {{ schema }}.c_{{ n }} join {{ schema }}.f(1)", []),
    ],
)
def test_tables_in_a_computed_schema_are_found(code, tables):
    assert dbt_side_effects.tables_in_computed_schemas(code) == tables


@pytest.mark.parametrize(
    ("type", "given", "allowed"),
    [
        ("VARCHAR", {"values": ["it''s", 1, "1"]}, ("it's", "1")),
        ("VARCHAR", {"values": ["a", "b', 'c"]}, ()),
        ("VARCHAR", {"values": ["a", "{{ var('b') }}"]}, ()),
        ("VARCHAR", {"values": ["other_column"], "quote": False}, ()),
        ("INTEGER", {"values": [1, 2], "quote": False}, (1, 2)),
        ("INTEGER", {"values": [1, True]}, ()),
    ],
)
def test_accepted_values_are_read_as_sql_reads_them(type, given, allowed):
    assert accepted_values(Column("code", type), given) == allowed


@pytest.mark.parametrize(
    "value", ["NO", "010", "10:30", "a: b", "#x", 'say "it\'s"', "", " x", "a\n\tb\x00", "1e3", "é"]
)
def test_any_text_survives_a_draft(value):
    assert documents.parse(f"key: {inline([value])}".encode(), "draft").value == {"key": [value]}


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("{{ source('tills', 'branches') }}", "tills.branches", "takings reads tills.branches by name"),
        ("{{ source('tills', 'branches') }}", "read_csv('../landing/branches.csv')", "lies outside the dbt project"),
        ("'table'", "'table_function'", "takings is a function, so it has no rows to publish"),
    ],
)
def test_what_cannot_be_supported_is_refused_by_name(empty_shop, old, new, says):
    empty_shop.edit(MODEL, old, new)
    ran = empty_shop.cli("validate")
    assert (ran.status, says in ran.err) == (2, True), ran.err


def test_validate_says_how_models_are_rebuilt_and_flags_the_clock(empty_shop):
    empty_shop.edit(MODEL, "sum(amount)", "sum(amount) + 0 * day(current_date)")
    empty_shop.edit(MODEL, "'table'", "'incremental'")
    ran = empty_shop.cli("validate")
    assert f"{MODEL}:2: warning: takings reads the clock (current_date)" in ran.out
    assert "incremental: built afresh from all of its inputs, so is_incremental() is false\n  takings" in ran.out


def test_one_file_gives_a_contract_that_it_passes(tmp_path):
    folder = Shop(tmp_path)
    rows = "".join(f"{n:03};{13 + n % 9}.03.2026;1.{n:03},50;{'ja' if n % 2 else 'no'}\n" for n in range(1, 31))
    file = folder.write("drop/refunds_2026-03-22.csv", "refund_id;paid_on;amount;state\n" + rows)
    drafted = folder.json("init", "--from", file)
    assert drafted["columns"] == {
        "refund_id": "varchar",
        "paid_on": "date",
        "amount": "decimal(18,2)",
        "state": "varchar",
    }
    assert "drop/refunds_{partition}.csv" in folder.read("contracts/refunds.odcs.yaml")
    assert checked(tmp_path, file) == []
    folder.append("drop/refunds_2026-03-22.csv", "031;14.03.2026;2,00;maybe\n")
    assert checked(tmp_path, file) == [("state.invalidValues", "warning")]
    assert "is there already" in folder.cli("init", "--from", file).err


@pytest.mark.parametrize("content", ["March report,,\n,,\nid,day,n\nA,2026-03-01,2\n", "id,day,n,\nA,2026-03-01,2,\n"])
def test_a_title_and_an_empty_column_are_no_columns(tmp_path, content):
    folder = Shop(tmp_path)
    drafted = folder.json("init", "--from", folder.write("sales.csv", content))
    assert drafted["columns"] == {"id": "varchar", "day": "date", "n": "bigint"}


def checked(folder, file):
    found = check(folder / "contracts/refunds.odcs.yaml", file)
    return [(result.rule, result.severity) for result in found.results if result.outcome != "passed"]


def test_a_folder_of_other_things_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert "There is no dbt_project.yml" in Shop(tmp_path).cli("init").err
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.long
def test_one_subgraph_is_observed_and_pages_nobody(tmp_path):
    bakery = Own.copy("bakery", tmp_path)
    (bakery.root / "dbt_packages").mkdir()
    (bakery.root / "dbt_packages/money").symlink_to(bakery.root / "vendor/money")
    bakery.edit("seeds/raw_cafes.csv", "Station", "station@example.com")
    told = bakery.succeeds("init", "--select", "+stg_cafes", "--observe")
    assert "Marked as personal, by their values: raw_cafes.cafe, stg_cafes.cafe." in told
    assert list(bakery.context().project.products) == ["raw_cafes", "stg_cafes"]
    report = bakery.run()
    assert (report.data_said_no, report.notes) == (False, [])
    bakery.edit("contracts/stg_cafes.odcs.yaml", "name: town\n", "name: town\n        required: true\n")
    report = bakery.run()
    assert report.data_said_no
    assert any("recorded and not sent" in note for note in report.notes)
