with days as (select day, sum(total) as total from {{ ref('takings') }} group by day)

select day, sum(total) over (order by day range between interval 1 day preceding and current row) as total
from days
