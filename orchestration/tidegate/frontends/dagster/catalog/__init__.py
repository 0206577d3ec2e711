"""A project's tables, models and copies as Dagster's asset specs, keys and partitions."""
