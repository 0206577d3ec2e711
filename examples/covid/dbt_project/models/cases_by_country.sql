-- One row per report and country.
with reports as (
    select * from {{ ref('stg_csse__daily_reports') }}
)

select
    report_date,
    country,
    sum(confirmed) as confirmed,
    sum(deaths) as deaths,
    sum(recovered) as recovered
from reports
group by all
