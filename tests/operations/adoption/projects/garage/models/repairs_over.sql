{{ config(materialized='table_function', parameters=['lowest']) }}
select * from {{ ref('repairs') }} where gross > lowest
