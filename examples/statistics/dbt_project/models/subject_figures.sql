-- One row per quarter and kind of complaint.
with received as (
    select date_trunc('quarter', received_on)::date as quarter, case_type, count(*) as received
    from {{ source('case_system', 'cases') }}
    group by 1, 2
),

ended as (
    select
        date_trunc('quarter', ended_on)::date as quarter,
        case_type,
        count(*) filter (where outcome = 'closed') as closed,
        count(*) filter (where outcome = 'withdrawn') as withdrawn,
        count(*) filter (where outcome = 'closed' and days_open <= target_days) as on_time
    from {{ source('case_system', 'outcomes') }}
    inner join {{ source('case_system', 'time_targets') }} using (case_type)
    group by 1, 2
)

select
    received.quarter,
    case_types.subject,
    received.received,
    coalesce(ended.closed, 0) as closed,
    coalesce(ended.withdrawn, 0) as withdrawn,
    (100 * ended.on_time / ended.closed)::decimal(8, 1) as percent_on_time
from received
inner join {{ source('case_system', 'case_types') }} as case_types using (case_type)
left join ended using (quarter, case_type)
