select
    cafes.cafe_id,
    cafes.cafe,
    targets.target,
    {% for tender in var('tenders') %}{{ paid_by(tender) }},{% endfor %}
    sum(order_id) as checksum
from {{ ref('stg_cafes') }} as cafes
left join {{ ref('kept_orders') }} using (cafe_id)
left join read_csv('reference/targets.csv') as targets using (town)
group by all
