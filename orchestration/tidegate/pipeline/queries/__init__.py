"""What `query` can read besides plain published tables: a role's views, and the views of incidents."""
