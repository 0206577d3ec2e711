"""The handler of `rollback`, and the table of releases that it shares with `explain`."""
