"""What `engine: spark` refuses before Spark is started. These tests need no Spark."""

import sys

import pytest

from tidegate import extras
from tidegate.errors import InvalidProject
from tidegate.project.contracts.tables import Column, Table
from tidegate.project.dbt.spark_limits import _unlike_duckdb
from tidegate.project.settings.settings_file import read_settings


def test_what_spark_cannot_do_is_refused_by_name(empty_shop):
    shop = empty_shop
    shop.append("contracts/branches.odcs.yaml", "      - {name: opens, logicalType: time}\n")
    shop.append("contracts/branches.odcs.yaml", "      - {name: extras, logicalType: object}\n")
    shop.edit("contracts/takings.odcs.yaml", "total < 0", "java_method('java.lang.Math', 'random') < 0")
    shop.edit(
        "dbt_project/models/takings.sql", "'table'", "'incremental', full_refresh=false,\n incremental_strategy='own'"
    )
    shop.write("dbt_project/macros/own.sql", "\n{% macro duckdb__snapshot_get_time() %} now() {% endmacro %}")
    shop.edit("dbt_project/models/schema.yml", "  - name: tills\n", "  - name: tills\n    database: raw\n")
    shop.edit("contracts/takings.odcs.yaml", ", partitioned: true", "")
    shop.edit("contracts/takings.odcs.yaml", "inputWindow, value: {before: 0, after: 0}", "tier, value: 3")
    shop.write("dbt_project/rates.csv", "rate\n1\n")
    shop.append("dbt_project/models/paid_receipts.sql", "and exists (from 'rates.csv')")
    (shop.root / "dbt_project/models/two_day_takings.sql").unlink()
    shop.write("dbt_project/models/two_day_takings.py", "def model(dbt, session):\n    return dbt.ref('takings')\n")
    shop.context()

    shop.append("tidegate.yaml", "engine: spark\n")
    ran = shop.cli("validate")
    assert ran.status == 2
    for said in (
        "branches.opens is time",
        "branches.extras is json",
        "not-negative calls java_method()",
        "models/takings.sql:2",
        "takings keeps history, and Spark lacks the strategy own",
        "macros/own.sql:2",
        "duckdb__snapshot_get_time changes how dbt keeps history",
        "receipts is in the database raw",
        "paid_receipts reads rates.csv directly, which Spark",
        "two_day_takings is a Python model",
    ):
        assert said in ran.err


@pytest.mark.parametrize(
    ("config", "refused"),
    [
        ({"incremental_strategy": "merge", "unique_key": ["a", "b"], "merge_update_columns": ["c"]}, []),
        ({"incremental_strategy": "merge", "merge_clauses": {"when_matched": []}}, ["merge_clauses"]),
        ({"unique_key": "concat(a, ',', b) || ','"}, []),
        ({"unique_key": "a, b"}, ["unique_key"]),
        ({"dbt_valid_to_current": "'infinity'::timestamp"}, ["dbt_valid_to_current"]),
        ({"hard_deletes": "invalidate"}, []),
        ({"hard_deletes": "invalidate", "snapshot_meta_column_names": {"dbt_valid_from": "Since"}}, ["updated_at"]),
    ],
)
def test_a_history_that_spark_would_keep_otherwise_is_refused(config, refused):
    table = Table("t", (Column("dbt_valid_from", "TIMESTAMP"), Column("since")))
    assert [key for key, *_ in _unlike_duckdb(config, table)] == refused


def test_the_missing_extra_is_named_and_looking_needs_none(shop, monkeypatch):
    shop.append("tidegate.yaml", "engine: spark\n")
    # As on a machine without the extra.
    monkeypatch.setitem(sys.modules, "tidegate.engines.spark.workspace", None)
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    ran = shop.cli("validate")
    assert ran.status == 2 and 'pip install "tidegate[spark]"' in ran.err
    assert shop.totals() == {1: 15, 2: 20, 3: 30}

    monkeypatch.setattr(extras, "find_spec", lambda name: True)
    assert "Set `spark.folder` to a plainer path" in shop.cli("validate").err


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ("{conf: {spark.sql.ansi.enabled: false}}", "Tidegate sets spark.sql.ansi.enabled itself"),
        ("{conf: {spark.master: local}}", "Use `spark.master`"),
        ("{master: 'spark.example:7077'}", "spark://HOST:7077"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(setting, said):
    with pytest.raises(InvalidProject, match=said):
        read_settings(f"start: 2026-05-01\nspark: {setting}\n".encode())
