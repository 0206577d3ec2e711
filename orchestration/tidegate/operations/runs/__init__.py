"""A whole run or backfill: intake, build, gate and delivery, and its report."""
