select day, station_id, rain - lag(rain) over (partition by station_id order by day) as change
from {{ ref('daily_rain') }}
