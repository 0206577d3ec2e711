"""Reading the user's dbt project: its profile, its manifest, and how its nodes meet the contracts."""
