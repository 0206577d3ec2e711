"""What the ledger shows of one incident: its reach, times, figures, severity and evidence."""
