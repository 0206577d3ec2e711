select order_date, country, sum(amount) as net_revenue from {{ source('shop', 'payments') }} group by order_date, country
