-- One row per order.
with orders as (
    select * from {{ ref('stg_shop__orders') }}
),

payments as (
    select * from {{ ref('stg_payments_api__payments') }}
    where status = 'settled'
)

select
    orders.order_id,
    orders.order_date,
    orders.customer_id,
    orders.channel,
    orders.status,
    sum(case when payments.kind = 'charge' then payments.amount else 0 end) as charged,
    sum(case when payments.kind = 'refund' then payments.amount else 0 end) as refunded
from orders
left join payments on orders.order_id = payments.order_id
group by all
