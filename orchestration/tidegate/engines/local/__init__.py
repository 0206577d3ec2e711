"""DuckDB in this process: for reading files, for small work on any engine, and below `engine: duckdb`."""
