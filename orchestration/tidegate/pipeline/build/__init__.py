"""Building candidates with dbt, and auditing them."""
