{{ config(materialized='table') }}
select day, town, sum(amount) as total
from {{ ref('paid_receipts') }}
inner join {{ source('tills', 'branches') }} using (branch)
group by all
