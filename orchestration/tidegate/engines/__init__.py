"""Where SQL and dbt run, on DuckDB or Spark, and how users' files become rows.

An engine keeps no state, and makes no decision about the data.
"""
