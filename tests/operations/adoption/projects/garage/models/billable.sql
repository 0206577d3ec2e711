{{ config(materialized='view') }}
select * from {{ ref('repairs_over') }}(20)
