-- One row per order.
with orders as (
    select * from {{ ref('int_orders_joined_to_payments') }}
),

order_lines as (
    select * from {{ ref('stg_shop__order_lines') }}
),

products as (
    select * from {{ ref('stg_shop__products') }}
),

customers as (
    select * from {{ ref('stg_shop__customers') }}
),

baskets as (
    select
        order_lines.order_id,
        sum(order_lines.line_total) as order_total,
        sum(order_lines.quantity * products.unit_cost) as cost_of_goods
    from order_lines
    left join products on order_lines.product_id = products.product_id
    group by all
)

-- Left joins, so that an order without lines or a customer breaks the contract instead of vanishing.
select
    orders.order_id,
    orders.order_date,
    orders.customer_id,
    orders.channel,
    orders.status,
    customers.country,
    baskets.order_total,
    baskets.cost_of_goods,
    orders.charged,
    orders.refunded,
    orders.charged - orders.refunded as net_revenue
from orders
left join baskets on orders.order_id = baskets.order_id
left join customers on orders.customer_id = customers.customer_id
