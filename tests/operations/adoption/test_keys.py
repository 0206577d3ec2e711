"""The keys that `init` finds in rows and in SQL, and which guesses may block."""

import pytest

from tidegate import check
from tidegate.engines.local.workspace import open_workspace
from tidegate.operations.adoption.drafts import DraftColumn, DraftContract, written
from tidegate.operations.adoption.guesses import guess_from_history
from tidegate.operations.adoption.query_keys import key_of_query
from tidegate.operations.adoption.row_keys import key_in_rows
from tidegate.operations.adoption.samples import PARTITION, TableSample, take
from tidegate.project.partitions import Grain
from tidegate.quality.lineage.steps import SourceStep

DAY = "date '2026-01-01' + (n // 40)::int"
RANDOM = "(md5_number(n::varchar) % 1000003)::bigint"


@pytest.fixture(scope="module")
def space():
    with open_workspace() as space:
        yield space


def drafted(space, values, rows=1200, dated=False):
    sample = take(space, f"(select {values}, strftime({DAY}, '%Y-%m-%d') as {PARTITION} from range({rows}) t (n))")
    days = tuple(day for (day,) in space.rows(f"select distinct {PARTITION} from {sample.rows} order by 1"))
    sample = TableSample(sample.columns[:-1], sample.rows, *((Grain.DAY, days) if dated else ()))
    server = {"server": "landing", "type": "local", "format": "csv", "path": "{partition}.csv" if dated else "t.csv"}
    return DraftContract("t", list(map(DraftColumn, sample.columns)), [], server=server), sample


@pytest.mark.parametrize(
    ("values", "key"),
    [
        ("n // 4 as order_id, n % 4 as line, n as cents", {"order_id", "line"}),
        (f"{DAY} as day, 'S' || n % 40 as shop, n * 0.5 as paid", {"day", "shop"}),
        (f"{DAY} as day, n % 40 as tienda", {"day", "tienda"}),
        (f"{DAY} as day, 'R' || n % 8 as region, nullif('P' || n // 8 % 5, 'P0') as kind", {"day", "region", "kind"}),
        ("date '2020-01-01' + n::int as day, 1.5 as rate", {"day"}),
        # Each of these is unique too.
        (f"{DAY} as day, n % 40 as quantity", set()),
        (f"{DAY} as day, n % 40 * 1.5 as paid", set()),
        (f"{DAY} as day, {RANDOM} as importe", set()),
        (f"'S' || n % 3 as shop, timestamp '2026-01-01' + to_seconds({RANDOM} * 99) as paid_at", set()),
        ("'note ' || n as remark, n % 7 as shop_id", set()),
        # All but one row, which an unrelated column happens to tell apart.
        ("n // 4 as order_id, if(n = 1, 0, n % 4) as line, 'C' || n % 3 as colour", set()),
    ],
)
def test_a_key_is_found_unless_it_is_unique_by_chance(space, values, key):
    assert set(key_in_rows(space, *drafted(space, values))) == key


@pytest.mark.parametrize(
    ("query", "key"),
    [
        ("select day, upper(shop) as shop, sum(paid) as paid from raw.sales group by 1, 2", "day shop"),
        ("select day, shop, 'x' as kind, sum(paid) / count(*) as mean from raw.sales group by all", "day shop"),
        ("with d as (select day, count(*) as n from raw.sales group by day) select day as sold, n from d", "sold"),
        ("select * from raw.sales left join raw.shops using (shop) where paid > 0", "id"),
        ("select distinct shop, day from raw.sales", "day shop"),
        ("select distinct on (shop) shop, paid from raw.sales", "shop"),
        ("select day, paid from raw.sales qualify row_number() over (partition by day order by paid) = 1", "day"),
        ("select day, sum(paid) as paid from raw.sales group by day, shop", ""),
        ("select day, shop, sum(paid) as paid from raw.sales group by rollup (day, shop)", ""),
        ("select shop, paid from raw.shops join raw.sales using (shop)", ""),
        ("select id from raw.sales full join raw.shops using (shop)", ""),
        ("select id from raw.sales s join raw.shops h on s.shop = h.shop or town = 'Ely'", ""),
        ("select id from raw.sales, raw.shops", ""),
        ("select id // 2 as id from raw.sales", ""),
        ("select id, unnest([1, 2]) as n from raw.sales", ""),
        ("select id from raw.sales union all select id from raw.sales", ""),
        ("select day from raw.sales qualify rank() over (partition by day order by paid) = 1", ""),
        ("pivot raw.sales on shop using sum(paid)", ""),
    ],
)
def test_a_key_follows_from_sql_only_where_no_data_could_break_it(query, key):
    tables = {"sales": ("id", "day", "shop", "paid"), "shops": ("shop", "town")}
    sources = [SourceStep(name, "raw", name, columns) for name, columns in tables.items()]
    keys = {("raw", name): frozenset(columns[:1]) for name, columns in tables.items()}
    assert sorted(key_of_query(query, sources, keys) or ()) == key.split()


@pytest.mark.parametrize(("days", "severity"), [(30, "error"), (26, "warning")])
def test_only_a_long_history_lets_a_guess_block(space, tmp_path, days, severity):
    draft, sample = drafted(space, f"{DAY} as day, 'S' || n % 40 as shop, n * 0.5 as paid", 40 * days, dated=True)
    guess_from_history(space, draft, sample)
    (contract := tmp_path / "t.odcs.yaml").write_text(written(draft))

    def broken(rows):
        (file := tmp_path / "2026-03-02.csv").write_text("day,shop,paid\n" + rows)
        return [result.severity for result in check(contract, file).results if result.outcome == "failed"]

    assert broken("2026-03-02,S1,900000\n2026-03-02,S77,\n") == []
    assert broken("2026-03-02,S1,1\n2026-03-02,S1,2\n") == [severity]
    assert broken("2026-03-01,S1,1\n") == [severity]
