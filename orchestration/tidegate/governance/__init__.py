"""Retention, privacy requests, recovery of the ledger, and the audit log's checks.

Whatever removes or replaces stored evidence belongs here, and nowhere else.
"""
