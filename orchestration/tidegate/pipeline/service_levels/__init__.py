"""Service levels and error budgets: measuring them, and noticing a miss."""
