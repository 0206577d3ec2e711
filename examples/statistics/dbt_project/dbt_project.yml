name: complaints_statistics
models:
  complaints_statistics:
    +materialized: view
