select sale_id, email from {{ source('shop', 'sales') }} inner join {{ source('shop', 'customers') }} using (customer_id)
