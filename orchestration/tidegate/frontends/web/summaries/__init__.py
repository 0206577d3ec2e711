"""What pages say of each table, kept between pages, and read again when the ledger or the time changes it."""
