"""An invented shop, as tables in DuckDB.

Each value is a hash of the seed, the row's key and what is being drawn. So no day depends on another, and the rows
do not change with the number of threads or with a library's random generator.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from duckdb import DuckDBPyConnection

CUSTOMERS = 20_000
PRODUCTS = 200


@dataclass(frozen=True)
class Replay:
    """A stretch of payments that the feed delivers again as soon as the stretch ends. Times are in UTC."""

    start: datetime
    minutes: int

    @property
    def end(self) -> datetime:
        return self.start + timedelta(minutes=self.minutes)


def open_shop(database: DuckDBPyConnection, seed: int) -> None:
    """Create `customers` and `products`, and the macros that each day uses."""
    database.execute(f"""
        create macro draw(key, what, choices) as
            (md5_number_lower(concat_ws('/', {seed:d}, key, what)) % choices::ubigint)::bigint;
        create macro pick(key, what, choices) as choices[1 + draw(key, what, len(choices))];
        create macro euros(cents) as (cents * 0.01)::decimal(12, 2);
        create macro later_that_day(moment, seconds) as
            least(moment + to_seconds(seconds), moment::date + time '23:59:59');

        create table customers as
        select
            printf('C%05d', n) as customer_id,
            printf('c%05d@example.com', n) as email,
            pick(n, 'country', ['DE', 'DE', 'DE', 'FR', 'FR', 'ES', 'NL']) as country,
            date '2024-01-01' + draw(n, 'signed up', 1000)::int as signed_up_on
        from range({CUSTOMERS}) as numbers(n);

        create table products as
        select
            printf('A%03d', n) as product_id,
            pick(n, 'category', ['garden', 'kitchen', 'lighting', 'textiles']) as category,
            euros(499 + 100 * draw(n, 'price', 92)) as list_price,
            (list_price * (40 + draw(n, 'cost', 30)) * 0.01)::decimal(12, 2) as unit_cost
        from range({PRODUCTS}) as numbers(n);
    """)


def trade(database: DuckDBPyConnection, day: date, orders: int) -> None:
    """Give this connection one day's `orders`, `order_lines` and `movements`: the payments as the bank has them."""
    database.execute(f"""
        create temp table orders as
        select
            printf('O{day:%Y%m%d}-%06d', n) as order_id,
            printf('C%05d', draw(order_id, 'customer', {CUSTOMERS})) as customer_id,
            date '{day}' + to_seconds(draw(order_id, 'time', 86400)) as placed_at,
            pick(order_id, 'channel', ['web', 'web', 'app']) as channel,
            if(draw(order_id, 'cancelled', 100) < 3, 'cancelled', 'completed') as status
        from range(1, {orders:d} + 1) as numbers(n);

        create temp table order_lines as
        with numbered as (
            select order_id, unnest(generate_series(1, 1 + draw(order_id, 'lines', 3))) as line_number from orders
        )
        select
            order_id,
            line_number,
            product_id,
            1 + draw(order_id || '/' || line_number, 'quantity', 2) as quantity,
            list_price as unit_price
        from numbered
        inner join products on product_id = printf('A%03d', draw(order_id || '/' || line_number, 'what', {PRODUCTS}));

        create temp table movements as
        with totals as (
            select order_id, placed_at, status, sum(quantity * unit_price)::decimal(12, 2) as amount
            from orders inner join order_lines using (order_id)
            group by all
        ),
        steps as (
            select order_id, placed_at, amount, 1 as step, 'charge' as kind, 'declined' as status, 2 as wait
            from totals where draw(order_id, 'declined', 100) < 4
            union all
            select order_id, placed_at, amount, 2, 'charge', 'settled', 5 + draw(order_id, 'charge', 60)
            from totals
            union all
            select order_id, placed_at, amount, 3, 'refund', 'settled', 300 + draw(order_id, 'refund', 3600)
            from totals where status = 'cancelled'
        )
        select
            'P' || order_id[2:] || '-' || step as payment_id,
            order_id,
            kind,
            status,
            amount,
            'EUR' as currency,
            later_that_day(placed_at, wait) as paid_at
        from steps;
    """)


def deliver(database: DuckDBPyConnection, strays: int, replays: Sequence[Replay], signed_refunds: bool) -> None:
    """Give this connection `payments`, the feed's events: each of `movements` once, and some of them again."""
    deliveries = [
        "select *, 'first' as cause, paid_at + to_seconds(1) as delivered_at from movements",
        f"""select *, 'stray', paid_at + to_seconds(30) from movements
            order by draw(payment_id, 'stray', 1000000000), payment_id limit {strays:d}""",
        *(
            f"""select *, 'replay {number}', timestamp '{replay.end}' from movements
                where paid_at >= timestamp '{replay.start}' and paid_at < timestamp '{replay.end}'"""
            for number, replay in enumerate(replays)
        ),
    ]
    amount = "if(kind = 'refund', -amount, amount)" if signed_refunds else "amount"
    database.execute(f"""
        create temp table payments as
        select 'E' || md5(payment_id || cause)[:20] as event_id, * exclude (cause) replace ({amount} as amount)
        from ({" union all ".join(f"({each})" for each in deliveries)})
    """)
