"""Backing up, moving and restoring the ledger and the store."""
