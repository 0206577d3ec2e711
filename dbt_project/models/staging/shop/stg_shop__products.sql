-- One row per article.
with source as (
    select * from {{ source('shop', 'products') }}
)

select
    product_id,
    category,
    unit_cost
from source
