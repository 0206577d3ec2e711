"""What is wrong now, worked out from the ledger, and keeping the alerts in line with it."""
