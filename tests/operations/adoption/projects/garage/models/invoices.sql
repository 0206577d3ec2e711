{{ config(materialized='incremental') }}
select repair_id, gross from {{ ref('billable') }}
{% if is_incremental() %} where repair_id > (select max(repair_id) from {{ this }}) {% endif %}
