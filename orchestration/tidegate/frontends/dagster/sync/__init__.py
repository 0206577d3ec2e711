"""Keeps Dagster's partitions and checks equal to the one status."""
