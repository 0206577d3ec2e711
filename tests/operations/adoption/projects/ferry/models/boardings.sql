{{ config(
    materialized='incremental', incremental_strategy='microbatch', full_refresh=false,
    event_time='boarded_at', begin='2026-05-02', batch_size='day', lookback=2
) }}
-- Each batch is numbered by itself.
select ticket, boarded_at, row_number() over (order by boarded_at) as place, seats::integer as seats
from {{ ref('passes') }}
