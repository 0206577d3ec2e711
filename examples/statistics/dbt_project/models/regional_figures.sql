-- One row per quarter and region.
with offices as (select office_id, region_id from {{ source('case_system', 'offices') }}),

received as (
    select date_trunc('quarter', received_on)::date as quarter, region_id, count(*) as received
    from {{ source('case_system', 'cases') }}
    inner join offices using (office_id)
    group by 1, 2
),

ended as (
    select
        date_trunc('quarter', ended_on)::date as quarter,
        region_id,
        count(*) filter (where outcome = 'closed') as closed,
        count(*) filter (where outcome = 'transferred') as transferred,
        avg(days_open) filter (where outcome = 'closed') as mean_days_to_close
    from {{ source('case_system', 'outcomes') }}
    inner join offices using (office_id)
    group by 1, 2
),

heard as (
    select date_trunc('quarter', held_on)::date as quarter, region_id, count(*) as hearings
    from {{ source('case_system', 'hearings') }}
    inner join offices using (office_id)
    group by 1, 2
),

appealed as (
    select
        date_trunc('quarter', decided_on)::date as quarter,
        region_id,
        count(*) as appeals,
        count(*) filter (where result = 'upheld') as appeals_upheld
    from {{ source('case_system', 'appeals') }}
    inner join offices using (office_id)
    group by 1, 2
),

paid as (
    select date_trunc('quarter', paid_on)::date as quarter, region_id, sum(amount) as compensation
    from {{ source('case_system', 'awards') }}
    inner join offices using (office_id)
    group by 1, 2
),

staffed as (
    select
        date_trunc('quarter', month)::date as quarter,
        region_id,
        sum(caseworkers) / count(distinct month) as caseworkers
    from {{ source('case_system', 'staffing') }}
    inner join offices using (office_id)
    group by 1, 2
)

select
    received.quarter,
    regions.region,
    received.received,
    (100000 * received.received / populations.residents)::decimal(8, 1) as received_per_100k,
    coalesce(ended.closed, 0) as closed,
    coalesce(ended.transferred, 0) as transferred,
    ended.mean_days_to_close::decimal(8, 1) as mean_days_to_close,
    coalesce(heard.hearings, 0) as hearings,
    coalesce(appealed.appeals, 0) as appeals,
    coalesce(appealed.appeals_upheld, 0) as appeals_upheld,
    coalesce(paid.compensation, 0) as compensation,
    staffed.caseworkers::decimal(8, 1) as caseworkers
from received
inner join {{ source('case_system', 'regions') }} as regions using (region_id)
inner join {{ source('case_system', 'populations') }} as populations using (region_id)
left join ended using (quarter, region_id)
left join heard using (quarter, region_id)
left join appealed using (quarter, region_id)
left join paid using (quarter, region_id)
left join staffed using (quarter, region_id)
