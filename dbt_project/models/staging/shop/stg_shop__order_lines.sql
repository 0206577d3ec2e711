-- One row per line of an order.
with source as (
    select * from {{ source('shop', 'order_lines') }}
)

select
    order_id,
    line_number,
    product_id,
    quantity,
    quantity * unit_price as line_total
from source
