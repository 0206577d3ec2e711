"""Which columns add up, and which figure comes first."""

from decimal import Decimal

import pytest

from tidegate import prose
from tidegate.quality.lineage.steps import SourceStep
from tidegate.quality.lineage.totals.expressions import column_measures
from tidegate.quality.lineage.totals.kinds import leading
from tidegate.quality.lineage.totals.names import by_name

NAMES = {
    "label": "id customer_id customerid orderNumber id_shop zip year fiscal_year sales_year year_built month lat rank",
    "mean": "avg_amount AverageOrderValue tax_rate margin_pct unit_cost price revenue_per_order max_total age growth%",
    "sum": "amount net_revenue amount_paid num_orders number_of_days total_price revenue_last_year order_count",
    None: "orders charged paid deaths",
}
SOURCE = SourceStep("lines", "main", "lines", ("shop", "sold", "customer_id", "amount", "price", "qty", "fx_rate"))


@pytest.mark.parametrize("measure", NAMES)
def test_what_a_name_says(measure):
    assert {name: by_name(name) for name in NAMES[measure].split()} == dict.fromkeys(NAMES[measure].split(), measure)


@pytest.mark.parametrize(
    ("query", "measure"),
    [
        ("select round(sum(price) filter (qty > 0) / 100, 2) as x from main.lines", "sum"),
        ("select coalesce(sum(amount), 0) - count(*) as x from main.lines", "sum"),
        ("select price * qty as x from main.lines", "sum"),
        ("select amount / fx_rate as x from main.lines", "sum"),
        ("select case when qty > 0 then amount else 0 end as x from main.lines", "sum"),
        ("select avg(amount)::decimal(9, 2) as x from main.lines", "mean"),
        ("select 100.0 * sum(amount) / nullif(count(*), 0) as x from main.lines", "mean"),
        ("select count(distinct customer_id) as x from main.lines", "mean"),
        ("select sum(amount) over (order by sold) as x from main.lines", "mean"),
        ("with a as (select median(amount) as m from main.lines) select m as x from a union all select 1", "mean"),
        ("select year(sold) as x from main.lines", "label"),
        ("select min(customer_id) as x from main.lines", "label"),
        ("select row_number() over () as x from main.lines", "label"),
        ("select shop as x, count(*) from main.lines group by 1", "label"),
        ("select shop as x, count(*) from main.lines group by all", "label"),
        ("no SQL at all (", None),
    ],
)
def test_what_the_sql_says_of_a_column_whose_name_tells_nothing(query, measure):
    assert column_measures(query, [SOURCE], lambda table, column: by_name(column)).get("x") == measure


@pytest.mark.parametrize(("revenue", "first"), [("110", "revenue"), ("100.01", "refunds"), ("NaN", "refunds")])
def test_revenue_comes_first_unless_it_hardly_moved(revenue, first):
    moves = [("orders", "10", "10"), ("refunds", "10", "13"), ("revenue", "100", revenue)]
    assert leading(moves, lambda each: (each[0], Decimal(each[1]), Decimal(each[2])))[0][0] == first


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [("421.660000001", "371.61", "-50.05 (-11.87%)"), ("9000", "9000.020000", "+0.02"), ("0", "3", "+3")],
)
def test_a_change_is_rounded(before, after, said):
    assert prose.change(Decimal(before), Decimal(after)) == said
