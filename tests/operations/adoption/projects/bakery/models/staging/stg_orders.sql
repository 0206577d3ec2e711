-- depends_on: {{ ref('raw_orders') }}
select id as order_id, cafe_id, ordered_on, status, tender, {{ money.from_cents('cents') }} as amount
from {{ source('till', 'raw_orders') }}
