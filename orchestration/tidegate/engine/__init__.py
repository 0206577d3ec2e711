"""Where SQL and dbt run. It keeps no state."""
