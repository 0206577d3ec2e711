select day, file, amount from {{ ref('totals') }}
union all
select day + 1 as day, file, amount from {{ ref('totals') }}
