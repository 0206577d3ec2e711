select id as cafe_id, cafe, town from {{ ref('raw_cafes') }}
