-- One row per order.
with source as (
    select * from {{ source('shop', 'orders') }}
)

select
    order_id,
    placed_at::date as order_date,
    customer_id,
    channel,
    status
from source
