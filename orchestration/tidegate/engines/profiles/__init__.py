"""Profiles of stored rows, for monitors. DuckDB measures every value on any engine, so that they are comparable."""
