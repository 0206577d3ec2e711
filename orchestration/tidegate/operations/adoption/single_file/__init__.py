"""`init --from FILE`. Whatever it finds out, it finds out through the reader that `check` uses."""
