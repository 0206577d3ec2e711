select reading_id, station_id, day, hour(taken_at) as local_hour, sky, tenths from {{ source('field', 'readings') }}
