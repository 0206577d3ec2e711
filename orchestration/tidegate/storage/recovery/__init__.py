"""What ties a ledger to its store, so that a lost, foreign or older one is noticed, and the backups."""
