{{ config(materialized='incremental') }}
select day, station_id, sum(tenths * wetness) as rain, min(local_hour) as first_hour
from {{ ref('stg_readings') }}
inner join {{ source('field', 'skies') }} using (sky)
{% if is_incremental() %} where day > (select max(day) from {{ this }}) {% endif %}
group by all
