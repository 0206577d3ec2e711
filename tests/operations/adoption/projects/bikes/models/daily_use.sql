select day, area, sum(minutes)::bigint as minutes
from {{ source('city', 'hires') }}
inner join {{ source('city', 'docks') }} using (dock)
group by all
