def model(dbt, session):
    dbt.config(materialized="table")
    visits = dbt.source("field", "visits").aggregate("station_id, sum(visits) as visits")
    return dbt.source("field", "stations").project("station_id, place.lat, gauges").join(visits, "station_id")
