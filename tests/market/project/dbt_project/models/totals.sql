select day, file, amount from {{ source('tills', 'sales') }}
