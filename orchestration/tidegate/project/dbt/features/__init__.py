"""What takes more than one plain `dbt build` on an empty database: hooks, constraints, unit tests and batches."""
