"""Taking on a user's existing project."""
