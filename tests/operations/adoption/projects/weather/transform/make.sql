set TimeZone = 'UTC';
create table readings as
select n as reading_id, 'S' || n % 3 as station_id, date '2026-04-01' + (n // 30)::int as day,
    (day + to_minutes(n % 30 * 45))::timestamptz as taken_at, ['clear', 'cloud', 'cloud', 'rain', 'rain'][n % 5 + 1] as sky,
    10 + n * 7 % 13 as tenths
from range(360) as t (n);

copy (select reading_id, station_id, day, taken_at, sky, tenths, day as file from readings)
to '../drop/readings' (format csv, partition_by file, filename_pattern 'part');

copy (select day, station_id, count(*) as visits from readings group by all)
to '../drop/visits' (format parquet, partition_by day);

copy (select 'S' || n as station_id, {'lat': -41.5 - n, 'lon': 174.25} as place, ['wind', 'rain'][:n] as gauges from range(3) as t (n))
to '../drop/stations.json';

copy (from (values ('clear', '0'), ('cloud', 'n/a'), ('rain', '2')) as t (sky, wetness)) to '../drop/skies.csv';
