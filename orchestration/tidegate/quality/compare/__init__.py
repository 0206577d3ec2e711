"""The sides of a comparison: files, database tables, releases and candidates, named alike and given types."""
