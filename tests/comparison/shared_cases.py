"""The public projects and the small cases in ../shared. They are skipped where that folder is missing."""

import shutil

from tests.comparison import sides
from tests.comparison.cases import Case, Named, append, edit, remove, together, write
from tests.harness import shared


def copied(folder):
    return lambda shop: shutil.copytree(shared(folder), shop.root)


def lands(number, first_id):
    return write({f"landing/2026-03-0{number}.csv": f"id,day,v\n{first_id},2026-03-0{number},5\n"})


def run_once(shop):
    """In plain dbt, a unit test that is given `this` needs the model's table to be there."""
    assert sides.dbt(shop, "seed").success
    assert sides.dbt(shop, "run").success


ELEMENTARY = """
alerts_anomaly_detection alerts_dbt_models alerts_dbt_source_freshness alerts_dbt_tests alerts_schema_changes
anomaly_threshold_sensitivity data_monitoring_metrics dbt_artifacts_hashes dbt_columns dbt_exposures dbt_groups
dbt_invocations dbt_metrics dbt_models dbt_run_results dbt_seeds dbt_snapshots dbt_source_freshness_results dbt_sources
dbt_tests elementary_test_results job_run_results metadata metrics_anomaly_score model_run_results monitors_runs
schema_columns_snapshot seed_run_results snapshot_run_results test_result_rows
"""
# Three models and a test that fail in plain dbt on DuckDB, and would hide every other verdict.
ONLY_WHAT_BUILDS = together(
    remove("models/datetime/test_date_spine.sql"),
    remove("models/sql/test_get_relations_by_pattern.sql"),
    remove("models/sql/test_get_relations_by_prefix_and_union.sql"),
    edit(
        "models/generic_tests/schema.yml",
        'precision: 8\n          error_if: "<1"',
        'precision: 8\n          error_if: "<0"',
    ),
)

CASES = [
    Case("test-across-days", [copied("cases/test-across-days"), lands(3, 11), lands(3, 31)], {1}),
    Case(
        "incremental-unit-test",
        [together(copied("cases/incremental-unit-test"), run_once), append("seeds/raw.csv", "3")],
    ),
    Case(
        "blocked-sibling",
        [copied("cases/blocked-sibling"), edit("seeds/pay.csv", "2,20", "2,"), append("seeds/pay.csv", "2,")],
        {1, 2},
    ),
    Case("repeated-load", [copied("cases/repeated-load"), append("data/lines.csv", "a,10", "a,20", "b,5")]),
    Case(
        "jaffle-with-elementary",
        [
            copied("data/dbt/jaffle_with_elementary"),
            append("seeds/raw_payments.csv", "114,99,coupon,100"),
            append("seeds/raw_orders.csv", "100,1,2018-04-10,placed"),
        ],
        {2},
        [Named("missing", ELEMENTARY, "keeps 30 tables about dbt's runs", cause="elementary")],
    ),
    Case(
        "dbt-utils",
        [
            together(copied("data/dbt/dbt_utils_tests"), ONLY_WHAT_BUILDS),
            append("data/sql/data_safe_divide.csv", "6,2,4"),
        ],
        {1},
        [Named("rows", "recency_time_included", "reads the clock")],
    ),
]
