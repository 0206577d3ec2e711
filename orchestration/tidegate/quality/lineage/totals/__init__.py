"""Which number columns add up, and their totals. Ids, years, averages and ratios are never summed."""
