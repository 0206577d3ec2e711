{{ config(materialized='incremental') }}
select 0 as repairs where false
