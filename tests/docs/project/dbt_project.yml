# Has the names that the manual's examples use.
name: manual
profile: manual
models:
  manual: {+materialized: table}
