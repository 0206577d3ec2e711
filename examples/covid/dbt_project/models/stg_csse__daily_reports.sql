-- One row per report and place.
with source as (
    select * from {{ source('csse', 'daily_reports') }}
)

select
    report_date,
    county,
    province,
    country,
    -- The early reports leave a count empty until its first case.
    coalesce(confirmed, 0) as confirmed,
    coalesce(deaths, 0) as deaths,
    coalesce(recovered, 0) as recovered
from source
