{{ config(materialized='external', location='rain_so_far.parquet') }}
select day, (sum(sum(rain)) over (order by day))::bigint as rain from {{ ref('daily_rain') }} group by day
