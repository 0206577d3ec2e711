-- One row per customer. The email address stops here.
with source as (
    select * from {{ source('shop', 'customers') }}
)

select
    customer_id,
    country,
    signed_up_on
from source
