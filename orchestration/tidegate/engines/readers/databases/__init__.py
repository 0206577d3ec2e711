"""Taking rows out of a source database."""
