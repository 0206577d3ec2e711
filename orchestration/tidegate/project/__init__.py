"""Settings, contracts and the dbt manifest, read into one frozen value."""
