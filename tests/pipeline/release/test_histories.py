"""A model that keeps history loses no row, and building it again repeats its last step."""

import duckdb
import pytest

from tests.harness import day

LOG = """{{ config(materialized='incremental', full_refresh=false) }}
select sum(total)::int as total from {{ ref('takings') }}"""
EARLIER = "dbt_project/tidegate_history/log.parquet"


def logged(shop):
    return [total for (total,) in shop.rows("select total from log order by 1")]


@pytest.mark.long
def test_each_new_input_is_one_step(shop):
    shop.write("dbt_project/models/log.sql", LOG)
    shop.append("tidegate.yaml", "select: [log]\n")
    duckdb.sql("select 7 as total").write_parquet(str(shop.write(EARLIER, "")))
    shop.run()
    assert logged(shop) == [7, 65]

    # The first step can no longer be repeated, so it goes on, as a second `dbt build` would.
    (shop.root / EARLIER).unlink()
    shop.backfill("log")
    assert logged(shop) == (before := [7, 65, 65])

    # Its input is built in the same run.
    shop.land(4, 40)
    shop.run()
    assert logged(shop) == [*before, 105]
    shop.backfill("takings", day(4), day(4))
    assert logged(shop) == [*before, 105]
