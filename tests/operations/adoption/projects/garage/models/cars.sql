select * from {{ ref('raw_cars') }}
