"""What people who never open Dagster are shown: quality scores, metrics, and the static site."""
