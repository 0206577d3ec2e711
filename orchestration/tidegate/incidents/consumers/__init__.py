"""What each consumer had of the bad data, and what its owner is told."""
