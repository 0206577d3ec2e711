{{ config(materialized='incremental', unique_key='loan_id') }}
select loan_id, branch_id, lent_on, state, weeks(days) as weeks from {{ source('desk', 'loans') }}
