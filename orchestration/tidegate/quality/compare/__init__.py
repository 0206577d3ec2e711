"""Comparison by key, between files, database tables, releases and candidates."""
