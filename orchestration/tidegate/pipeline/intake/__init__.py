"""From a landed file to an accepted or quarantined batch."""
