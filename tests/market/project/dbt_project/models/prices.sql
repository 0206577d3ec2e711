select file, amount from {{ source('tills', 'rates') }}
