import pytest

from tidegate.project.dbt.row_tests import is_row_by_row


@pytest.mark.parametrize(
    "statement",
    [
        "select * from T where amount < 0",
        "with a as (select x::int as y, nullif(lower(z), '') as z from T) select * from (from a) b where y in (1, 2)",
        "select case when strip_accents(a) = 'x' then 1 end from T -- all of them\norder by 1",
    ],
)
def test_a_filter_takes_each_row_by_itself(statement):
    assert is_row_by_row(statement.replace("T", "tidegate_parent"))


@pytest.mark.parametrize(
    "statement",
    [
        "select id from T group by id having count(*) > 1",
        "from (select sum(x) as s from T) where s > 9",
        "from (select list(x) as s from T) where len(s) > 9",
        "from (select x.geomean() as s from T) where s > 9",
        "select made_by_a_hook(x) from T",
        "from T qualify row_number() over (partition by id) > 1",
        "from T where x > (select y from T where z)",
        "from T where x not in (select y from T)",
        "from T a where exists (from T b where a.x = b.y)",
        "from T a, T b where a.x = b.y",
        "select x from T except select y from T",
        "from (select distinct on (id) * from T) where x",
        "from (from T order by x limit 1) where x > 0",
        "from T using sample 5",
        "from other where x",
        "from read_csv('a.csv')",
        "select 1",
        "select from where",
    ],
)
def test_anything_else_is_taken_to_look_across_rows(statement):
    assert not is_row_by_row(statement.replace("T", "tidegate_parent"))
