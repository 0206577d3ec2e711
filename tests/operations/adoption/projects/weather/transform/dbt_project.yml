# Sources in files, in a folder below tidegate.yaml, with a profile that DBT_PROFILES_DIR points to.
name: weather
profile: weather
on-run-end:
  - copy (select 1 as done) to 'finished.csv'
