{{ config(event_time='boarded_at') }}
select * from {{ source('port', 'scans') }}
