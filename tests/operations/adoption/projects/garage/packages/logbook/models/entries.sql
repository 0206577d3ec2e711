{{ config(materialized='incremental', full_refresh=false) }}
select '' as run, '' as what where false
