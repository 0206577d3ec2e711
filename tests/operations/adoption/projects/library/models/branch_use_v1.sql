select branch_id, count(*) as loans from {{ ref('loans') }} group by 1
