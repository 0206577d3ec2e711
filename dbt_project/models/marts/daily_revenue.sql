-- One row per day and billing country.
with orders as (
    select * from {{ ref('fct_orders') }}
)

select
    order_date,
    country,
    count(*) as orders,
    sum(charged) as charged,
    sum(refunded) as refunded,
    sum(net_revenue) as net_revenue
from orders
group by all
