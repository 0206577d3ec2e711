# Sources in its own warehouse and in an attached one, histories, and a profile in ~/.dbt.
name: library
profile: library
on-run-start:
  - create or replace macro weeks(days) as days // 7
models:
  library: {+materialized: table}
