select sale_date, region, sum(amount)::decimal(12, 2) as revenue, count(distinct email) as customers
from {{ source('shop', 'sales') }}
inner join {{ source('shop', 'customers') }} using (customer_id)
group by sale_date, region
