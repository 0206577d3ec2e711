-- One row per payment.
with events as (
    select * from {{ source('payments_api', 'payments') }}
)

select
    payment_id,
    order_id,
    paid_at::date as payment_date,
    kind,
    status,
    amount
from events
-- A replay has a new event_id, so only payment_id shows that it was seen before.
qualify row_number() over (partition by payment_id order by delivered_at desc, event_id) = 1
