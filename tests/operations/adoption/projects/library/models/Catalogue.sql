{{ config(post_hook="update {{ this }} set \"Full Title\" = upper(\"Full Title\") where floor = 0") }}
select
    *,
    shelf_mark("Full Title") as "Shelf Mark",
    details.pages + copies['en'] as sheets,
    tags[2] as shelf,
    barcode + 1 as next_barcode,
    rank() over (order by condition) as wear,
    typeof("BookID") || ' ' || typeof(weight) as types
from {{ ref('stg_books') }}
