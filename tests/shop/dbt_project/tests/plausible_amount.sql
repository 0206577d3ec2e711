select * from {{ ref('paid_receipts') }} where amount > 5000
