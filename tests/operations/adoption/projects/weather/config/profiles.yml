weather:
  target: warehouse
  outputs:
    warehouse: {type: snowflake}
    laptop:
      type: duckdb
      path: weather.duckdb
      settings: {TimeZone: Pacific/Auckland}
