"""Column lineage, held to expected answers and to what DuckDB does when a column is disturbed."""

import duckdb
import pytest

from tidegate.quality.lineage.model_runs import with_lineage
from tidegate.quality.lineage.parsing import without_values
from tidegate.quality.lineage.steps import Build, ModelStep, SourceStep

SOURCES = (SourceStep("t", "main", "t", ("a", "b", "c")), SourceStep("u", "Raw", "U", ("a", "D", "e")))
TABLES = """
create schema raw;
create table t as select i % 3 as a, i as b, i * 7 % 5 as c from range(9) r(i);
create table raw.u as select i as a, i * 2 as "D", i % 2 as e from range(4) r(i);
"""
# The SQL, what each column is made from, and what decides its rows.
CASES = [
    ("with x as (select * from memory.main.t where c > 1) select b + 1 as n from x", {"n": "t.b"}, "t.c"),
    ("select * exclude (a) replace (b + a as b) from main.t", {"b": "t.a t.b", "c": "t.c"}, ""),
    ('select b, d from main.t join "Raw"."U" using (a)', {"b": "t.b", "D": "u.D"}, "t.a u.a"),
    ("select b from main.t natural join raw.u", {"b": "t.b"}, "t.a u.a"),
    ("select a, sum(b) as s from main.t group by all having max(c) > 3", {"a": "t.a", "s": "t.b"}, "t.a t.c"),
    ("select count(*) as n from main.t group by a", {"n": ""}, "t.a"),
    ("select b from main.t union all select d from raw.u", {"b": "t.b u.D"}, ""),
    ("select a, b from main.t union all by name select e as b from raw.u", {"a": "t.a", "b": "t.b u.e"}, ""),
    ("select b from main.t except select d from raw.u", {"b": "t.b u.D"}, "t.b u.D"),
    ("select sum(b) over (partition by a order by c) as w from main.t", {"w": "t.a t.b t.c"}, ""),
    ("select sum(b) over w as s from main.t window w as (partition by a)", {"s": "t.b"}, "t.a"),
    ("select b from main.t qualify rank() over (partition by a order by c) = 1", {"b": "t.b"}, "t.a t.c"),
    ("select b from main.t where exists (select 1 from raw.u where u.e = t.a)", {"b": "t.b"}, "t.a u.e"),
    ("select (select max(d) from raw.u where e = c) as m from main.t", {"m": "t.c u.D u.e"}, ""),
    ("select case when a = 1 then b end as x, x + c as y from main.t", {"x": "t.a t.b", "y": "t.a t.b t.c"}, ""),
    ("select b from main.t order by c, b limit 2", {"b": "t.b"}, "t.b t.c"),
    ("select x from (select distinct a, c from main.t) s(x, y)", {"x": "t.a"}, "t.a t.c"),
    ("with t as (select d as b from raw.u) select b from t", {"b": "u.D"}, ""),
    ("select b, n from main.t, unnest(range(a)) s(n)", {"b": "t.b", "n": "t.a"}, "t.a"),
    ("select sum(b) filter (where c > 2) as s from main.t", {"s": "t.b t.c"}, ""),
]


def step_of(sql, columns):
    read = tuple(
        source for source in SOURCES if f"{source.schema}.{source.name}".lower() in sql.lower().replace('"', "")
    )
    return with_lineage(ModelStep("m", "m.sql", "", "main", "m", tuple((name, "") for name in columns), read, sql))


def named(uses):
    return " ".join(sorted({f"{use.table}.{use.column}" for use in uses}))


@pytest.mark.parametrize(("sql", "columns", "rows"), CASES)
def test_lineage_names_every_column_that_can_change_the_result(sql, columns, rows):
    step = step_of(sql, columns)
    assert step.unknown is None
    assert ({name: named(uses) for name, uses in step.uses.items()}, named(step.row_uses)) == (columns, rows)
    with duckdb.connect() as db:

        def result():
            return {name: db.execute(f"select {name} from ({sql}) order by 1").fetchall() for name in columns}

        db.execute(TABLES)
        before = result()
        for source in step.sources:
            for column in source.columns:
                db.execute(f"begin; update {source.schema}.{source.name} set {column} = ({column} * 2 + 1) % 4")
                changed = {name for name, values in result().items() if values != before[name]}
                db.execute("rollback")
                reached = Build((step,)).reached({source.name: frozenset({column})})
                assert reached is None or changed <= reached


@pytest.mark.parametrize(
    "sql",
    [
        "select b from main.t where ((",
        "pivot main.t on a using sum(b)",
        "select max(columns('b|c')) as b from main.t",
        "select t as b from main.t",
        "select b from main.t, read_csv('elsewhere.csv')",
        "with recursive r as (select b from main.t union select b + 1 from r where b < 9) select b from r",
    ],
)
def test_what_cannot_be_followed_is_unknown_and_counts_as_affected(sql):
    step = step_of(sql, ["b"])
    assert step.unknown
    assert Build((step,)).reached({"t": frozenset({"c"})}) is None


def test_the_sql_of_an_event_has_no_values():
    sql = "select 'it''s', $$x$$, e'y' -- ada@example.org\nfrom t /* 99 */ where id = 40123 group  by 1"
    assert without_values(sql) == "select '?', '?', '?'\nfrom t where id = ? group  by 1"
