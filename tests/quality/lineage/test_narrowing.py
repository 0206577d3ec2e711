"""Which rows `explain` keeps for one row of a query, and that the query gives that row from them alone."""

import pytest

from tidegate.engines.local.workspace import open_workspace
from tidegate.quality.lineage.explain.rerun import ROW, Rerun
from tidegate.quality.lineage.steps import ModelStep, SourceStep

ROWS = {
    "t": "(values (1, 'x', 10), (2, 'x', 20), (3, 'y', 30), (4, null, 40), (5, 'y', 50)) v(id, k, n)",
    "u": "(values (1, 'x'), (2, 'y'), (3, 'z')) v(id, k)",
}
SOURCES = (SourceStep("t", "main", "t", ("id", "k", "n")), SourceStep("u", "main", "u", ("id", "k")))
ALL = [1, 2, 3, 4, 5]
# The SQL, the row, the ids of t and of u that are kept, and whether that is said to be a wider set.
CASES = [
    ("select k, sum(n) s from main.t where n > 10 group by 1", "k = 'x'", [2], [], False),
    ("select k, sum(n) s from main.t group by all", "k is null", [4], [], False),
    ("select sum(n) s from main.t where k = 'y'", "true", [3, 5], [], False),
    ("select u.id, sum(n) s from main.t join main.u using (k) group by all", "id = 2", [3, 5], [2], False),
    ("select u.k, count(n) c from main.u left join main.t on t.k = u.k group by 1", "k = 'z'", [], [3], False),
    ("select id from main.t qualify rank() over (partition by k order by n) = 1", "id = 3", [3, 5], [], False),
    ("select distinct on (k) id, k from main.t order by k, n", "id = 1", [1, 2], [], False),
    ("select id, k from main.t union all select id + 10, k from main.u", "id = 12", [], [2], False),
    ("with c(a, b) as (select k, n from main.t) select a, max(b) m from c group by a", "a = 'y'", [3, 5], [], False),
    ("select a.id, b.n from main.t a join (from main.t) b on b.id = a.id + 1", "id = 2", [2, 3], [], False),
    ("select id, sum(n) over (order by id) s from main.t", "id = 2", ALL, [], True),
    ("select id from main.t order by n desc limit 1", "true", ALL, [], True),
    ("select id from main.t where k in (select k from main.u)", "id = 1", [1], [1, 2, 3], True),
    ("select k, sum(n) s from main.t group by rollup (k)", "s = 150", ALL, [], True),
    ("select count(*) c from main.t group by k", "c = 1", ALL, [], True),
]


@pytest.mark.parametrize(("sql", "row", "of_t", "of_u", "wider"), CASES)
def test_the_rows_behind_a_row(sql, row, of_t, of_u, wider):
    with open_workspace() as space:
        rerun = Rerun(space)
        for name, rows in ROWS.items():
            rerun.add_rows(name, rows)
        rerun.add_step(ModelStep("m", "m.sql", "", "main", "m", (), SOURCES, sql))
        chosen = f"select * exclude ({ROW}) from {rerun.tables['m']} where {row}"
        (expected,) = space.rows(chosen)
        rerun.want(rerun.tables["m"], f"select {ROW} from {rerun.tables['m']} where {row}")
        rerun.work_back()
        rerun.run_on_wanted(list(ROWS))
        kept = [[n for (n,) in space.rows(f"select id from {rerun.tables[name]} order by 1")] for name in ROWS]
        assert (kept, any(rerun.wider[rerun.tables[name]] for name in ROWS)) == ([of_t, of_u], wider)
        assert space.rows(chosen) == [expected]
