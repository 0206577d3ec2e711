"""The whole way of the data as one call, and what to tell people about it. Dagster and the command line share it."""
