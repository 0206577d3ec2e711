select * from {{ source('tills', 'receipts') }} where state = 'paid'
