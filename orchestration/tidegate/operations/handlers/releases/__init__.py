"""The handlers that stop releases or take one back, and the table of releases that `explain` shares."""
