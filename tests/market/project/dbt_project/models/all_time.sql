select file, amount from {{ source('tills', 'sales') }}
