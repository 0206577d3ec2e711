{% set statuses = run_query('select distinct status from ' ~ ref('orders') ~ ' order by 1').columns[0] if execute else [] %}
select cafe_id{% for status in statuses %}, count_if(status = '{{ status }}') as {{ status }}{% endfor %}
from {{ ref('orders') }}
group by cafe_id
