"""Comparing two sets of rows by key. An exact comparison is standard SQL, and any other is DuckDB's."""
