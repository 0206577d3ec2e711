"""The Dagster definitions. Nothing else in the package imports Dagster."""
