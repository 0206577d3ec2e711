{{ config(materialized='view') }}
select branch, count(*) / 4 as loans_a_week, row_number() over (order by desks) as by_size
from {{ ref('loans') }}
inner join {{ source('council', 'branches') }} as branches on branches.id = branch_id
group by branch, desks
