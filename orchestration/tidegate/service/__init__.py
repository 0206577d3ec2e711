"""Service levels: measuring them, and noticing a miss when it happens."""
