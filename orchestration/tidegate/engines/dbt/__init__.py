"""Running dbt on any engine, and checking what it did."""
